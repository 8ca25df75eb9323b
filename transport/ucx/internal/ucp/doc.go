// Package ucp is the binding to UCX's library libucp, which it loads at run time.
//
// abi.go has all that the binding assumes of UCX's headers, and a test holds it to them. library.go
// loads the library, settings.go configures it, context.go starts it, worker.go makes a [Worker], and
// request.go starts transfers on one. No transfer has a callback, since a call from C into Go costs ten
// times as much as asking whether a request is done.
package ucp
