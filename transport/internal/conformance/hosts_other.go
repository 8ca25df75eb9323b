//go:build !linux

package conformance

import "os"

func moveThread(*os.File) {} // never called, since package testhost has skipped the test
