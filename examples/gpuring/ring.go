package main

import (
	"context"
	_ "embed"

	"github.com/tutti-go/tutti/collectives"
	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda"
	"github.com/tutti-go/tutti/devcomm"
	"github.com/tutti-go/tutti/memory"
)

//go:generate nvcc --ptx --gpu-architecture=compute_70 --output-file=ring.ptx ring.cu

//go:embed ring.ptx
var ptx []byte

// relay runs the ring, and returns the hops that the token had made when it last reached this rank.
func relay(ctx context.Context, c *comm.Comm, gpu *cuda.Device, laps uint64) (uint64, error) {
	module, err := gpu.Load(ptx)
	if err != nil {
		return 0, err
	}
	defer module.Close()
	kernel, err := module.Kernel("relay")
	if err != nil {
		return 0, err
	}
	stream, err := gpu.NewStream()
	if err != nil {
		return 0, err
	}
	defer stream.Close()

	d, err := devcomm.New(ctx, c, devcomm.Requirements{Device: gpu, Connection: devcomm.ConnectFull, Signals: 1})
	if err != nil {
		return 0, err
	}
	defer d.Close()
	inbox, err := devcomm.NewWindow[uint64](ctx, d, 1)
	if err != nil {
		return 0, err
	}
	proxy, err := cuda.NewProxy(d, 0)
	if err != nil {
		return 0, err
	}
	exposed, err := cuda.Expose(ctx, proxy, inbox)
	if err != nil {
		return 0, err
	}

	// Setting up can wait for all kernels of the process, so none may start before every rank is ready.
	if err := collectives.Barrier(ctx, c); err != nil {
		return 0, err
	}
	if err := kernel.Launch(stream, cuda.Shape{}, proxy.Context(), exposed, laps); err != nil {
		return 0, err
	}
	if err := proxy.Sync(ctx, stream); err != nil {
		return 0, err
	}
	token := make([]uint64, 1)
	if err := memory.Copy(ctx, memory.Of(token), inbox.Local()); err != nil {
		return 0, err
	}
	// Kernels store straight into their peers' windows, which must outlive them all.
	return token[0], collectives.Barrier(ctx, c)
}
