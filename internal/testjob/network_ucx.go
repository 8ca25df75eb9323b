//go:build tutti_ucx

package testjob

import (
	"testing"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/internal/group"
	"github.com/tutti-go/tutti/internal/testucx"
	"github.com/tutti-go/tutti/transport/ucx"
)

// Network names the transport of ranks that do not share memory.
const Network = "ucx"

// usualTransports leaves out TCP, so that no test passes by falling back to it.
const usualTransports = "shm,ucx"

func networkOptions() []comm.Option { return []comm.Option{comm.WithTransport(ucx.New())} }

func (l Layout) skipUnlessWanted(t *testing.T, opts []comm.Option) {
	t.Helper()
	var s group.Settings
	for _, opt := range opts {
		opt(&s)
	}
	if _, onHosts := l.site.(*network); l.Transport == "" && !onHosts && s.Tuning.Hosts == nil {
		t.Skip("these ranks share memory")
	}
	testucx.Need(t)
}
