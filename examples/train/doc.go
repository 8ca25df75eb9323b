// Train fits a small neural network to images, with data parallelism.
//
// Every rank holds the whole model. In each step it computes the gradient on its share of a batch,
// and AllReduce adds the shares up. So all ranks make the same update, and the number of ranks
// changes the result only by rounding. The gradient travels in buckets, one for each layer, which
// Comm.Go sums in the background while the backward pass goes on.
//
//	commrun -n 4 ./examples/train              # the embedded handwritten digits
//	commrun -n 4 ./examples/train --data DIR   # Fashion-MNIST's IDX files
//
// All communication is in train.go. The model and the data loading know nothing of ranks.
package main
