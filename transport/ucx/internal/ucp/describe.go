package ucp

import (
	"regexp"
	"slices"
	"strings"
)

// What UCX has chosen. The oldest release tells that only in print.

var (
	resourceLine    = regexp.MustCompile(`(?m)^#\s+resource \d+ .* (\w+)/(\S+)$`)
	messageLaneLine = regexp.MustCompile(`(?m)^#\s+lane\[\d+\]:\s+\d+:(\w+)/.* am\b`)
	bulkLaneLine    = regexp.MustCompile(`(?m)^#\s+lane\[\d+\]:\s+\d+:(\w+)/.* rma_bw#`)
)

// isRDMA reports whether an adapter carries out the puts and gets of one of UCX's transports.
func isRDMA(transport string) bool {
	return strings.HasPrefix(transport, "rc_") || strings.HasPrefix(transport, "dc_")
}

// Reach says which transfers end without the peer's process taking part, and so even if it is stopped.
type Reach struct {
	Receives bool // of a rendezvous
	RMA      bool // puts and gets; UCX otherwise emulates them, and then aborts the process if the peer dies
}

// crossMemoryRMA is the first release that is known to put and get by the kernel's cross-memory calls.
const crossMemoryRMA = 22

func (r *Reach) add(transport string, minor uint32) {
	r.Receives = r.Receives || isRDMA(transport) || transport == "cma"
	r.RMA = r.RMA || isRDMA(transport) || transport == "cma" && minor >= crossMemoryRMA
}

// Resources are what a context has to choose from.
type Resources struct {
	Devices []string // its RDMA devices or, if it has none, its interfaces but loopback
	Reach   Reach    // the most that an endpoint may have
}

// Resources returns the context's.
func (x *Context) Resources() Resources {
	return resourcesIn(printed(c.printContext, x.handle), loaded.minor)
}

func resourcesIn(text string, minor uint32) (r Resources) {
	var interfaces []string
	for _, m := range resourceLine.FindAllStringSubmatch(text, -1) {
		transport, device := m[1], m[2]
		if r.Reach.add(transport, minor); isRDMA(transport) {
			r.Devices = append(r.Devices, device)
		} else if transport == "tcp" && device != "lo" {
			interfaces = append(interfaces, device)
		}
	}
	if r.Devices == nil {
		r.Devices = interfaces
	}
	slices.Sort(r.Devices)
	r.Devices = slices.Compact(r.Devices)
	return r
}

// A Route is how an endpoint reaches its peer.
type Route struct {
	Reach
	Whole  bool // a message that is no rendezvous has all arrived when it is found
	Shared bool // messages travel in shared memory
}

// Route returns that of an endpoint.
func (w *Worker) Route(e Endpoint) Route {
	return routeIn(printed(c.printEndpoint, e.handle), loaded.minor)
}

func routeIn(text string, minor uint32) (r Route) {
	for _, m := range bulkLaneLine.FindAllStringSubmatch(text, -1) {
		r.add(m[1], minor)
	}
	if m := messageLaneLine.FindStringSubmatch(text); m != nil {
		r.Whole, r.Shared = m[1] == "tcp", m[1] == "posix" || m[1] == "sysv" || m[1] == "xpmem"
	}
	return r
}
