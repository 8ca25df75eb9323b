package inproc_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/tutti-go/tutti/transport/inproc"
	"github.com/tutti-go/tutti/transport/internal/conformance"
)

func TestConformance(t *testing.T) {
	defer goleak.VerifyNone(t)
	conformance.Run(t, inproc.New)
}
