// Package comm joins the ranks of a job into communicators, and sends messages between them.
// Package collectives has the operations in which all ranks take part.
//
// A program calls [Init] once. Started by commrun it is one rank of many; started by itself it is a
// job of one. Tests use [Run], whose ranks are goroutines.
//
// # Messages
//
// A message is a slice of any type without pointers, with a tag. Messages from one rank with one tag
// arrive in the order in which they were sent or started. They may be sent and received from any
// number of goroutines at once.
//
// # Failures
//
// Nothing hangs. Every call returns when its context ends, with an error that wraps the context's.
//
// A rank that dies breaks every communicator that has it. [Comm.Abort], or giving up a collective,
// breaks that communicator alone. On all its ranks, pending and later calls then return a
// [*RankError] that names the first cause. Ranks that disagree on a collective break it with a
// [*MismatchError]. A rank that has closed in good order is an error only to those who wait for it.
//
// The survivors of a failure go on with [Comm.Shrink], and take in newcomers with [Comm.Grow].
//
// After a failed call the contents of its destination are undefined, but once it has returned nobody
// writes to its Go memory.
package comm
