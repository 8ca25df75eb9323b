//go:build unix

package launch

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti-go/tutti/internal/launch/keeper"
)

// catchSignals returns the signals to forward to the ranks, until release is called.
func catchSignals() (signals <-chan os.Signal, release func()) {
	caught := make(chan os.Signal, 16)
	signal.Notify(caught, unix.SIGINT, unix.SIGTERM, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2,
		unix.SIGTSTP, unix.SIGCONT, unix.SIGWINCH)
	if !signal.Ignored(unix.SIGHUP) { // as it is under nohup
		signal.Notify(caught, unix.SIGHUP)
	}
	// While SIGPIPE is caught, a write to a closed standard output fails instead of killing.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, unix.SIGPIPE)
	return caught, func() {
		signal.Stop(caught)
		signal.Stop(brokenPipe)
	}
}

// terminates reports whether sig asks for the end of the job.
func terminates(sig syscall.Signal) bool {
	return sig == unix.SIGINT || sig == unix.SIGTERM || sig == unix.SIGHUP || sig == unix.SIGQUIT
}

// resizes reports whether sig announces a new size of the terminal.
func resizes(sig syscall.Signal) bool { return sig == unix.SIGWINCH }

// deliver passes sig on to the keeper's processes, with what a shell would add to it.
func deliver(k *keeper.Keeper, sig syscall.Signal) {
	k.Signal(sig)
	if terminates(sig) {
		k.Signal(unix.SIGCONT) // a stopped process cannot act on it
	}
}

func suspends(sig syscall.Signal) bool { return sig == unix.SIGTSTP }

// suspend stops this process, as the shell expects of one that has caught SIGTSTP.
func suspend() { _ = unix.Kill(os.Getpid(), unix.SIGSTOP) }

// signalNumber undoes signalName, or returns 0.
func signalNumber(name string) syscall.Signal { return unix.SignalNum(name) }

func signalName(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return "signal " + strconv.Itoa(int(sig))
}

// foregroundReader returns a reader of terminal that waits while this process is in the background,
// where a plain read would stop it. Closing stop ends the wait.
func foregroundReader(terminal *os.File, stop <-chan struct{}) io.Reader {
	signal.Ignore(unix.SIGTTIN) // the read then fails with EIO
	return patientReader{terminal, stop}
}

type patientReader struct {
	terminal *os.File
	stop     <-chan struct{}
}

func (r patientReader) Read(p []byte) (int, error) {
	for {
		n, err := r.terminal.Read(p)
		if !errors.Is(err, unix.EIO) {
			return n, err
		}
		// No signal tells a running process that it has been brought to the foreground.
		select {
		case <-time.After(200 * time.Millisecond):
		case <-r.stop:
			return 0, io.EOF
		}
	}
}
