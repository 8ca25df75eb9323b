//go:build !amd64

package reduce

// supported returns the sets that this CPU can run, fastest first.
func supported() []*set { return []*set{&portable} }
