// Package install tests what a new user does: fetch the launcher and the library with the go command,
// far from the checkout and with no C compiler. A local git repository stands in for the public one.
package install
