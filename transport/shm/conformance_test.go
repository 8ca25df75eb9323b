//go:build linux && !tutti_portable

package shm_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/tutti-go/tutti/transport/internal/conformance"
	"github.com/tutti-go/tutti/transport/shm"
)

func TestConformance(t *testing.T) {
	defer goleak.VerifyNone(t)
	conformance.Run(t, shm.New)
}
