// Package onesided tests one-sided operations under long runs, on several hosts, and when ranks fail.
package onesided
