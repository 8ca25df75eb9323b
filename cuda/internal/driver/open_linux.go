//go:build amd64 || arm64

package driver

import (
	"fmt"

	"github.com/ebitengine/purego"
)

func open() error {
	library, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	if err != nil {
		return fmt.Errorf("no NVIDIA driver is installed: %w", err)
	}
	for _, f := range functions {
		if f.address, err = purego.Dlsym(library, f.name); err != nil && !f.optional {
			return fmt.Errorf("the NVIDIA driver is older than CUDA 12.0: it has no %s", f.name)
		}
	}
	return nil
}

// call makes the call. Pointers that are converted in its argument list stay put until it returns.
//
//go:uintptrescapes
func (f *function) call(args ...uintptr) error {
	if result, _, _ := purego.SyscallN(f.address, args...); Error(result) != 0 {
		return &callError{f.name, Error(result)}
	}
	return nil
}
