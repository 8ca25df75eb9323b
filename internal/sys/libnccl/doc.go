// Package libnccl calls NVIDIA's NCCL, which it loads at run time without cgo. abi.go has what nccl.h
// declares, library.go the loading, and comm.go the calls on a communicator.
//
// NCCL takes its GPU from the thread's current context, and keeps an open group with the thread. So the
// caller holds its thread, with the context current, for every call on a [Comm] but [Comm.Idle].
package libnccl
