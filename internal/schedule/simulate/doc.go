// Package simulate runs the schedules of all ranks in one goroutine, with no I/O.
//
// A [Program] has every rank's steps. [Program.Walk] pairs their sends with their receives, and the
// rest is built on it: [Program.Time] prices the steps in virtual time, and [Program.Run] carries them
// out on a symbolic [Memory] for each rank, where a test can see what each result was made from.
package simulate
