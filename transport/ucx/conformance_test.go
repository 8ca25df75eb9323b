package ucx_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/tutti-go/tutti/internal/testucx"
	"github.com/tutti-go/tutti/transport"
	"github.com/tutti-go/tutti/transport/internal/conformance"
	"github.com/tutti-go/tutti/transport/ucx"
)

func init() { ucx.Need = testucx.Need }

func TestConformance(t *testing.T) {
	testucx.Need(t)
	defer goleak.VerifyNone(t)
	conformance.Run(t, func() transport.Transport { return ucx.New() }, conformance.ReadsAfterCancel)
}
