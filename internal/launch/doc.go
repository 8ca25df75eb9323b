// Package launch runs a program as a job of several ranks. It is the work behind commrun.
//
// [Run] composes four parts, which know little of each other:
//
//   - program.go and build.go turn what the user named into an executable.
//   - host.go runs ranks on this host and reports their output and exits. It decides nothing.
//   - supervisor.go decides the job's fate from exits, signals and the clock, and blame.go finds
//     the first cause of a failure. They never touch a process.
//   - output.go and lines.go merge what the ranks write into whole lines.
//
// Every process is started through package keeper, so that none outlives the launcher.
package launch
