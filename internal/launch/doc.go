// Package launch runs a program as a job of several ranks, on this host and others. It is the work
// behind commrun.
//
// [Run] composes these parts, which know little of each other:
//
//   - placement.go puts the ranks on hosts, and program.go and build.go turn what the user named into
//     an executable.
//   - host.go runs ranks on one host and reports their output and exits. It decides nothing.
//   - remote.go does the same for another host, where agent.go drives a host.go: protocol.go is what
//     they say, shipping.go and receiving.go get the program across, and tunnel.go carries the ranks'
//     connections to the rendezvous. cluster.go makes all hosts look like one.
//   - crew.go ties the processes to the rendezvous, and asks them what they are doing.
//   - supervisor.go and recovery.go decide the job's fate from exits, signals and the clock, and
//     blame.go finds the first cause of a failure. They never touch a process.
//   - output.go and lines.go merge what the ranks write into whole lines.
//
// Every process is started through package keeper, so that none outlives the launcher or its agent.
package launch
