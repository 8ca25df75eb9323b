package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/tutti-go/tutti/cuda"
)

// writeHeader writes tutti.cuh into the directory that args name, or else the current one.
func writeHeader(args []string) error {
	dir := "."
	if len(args) > 0 {
		dir = args[0]
	}
	if len(args) > 1 || strings.HasPrefix(dir, "-") {
		return errors.New(usage)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "tutti.cuh"), []byte(cuda.Header), 0o666)
}
