// Package layout tests the shape of the module: which package may import which, and what a program
// that uses the library has to link.
package layout
