package main

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
)

// onHostOfItsOwn runs its arguments with the variables by which NCCL accepts ranks that share a GPU, as torchbench.py sets them.
var onHostOfItsOwn = []string{"sh", "-c", `NCCL_HOSTID=rank$TUTTI_RANK NCCL_SOCKET_IFNAME=lo NCCL_NET=Socket exec "$@"`, "sh"}

// findNCCL prints the file of the NCCL that PyTorch loads.
const findNCCL = `import torch; print(next(line.split()[-1] for line in open("/proc/self/maps") if "libnccl.so" in line))`

// An ncclTable is the comparison of AllReduce by two processes over the same NCCL.
type ncclTable struct{ tutti, torch gpuReport }

func (r gpuRunner) compareOverNCCL(ctx context.Context) (t ncclTable, err error) {
	const ranks = 2
	library, err := command{args: []string{r.python, "-c", findNCCL}}.output(ctx)
	if err != nil {
		return t, fmt.Errorf("finding PyTorch's NCCL: %w", err)
	}
	tutti := append(slices.Clone(onHostOfItsOwn), "env", "TUTTI_NCCL_LIBRARY="+strings.TrimSpace(string(library)),
		filepath.Join(r.bin, "commgpu"), "bench", "--json", "--nccl", "--yardsticks", "-n", "15", "-w", "2", "--sizes", gpuSizeList())
	if t.tutti, err = r.job(ctx, ranks, tutti); err != nil {
		return t, fmt.Errorf("commgpu: %w", err)
	}
	if t.torch, err = r.torch(ctx, ranks, "nccl", gpuSizeList()); err != nil {
		return t, fmt.Errorf("nccl: %w", err)
	}
	return t, nil
}

func (t ncclTable) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "AllReduce in place over NCCL, 2 processes on %s; %s; times in us\n", t.tutti.GPU, t.torch.Version)
	fmt.Fprintf(&b, "%8s %10s %10s %8s   until it is on the stream: Tutti, a bare call\n", "size", "Tutti", "PyTorch", "ratio")
	worstRatio, overBare := 0.0, math.Inf(-1)
	for i, size := range gpuSizes {
		ratio := t.tutti.micros(i) / t.torch.micros(i)
		fmt.Fprintf(&b, "%8s %10.0f %10.0f %7.2fx", formatSize(size), t.tutti.micros(i), t.torch.micros(i), ratio)
		if size >= 1<<20 {
			worstRatio = max(worstRatio, ratio)
		} else {
			queued := func(who string) float64 { return t.tutti.yardstick(fmt.Sprintf("%s, %d B", who, size)) }
			overBare = max(overBare, queued("Tutti")-queued("bare"))
			fmt.Fprintf(&b, " %10.1f %10.1f", queued("Tutti"), queued("bare"))
		}
		b.WriteString("\n")
	}
	for _, g := range []goal{
		{"highest ratio to PyTorch from 1 MiB", worstRatio, "x", noMore, 1.1},
		{"most time over a bare call below 1 MiB", overBare, " us", noMore, 10},
	} {
		fmt.Fprintln(&b, g)
	}
	return b.String()
}
