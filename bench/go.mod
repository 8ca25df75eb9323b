module github.com/tutti-go/tutti/bench

go 1.26.0

require (
	github.com/stretchr/testify v1.12.1
	golang.org/x/sys v0.51.0
)

require go.yaml.in/yaml/v3 v3.0.5 // indirect
