package testgpu

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/tutti-go/tutti/cuda"
	"github.com/tutti-go/tutti/internal/test/testenv"
)

// envFake is set in a process that has been given the fake driver, and so in those that it starts.
const envFake = "TESTGPU_FAKE"

// errUnavailable marks a machine that cannot have the fake, as opposed to a fake that is broken.
var errUnavailable = errors.New("the fake driver is unavailable")

// errNoGPU is why there is no GPU of either sort.
var errNoGPU error

// Main is the body of a TestMain. Without a real GPU, it starts the test binary again with the fake
// driver. sources are the .cu files of the kernels that the tests load, each beside its .ptx file.
func Main(m *testing.M, sources ...string) {
	if !IsFake() {
		if _, err := cuda.Count(); err != nil {
			errNoGPU = fmt.Errorf("%w, and %w", err, restartWithFake(sources))
		}
	}
	if errNoGPU != nil && !errors.Is(errNoGPU, errUnavailable) {
		fmt.Fprintln(os.Stderr, errNoGPU)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// IsFake reports whether the driver is the fake.
func IsFake() bool { return os.Getenv(envFake) != "" }

// Need skips a test if there is no GPU, real or fake, or fails it if the variable CI is set.
func Need(t testing.TB) {
	t.Helper()
	if errNoGPU != nil {
		testenv.GiveUp(t, "%v", errNoGPU)
	}
}

// NeedFake is like [Need], but also skips the test on a real GPU.
func NeedFake(t testing.TB) {
	t.Helper()
	Need(t)
	if !IsFake() {
		t.Skip("the test needs the fake driver, and this machine has a GPU")
	}
}

// Stall keeps the fake driver's cards from starting any work of this process, until resume is called.
func Stall() (resume func()) {
	stall(true)
	return func() { stall(false) }
}

// RepeatUntilFailure makes a call until it fails, and returns its error. The first time that one takes as long as if
// the GPU's queue were full, it calls stuck in another goroutine.
func RepeatUntilFailure(call func() error, stuck func()) error {
	const patience = 300 * time.Millisecond
	timer := time.AfterFunc(patience, stuck)
	defer timer.Stop()
	for {
		if err := call(); err != nil {
			return err
		}
		if timer.Stop() {
			timer.Reset(patience)
		}
	}
}

// Resources returns how many things of each sort the process holds of the fake driver.
func Resources() map[string]int {
	held := make(map[string]int)
	for _, name := range []string{"allocations", "mappings", "pinned allocations", "registrations", "streams", "events", "modules"} {
		held[name] = count(name)
	}
	return held
}

// HasContext reports whether the process has made a context on a card of the fake driver. Cards are
// numbered as devices are without CUDA_VISIBLE_DEVICES.
func HasContext(card int) bool { return count(fmt.Sprint("contexts on card ", card)) > 0 }

// Launches returns how many kernels the process has launched on a card of the fake driver.
func Launches(card int) int { return count(fmt.Sprint("launches on card ", card)) }

// Blocks returns how many thread blocks the process has asked for in its launches on the fake driver.
func Blocks() int { return count("blocks") }

// Copies returns how many runs of memory the fake driver's copy engines have moved.
func Copies() int { return count("copies") }

// BatchCopies returns how often the process has made the fake driver's batch copy call.
func BatchCopies() int { return count("batch copies") }

// PageableCopies returns how many copies of the fake driver's had host memory that was not pinned.
func PageableCopies() int { return count("pageable copies") }

// InlineUploads returns how many uploads a real driver would have made by the GPU's compute engine.
func InlineUploads() int { return count("inline uploads") }

// Imports returns how often the process has mapped another's memory on the fake driver.
func Imports() int { return count("imports") }

// Releases returns how many calls that free or unmap memory, and so wait for the GPU, have begun on the fake driver.
func Releases() int { return count("releases") }

// KernelLoads returns how often the process has asked the fake driver for a kernel.
func KernelLoads() int { return count("kernel loads") }
