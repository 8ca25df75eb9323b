// Package ucx tests what is special to jobs over UCX: loading it, doing without it, its place among the
// backends, and giving up on a peer that is stopped. The other suites run over it with the build tag tutti_ucx.
package ucx
