// Package transport moves bytes between ranks. Like database/sql/driver it is for implementers;
// programs use packages comm and collectives. Its interfaces are promised like the rest of Tutti's API:
// they will gain no methods, so a transport written against them keeps compiling. Its structs may gain
// fields, whose zero values keep today's behaviour.
//
// A [Transport] is a kind of path: packages inproc, shm, tcp and ucx each have one, and a program adds
// another with comm.WithTransport. Opened on a rank it gives a [Port], which makes a [Lane] to each
// peer that it reaches. [Connect] opens all of a rank's transports and picks the best for each peer.
//
// A lane sends short messages, and puts and gets lists of memory. For those the target registers
// its memory in a [Registry] and hands out a key, which the origin unpacks into a [Remote].
//
// Nothing here blocks or makes progress by itself. The owner of the lanes polls them, one goroutine
// at a time, and arms them before it sleeps.
package transport
