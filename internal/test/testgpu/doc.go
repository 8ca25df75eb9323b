// Package testgpu gives tests a GPU: the machine's if it has one, and otherwise those of a fake driver.
//
// The fake is a libcuda.so.1, compiled with g++ from the directory fake, which package cuda loads as it
// would NVIDIA's. It has two cards of 16 GiB and 8 multiprocessors, and refuses what the real driver refuses:
// a call without the right context, a process's own IPC handle, an empty copy in a batch, a kernel that is given
// another GPU's memory without peer access. Its streams are threads with queues of 1,024 jobs, and it runs kernels' own source
// as one block of one thread, so they must not depend on the shape of their grid.
//
// It cannot show a race between a kernel's threads, a stale cache, or the CPU touching a GPU's memory.
//
// Beside it is a fake libnccl.so.2, which can stall and fail ([NCCLFault]). It does its work as late as
// NCCL may, hangs when lengths differ, passes rubbish on when it is aborted, and ends a process that misuses it.
//
// A process reads these variables, beside CUDA_VISIBLE_DEVICES, NCCL_COMM_BLOCKING and CUDA_DEVICE_MAX_CONNECTIONS=1:
//
//	TESTGPU_VERSION=12080       an older driver; below 12080 it has no batch copy
//	TESTGPU_NCCL_VERSION=22005  an older NCCL
//	TESTGPU_PAGEABLE_ACCESS=1   the cards can read pageable memory
//	TESTGPU_PEER_ACCESS=0       the cards cannot reach each other
//	TESTGPU_MIG=1               they are instances of one card, and share its bus id
package testgpu
