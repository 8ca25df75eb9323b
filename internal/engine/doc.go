// Package engine makes progress on a rank's lanes, and is the one place where a rank waits.
//
// Lanes move only when they are polled, under the engine's lock. Three kinds of goroutine do that:
//
//   - The driver is the first goroutine to wait. It polls, then yields the processor between polls,
//     then arms the lanes and sleeps until a socket or the bell wakes it (wait.go).
//   - Other waiters park. Whoever changes anything checks their conditions, and a driver that
//     leaves wakes one of them to take over (park.go).
//   - The helper polls when nobody has for a millisecond, so that transfers go on while the program
//     computes (helper.go).
//
// The budget of a wait that ends while it still spins: no system call but the lanes' own, and no
// allocation.
package engine
