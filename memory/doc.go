// Package memory allocates slices that the ranks of one host reach without a copy.
//
// Every Tutti call takes ordinary slices. Ones from [Make] are faster between processes of one
// host, because peers read and write them directly instead of through a staging area. Any mix of
// such slices, their sub-slices and ordinary slices is correct.
package memory
