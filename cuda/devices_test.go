package cuda_test

import (
	"context"
	"go/build"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/cuda"
	"github.com/tutti-go/tutti/cuda/internal/driver"
	"github.com/tutti-go/tutti/cuda/internal/gpu"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/test/testgpu"
	"github.com/tutti-go/tutti/internal/test/testjob"
	"github.com/tutti-go/tutti/memory"
)

// The fake driver's cards.
var cards = []struct{ uuid, busID string }{
	{"GPU-11111111-1111-1111-1111-111111111111", "fa4e:a0:00.0"},
	{"GPU-22222222-2222-2222-2222-222222222222", "fa4e:a1:00.0"},
}

func TestVisibleDevicesChooseTheCard(t *testing.T) {
	for visible, want := range map[string][]int{
		"0,1": {0, 1}, "1,0": {1, 0}, "1": {1}, "1,7,0": {1}, cards[1].uuid: {1}, "GPU-22,GPU-11": {1, 0},
	} {
		t.Run(visible, func(t *testing.T) {
			onOwnFake(t, func() {
				infos, err := cuda.Topology()
				require.NoError(t, err)
				require.Len(t, infos, len(want))
				for ordinal, card := range want {
					assert.Equal(t, cards[card].uuid, infos[ordinal].UUID)
					assert.Equal(t, cards[card].busID, infos[ordinal].SysDev.BusID())
				}
				assert.False(t, testgpu.HasContext(0) || testgpu.HasContext(1), "asking must make no context")

				assert.Equal(t, infos[0].SysDev, open(t, 0).SysDev())
				assert.Equal(t, series(0, 3), download(t, upload(t, series(0, 3))))
				assert.True(t, testgpu.HasContext(want[0]))
				assert.False(t, testgpu.HasContext(1-want[0]))
				_, err = cuda.Open(len(want))
				assert.ErrorContains(t, err, "there is no GPU")
			}, "CUDA_VISIBLE_DEVICES="+visible)
		})
	}
}

func TestANamedDeviceIsTheOnlyOneWithAContext(t *testing.T) {
	onOwnFake(t, func() {
		infos, err := cuda.Topology()
		require.NoError(t, err)
		b, err := memory.Alloc[int64](cuda.Memory, infos[1].SysDev, 3)
		require.NoError(t, err)
		require.NoError(t, memory.Copy(t.Context(), b, upload(t, series(0, 3))))
		assert.Equal(t, series(0, 3), download(t, b))
		assert.False(t, testgpu.HasContext(0), "any device must mean the one that is open")
	})
}

func TestANamedDeviceIsHonouredWhateverIsCurrent(t *testing.T) {
	testgpu.NeedFake(t)
	open(t, 0) // so that the named one is not what any device means
	named := open(t, 1)
	other, err := driver.Device(0).Retain()
	require.NoError(t, err)
	ordinalAt := func(address uintptr) int32 {
		a, err := driver.Find(address)
		require.NoError(t, err)
		return a.Ordinal
	}
	require.NoError(t, other.Do(func() error {
		b, err := memory.Alloc[byte](cuda.Memory, named.SysDev(), 1)
		require.NoError(t, err)
		address, err := cuda.Address(b)
		require.NoError(t, err)
		assert.EqualValues(t, 1, ordinalAt(address))
		require.NoError(t, b.Free())

		theirs, err := driver.Alloc(1)
		require.NoError(t, err)
		assert.EqualValues(t, 0, ordinalAt(elem.Address(theirs)), "the thread's context must be as it was")
		return driver.Free(theirs)
	}))
}

func TestAMachineWithoutAUsableGPUSaysWhy(t *testing.T) {
	unloadable := t.TempDir() // it also hides a driver that the machine has
	require.NoError(t, os.WriteFile(filepath.Join(unloadable, "libcuda.so.1"), nil, 0o600))
	for _, c := range []struct{ name, env, want string }{
		{"no driver", "LD_LIBRARY_PATH=" + unloadable, "no NVIDIA driver is installed"},
		{"old driver", "TESTGPU_VERSION=11080", "is for CUDA 11.8, and 12.0 is the oldest"},
		{"all hidden", "CUDA_VISIBLE_DEVICES=", "there is no GPU, or CUDA_VISIBLE_DEVICES hides them all"},
		{"unknown UUID", "CUDA_VISIBLE_DEVICES=GPU-33", "CUDA_ERROR_NO_DEVICE"},
	} {
		t.Run(c.name, func(t *testing.T) {
			onOwnFake(t, func() {
				_, err := cuda.Count()
				assert.ErrorContains(t, err, c.want)
				_, err = cuda.Open(0)
				assert.ErrorContains(t, err, c.want)
				_, err = cuda.Topology()
				assert.ErrorContains(t, err, c.want)
				_, err = cuda.Wrap[byte](0x1000, 1)
				assert.ErrorContains(t, err, c.want)
				_, err = memory.Alloc[byte](cuda.Memory, memory.AnyDevice, 1)
				assert.ErrorContains(t, err, c.want)
			}, c.env)
		})
	}
}

func TestMemoryLandsOnTheMIGInstanceThatIsOpen(t *testing.T) {
	needTwoGPUs(t)
	if all, _ := gpu.Identify(); !testgpu.IsFake() && all[0].BusID != all[1].BusID {
		t.Skip("the test needs two MIG instances of one card")
	}
	job := testjob.Processes.Prepare(t, 1, func(context.Context, int) {
		dev := open(t, 1).SysDev()
		b, err := memory.Alloc[byte](cuda.Memory, dev, 1)
		require.NoError(t, err)
		require.NoError(t, b.Free())
		assert.False(t, testgpu.HasContext(0))

		open(t, 0)
		_, err = memory.Alloc[byte](cuda.Memory, dev, 1)
		assert.ErrorContains(t, err, "stands for 2 MIG instances")
	})
	job.Launch(0, "TESTGPU_MIG=1")
	job.Expect(0)
}

// go-nvml prints warnings when it is built, and keeps a program that is linked with -z now from starting.
func TestNVMLIsLinkedOnlyOnRequest(t *testing.T) {
	testgpu.NeedFake(t) // and so the source, which a machine with a GPU may lack
	with := build.Default
	with.GOOS, with.CgoEnabled = "linux", true
	for tag, want := range map[string]bool{"other": false, "tutti_nvml": true} {
		with.BuildTags = []string{tag}
		p, err := with.ImportDir(".", 0)
		require.NoError(t, err)
		assert.Equal(t, want, slices.Contains(p.Imports, "github.com/NVIDIA/go-nvml/pkg/nvml"), tag)
	}
}
