// Package cacheline has the instructions that cores which pass cache lines to each other need, and
// package sync/atomic lacks.
package cacheline
