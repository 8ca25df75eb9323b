//go:build tutti_ucx

package testjob

import (
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/transport/ucx"
)

// Network names the transport of ranks that do not share memory.
const Network = "ucx"

// usualTransports leaves out TCP, so that no test passes by falling back to it.
const usualTransports = "shm,ucx"

func networkOptions() []comm.Option { return []comm.Option{comm.WithTransport(ucx.New())} }
