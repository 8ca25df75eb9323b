// Package faults tests, with real processes, what ranks see when another dies, leaves early, comes late
// or is set up differently, how they recover, and what a rank costs its machine. Set LONG_TESTS to
// repeat start-up a thousand times, wait ten seconds for rank 0 and send ten million messages.
package faults
