// Package onesided is the untyped core of packages gin and devcomm.
//
// A communicator has one [Hub], which connects at most once (connect.go) and so has rails of lanes,
// grouped into backends (backend.go). Each device communicator is a [Session] on the hub, with a
// [Context] for each of its channels and the [Window]s that it made. Every step of setting these up
// ends with the ranks agreeing on its outcome (agree.go), so that a failure is undone on all of them.
//
// The lock of the rank's engine guards whatever puts and gets touch. Signals, counters and shadows are
// atomics, which waits read without it.
package onesided
