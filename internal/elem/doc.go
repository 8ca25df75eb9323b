// Package elem erases the element type of a slice.
//
// Tutti's generic functions turn their slices into bytes and a [Type] here, and hand both to one
// untyped core. A Type means the same in every process, so ranks can compare theirs.
package elem
