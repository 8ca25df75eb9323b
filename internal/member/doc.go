// Package member keeps track of which ranks of a job are still there.
//
// Each rank keeps a control connection to the ranks at distances ±1, ±2, ±4 and so on ([Overlay]). A
// connection that ends after a hello and without a farewell is a death, and every rank passes each
// notice on to all its neighbours once. So news reaches everyone in a logarithmic number of hops, by
// many paths, and no rank is special. As ranks go, each keeps a connection to the next that is left, so
// the rest stay connected and watched.
//
// There are no heartbeats. The kernel's keepalive finds an unreachable host, and answers for a rank
// that is only slow or stopped.
//
// An [Agreement] settles who the survivors of a communicator are. It is logic alone, whose letters
// travel on the same connections.
package member
