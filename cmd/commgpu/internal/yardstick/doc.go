// Package yardstick measures what a GPU's collectives are held against, and the one-sided operations
// that have targets of their own.
//
// Each figure is the median of several repetitions after a warm-up, on rank 0's clock. The other ranks
// leave the GPU alone meanwhile, since processes that share one take turns on it.
package yardstick
