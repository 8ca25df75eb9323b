//go:build !tutti_ucx

package testjob

import "github.com/tutti-go/tutti/comm"

// Network names the transport of ranks that do not share memory.
const Network = "tcp"

const usualTransports = ""

func networkOptions() []comm.Option { return nil }
