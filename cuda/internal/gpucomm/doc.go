// Package gpucomm is a GPU's part in a device communicator: its collectives, and the proxy that serves
// kernels' puts.
//
// A [Member] is one rank's side. Processes that share a GPU take turns on it, so kernels of different ranks
// that waited for each other would take milliseconds. Instead the first rank on each GPU is its leader: it
// maps the buffers of all local ranks, which are those that share memory with it, and launches the kernels
// for the ranks on its GPU.
//
// A collective starts in run.go, where the ranks exchange their buffers' addresses and choose a path.
// intranode.go has a leader's kernels for one host, and internode.go the allreduce between hosts. staged.go
// takes other calls through the CPUs, and standin.go serves memory that the leaders cannot map. Before and
// after that work the ranks synchronize on the CPU, or on their streams (ordered.go) by the words of board.go.
//
// fence.go takes buffers back from the leaders, ledger.go says whether queued calls have succeeded, and
// tidy.go unmaps what peers have freed.
//
// Messages (message.go) pass through a relay (relay.go), and so do the blocks of Gather, Scatter and AllToAllV.
// AllReduceMany packs its buffers for one allreduce (many.go).
//
// A [Proxy] serves the requests that kernels write to a ring (ring.go, the Go side of tutti.cuh), and
// signals.go maps the signals to which kernels add. watchdog.go ends all waits on the GPU with the session, and
// gives up for a call that waits for room in the GPU's queue (caller.go).
package gpucomm
