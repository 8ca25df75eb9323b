// Commgpu measures and examines GPUs. It is started like any other program:
//
//	commrun -n 2 commgpu bench -b 8 -e 256M -f 8
//	commrun -n 2 commgpu doctor
//
// Bench times a collective of package devcomm in the GPUs' memory and checks its results, with the
// flags and columns of nccl-tests. Doctor reports each host's driver, GPUs and their links, tries
// CUDA IPC and a collective, and gives a remedy for each problem that it finds.
//
// A rank takes the GPU whose ordinal is its local rank, modulo the number of GPUs.
//
// "commgpu header [DIR]", which needs no launcher and no GPU, writes tutti.cuh for a program's kernels.
//
// It is apart from commrun because loading NVIDIA's driver makes a binary dynamic.
package main
