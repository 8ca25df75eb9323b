package main

import (
	"context"
	"flag"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda"
	"github.com/tutti-go/tutti/internal/bench"
	"github.com/tutti-go/tutti/internal/test/testgpu"
)

func TestMain(m *testing.M) { testgpu.Main(m) }

// execute runs a command line on two ranks, and returns what they print.
func execute(t *testing.T, line string) (string, error) {
	var out strings.Builder
	cmd, err := parse(strings.Fields(line), &out)
	if err == nil {
		err = comm.Run(t.Context(), 2, func(ctx context.Context, c *comm.Comm) error { return cmd(ctx, c, &out) })
	}
	return out.String(), err
}

func TestBadArgumentsAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"":                        "want bench, doctor or header",
		"mend":                    `unknown command "mend"`,
		"doctor now":              `unexpected argument "now"`,
		"bench --fast":            "-fast",
		"bench --minbytes 1X":     `-b "1X"`,
		"bench --collective scan": `--collective "scan"`,
		"bench --input disk":      "want pinned, host or cuda",
		"bench -r 2":              "--root 2",
	} {
		_, err := execute(t, line)
		assert.ErrorContains(t, err, want, line)
	}
}

func TestHelpListsTheFlags(t *testing.T) {
	out, err := execute(t, "bench --help")
	require.ErrorIs(t, err, flag.ErrHelp)
	assert.Contains(t, out, "-yardsticks")
}

func TestBenchChecksEveryCollective(t *testing.T) {
	testgpu.Need(t)
	for _, name := range bench.DeviceOperations() {
		for _, mode := range []string{" --input host", " --stream", " --input cuda"} {
			out, err := execute(t, "bench --sizes 8,10K -n 1 --repetitions 1 --collective "+name+mode)
			require.NoError(t, err, name+mode)
			assert.Contains(t, out, ": 0 OK")
		}
	}
}

func TestTheDoctorPassesAWorkingGPU(t *testing.T) {
	testgpu.Need(t)
	out, err := execute(t, "doctor")
	require.NoError(t, err, out)
	assert.Contains(t, out, "maps 1 of 1 peers")
}

func TestTheDoctorReportsNCCL(t *testing.T) {
	testgpu.NeedFake(t)
	out, err := execute(t, "doctor")
	require.NoError(t, err, out)
	assert.Contains(t, out, "NCCL: 2.28.9, from libnccl.so.2")
	assert.Contains(t, out, "AllReduce through NCCL works")

	t.Setenv("TUTTI_NCCL_LIBRARY", "/nowhere/libnccl.so.2")
	out, err = execute(t, "doctor")
	require.Error(t, err)
	assert.Contains(t, out, "Problem on ranks [0 1]: NCCL 2.27.3 or later is needed, and Tutti looked for /nowhere/libnccl.so.2")
	assert.NoError(t, report(io.Discard, []findings{{GPUs: []gpuFacts{{}}, NCCLError: "no such file"}}), "nobody has asked for it")
}

func TestBenchComparesWithBareNCCL(t *testing.T) {
	testgpu.NeedFake(t)
	before := testgpu.NCCLKernels(0)
	out, err := execute(t, "bench --nccl --sizes 8 -n 1 --repetitions 1")
	require.NoError(t, err)
	assert.Contains(t, out, ": 0 OK")
	assert.Greater(t, testgpu.NCCLKernels(0), before)

	out, err = execute(t, "bench --nccl --yardsticks --sizes 8 -n 1 --repetitions 1")
	require.NoError(t, err)
	assert.Contains(t, out, "bare, 8 B")
	assert.Contains(t, out, "Tutti, 8 B")
}

func TestHeaderIsWrittenWhereItIsAskedFor(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, args := range map[string][]string{"tutti.cuh": nil, "kernels/include/tutti.cuh": {"kernels/include"}} {
		require.NoError(t, writeHeader(args))
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, cuda.Header, string(text))
	}
	assert.ErrorContains(t, writeHeader([]string{"--help"}), "usage")
	assert.ErrorContains(t, writeHeader([]string{"a", "b"}), "usage")
}

func TestEachProblemHasItsRemedy(t *testing.T) {
	gpus := []gpuFacts{{Name: "H100"}}
	for remedy, f := range map[string]findings{
		"Install NVIDIA's driver": {OpenError: "no libcuda.so.1"},
		"Slurm's --gpus":          {OpenError: "cuInit: CUDA_ERROR_NO_DEVICE"},
		"compute mode":            {GPUs: gpus, OpenError: "CUDA_ERROR_DEVICE_UNAVAILABLE"},
		"holds the GPU's memory":  {GPUs: gpus, TrialError: "CUDA_ERROR_OUT_OF_MEMORY"},
		"Xid":                     {GPUs: gpus, TrialError: "CUDA_ERROR_ILLEGAL_ADDRESS"},
		"one container":           {GPUs: gpus, Neighbours: 1},
	} {
		var out strings.Builder
		require.Error(t, report(&out, []findings{f, f}))
		assert.Contains(t, out.String(), "Problem on ranks [0 1]")
		assert.Equal(t, 1, strings.Count(out.String(), remedy), out.String())
	}
	assert.NoError(t, report(io.Discard, []findings{{GPUs: gpus, Neighbours: 1, Mapped: 1}}))
}
