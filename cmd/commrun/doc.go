// Commrun runs a program as a job of several ranks.
//
// Usage:
//
//	commrun [flags] PROGRAM [ARGS...]
//	commrun bench [flags]
//	commrun doctor [flags]
//	commrun status [PID]
//	commrun completion SHELL
//
// PROGRAM is an executable, or a Go package or file, which is built once. For example,
//
//	commrun -n 4 ./examples/train
//	commrun -H a,b ./examples/train
//
// The ranks' output comes in whole lines, standard input goes to rank 0, signals are forwarded, and
// the exit status is that of the first rank to cause a failure. No process or file of the job
// outlives commrun. See commrun --help for the flags, and docs/commrun.md for the manual.
package main
