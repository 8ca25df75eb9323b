// Bench compares Tutti with Open MPI, MPICH and Intel MPI on this machine, which must run Linux.
// From the root of the repository:
//
//	go run -C bench .
//	go run -C bench . --cases allreduce,allreduce-make --sizes 8,1M --rounds 1
//
// It needs gcc, and micromamba to install the MPIs from conda-forge the first time. It builds
// commrun, whose bench command is Tutti's side, and for each MPI the C program in twin, which
// follows the same method. The contenders then take turns over several rounds, so that a change in
// the machine's mood touches them all, and each figure is the median of its rounds.
//
// The MPIs keep their default settings, except those that choose the transport under test and keep
// them off the network. A contender that fails or hangs is reported, leaves its case without a
// verdict, and makes the exit status 1. A missed target is a result, not a failure.
//
// The cases and their targets are in cases.go, and how each contender is started is in contender.go.
package main
