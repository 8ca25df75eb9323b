package ucp

import (
	"regexp"
	"slices"
	"strings"
)

// What UCX has chosen. The oldest release tells that only in print.

var (
	resourceLine = regexp.MustCompile(`(?m)^#\s+resource \d+ .* (\w+)/(\S+)$`)
	bulkLaneLine = regexp.MustCompile(`(?m)^#\s+lane\[\d+\]:\s+\d+:(\w+)/.* rma_bw#`)
)

// isRDMA reports whether an adapter carries out the puts and gets of one of UCX's transports.
func isRDMA(transport string) bool {
	return strings.HasPrefix(transport, "rc_") || strings.HasPrefix(transport, "dc_")
}

// Devices returns the worker's RDMA devices or, if it has none, its interfaces but loopback.
func (w *Worker) Devices() []string { return devicesIn(printed(c.printContext, w.context)) }

func devicesIn(text string) []string {
	var adapters, interfaces []string
	for _, m := range resourceLine.FindAllStringSubmatch(text, -1) {
		switch transport, device := m[1], m[2]; {
		case isRDMA(transport):
			adapters = append(adapters, device)
		case transport == "tcp" && device != "lo":
			interfaces = append(interfaces, device)
		}
	}
	if adapters == nil {
		adapters = interfaces
	}
	slices.Sort(adapters)
	return slices.Compact(adapters)
}

// Reach says which transfers into this process end without the peer's process taking part, and so
// even if that is stopped.
type Reach struct {
	Receives bool // of a rendezvous
	Gets     bool
}

// Reach returns that of an endpoint.
func (w *Worker) Reach(e Endpoint) Reach { return reachIn(printed(c.printEndpoint, e.handle)) }

func reachIn(text string) (r Reach) {
	for _, m := range bulkLaneLine.FindAllStringSubmatch(text, -1) {
		r.Gets = r.Gets || isRDMA(m[1])
		r.Receives = r.Gets || r.Receives || m[1] == "cma"
	}
	return r
}
