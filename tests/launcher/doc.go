// Package launcher tests the commrun binary from outside, with real processes, signals,
// terminals and ssh servers. The tests run on Linux. Set LONG_TESTS to repeat the racy ones a thousand times.
package launcher
