package ucx

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/tutti-go/tutti/transport"
	"github.com/tutti-go/tutti/transport/ucx/internal/ucp"
)

// An Option changes a setting of [New], and overrides the variable for the same setting.
type Option func(*kind)

// WithLibrary names the file of libucp, like TUTTI_UCX_LIBRARY. The default is libucp.so.0, wherever
// the system's loader finds it. A process can load only one.
func WithLibrary(file string) Option {
	return func(k *kind) { k.library = file }
}

// WithConnections sets how many connections to each peer one-sided operations use over UCX, like
// TUTTI_UCX_CONNECTIONS. They get the least over all ranks, and at most 4. The default, which 0
// restores, is one for each of UCX's devices that all hosts have.
func WithConnections(n int) Option {
	return func(k *kind) { k.connections = n }
}

// New returns the UCX transport, named "ucx", for comm.WithTransport. The library is loaded when a job starts.
func New(opts ...Option) transport.Transport {
	k := &kind{library: strings.TrimSpace(os.Getenv("TUTTI_UCX_LIBRARY"))}
	k.connections, _ = strconv.Atoi(strings.TrimSpace(os.Getenv("TUTTI_UCX_CONNECTIONS"))) // package comm refuses a bad one
	for _, opt := range opts {
		if opt != nil {
			opt(k)
		}
	}
	return k
}

type kind struct {
	library     string
	connections int
}

func (*kind) Name() string { return "ucx" }

func (*kind) Maps() transport.Mapping { return transport.MapsNothing }

func (k *kind) Traits() transport.Traits {
	return transport.Traits{Unprotected: true, Connections: cmp.Or(k.connections, transport.EachPath)}
}

func (k *kind) Open(local *transport.Local) (transport.Port, error) {
	if k.connections < 0 {
		return nil, fmt.Errorf("WithConnections(%d): want a number from 1 up, or 0 for the default", k.connections)
	}
	if err := ucp.Load(k.library); err != nil {
		return nil, err
	}
	return openPort(local)
}
