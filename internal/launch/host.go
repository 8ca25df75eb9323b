package launch

import (
	"io"
	"os"
	"sync"
	"syscall"

	"github.com/tutti-go/tutti/internal/fdlimit"
	"github.com/tutti-go/tutti/internal/launch/keeper"
)

// A rankSpec is all that a host needs to know to run one rank.
type rankSpec struct {
	rank      int
	path, dir string
	args, env []string

	stdin          io.Reader // nil for none
	stdout, stderr stream
}

// A stream is where one of a rank's output streams goes.
type stream struct {
	io.WriteCloser          // gets the bytes as they come, and is closed after the last
	terminal       *os.File // the terminal where they end up, or nil
}

// A host runs ranks on this machine, and reports their output and their exits.
type host struct {
	name   string
	keeper *keeper.Keeper
	exits  chan<- exit

	outputs  []capture
	copying  sync.WaitGroup
	released chan struct{}
}

// A capture is the reading end of a rank's output stream.
type capture struct {
	file     *os.File
	imitates *os.File // if file is a pseudo-terminal, the terminal whose size it has
}

// newHost returns a host that reports to exits, which must have room for every rank.
func newHost(k *keeper.Keeper, exits chan<- exit) *host {
	name, err := os.Hostname()
	if err != nil {
		name = "localhost"
	}
	return &host{name: name, keeper: k, exits: exits, released: make(chan struct{})}
}

// start starts a rank. A failure to do so is reported as its exit.
func (h *host) start(r rankSpec) {
	exited := func(e keeper.Exit) { h.exits <- exit{r.rank, h.name, e} }
	if err := h.spawn(r, exited); err != nil {
		exited(keeper.Exit{Err: fdlimit.Explain(err)})
	}
}

func (h *host) spawn(r rankSpec, exited func(keeper.Exit)) error {
	stdin, closeStdin, err := openInput(r.stdin, h.released)
	if err != nil {
		return err
	}
	defer closeStdin()
	stdout, err := h.capture(r.stdout)
	if err != nil {
		return err
	}
	defer stdout.Close()
	stderr, err := h.capture(r.stderr)
	if err != nil {
		return err
	}
	defer stderr.Close()
	return h.keeper.Spawn(keeper.Command{
		Path: r.path, Args: r.args, Env: r.env, Dir: r.dir,
		Stdin: stdin, Stdout: stdout, Stderr: stderr,
	}, exited)
}

// capture returns a file whose contents are copied to s. It is a terminal if s ends at one and the
// system can provide it.
func (h *host) capture(s stream) (*os.File, error) {
	ours, theirs, err := openChannel(s.terminal)
	if err != nil {
		return nil, err
	}
	h.outputs = append(h.outputs, ours)
	h.copying.Go(func() {
		copyOutput(s, ours.file)
		s.Close()
	})
	return theirs, nil
}

func openChannel(terminal *os.File) (ours capture, theirs *os.File, err error) {
	if terminal != nil {
		if master, slave, err := openPTY(); err == nil {
			copyWindowSize(master, terminal)
			return capture{master, terminal}, slave, nil
		}
	}
	r, w, err := os.Pipe()
	return capture{file: r}, w, err
}

func (h *host) signal(sig syscall.Signal) {
	if resizes(sig) {
		for _, c := range h.outputs {
			if c.imitates != nil {
				copyWindowSize(c.file, c.imitates)
			}
		}
	}
	deliver(h.keeper, sig)
}

func (h *host) drained() <-chan struct{} {
	done := make(chan struct{})
	go func() {
		h.copying.Wait()
		close(done)
	}()
	return done
}

func (h *host) sweep() {
	h.keeper.Close()
	for _, c := range h.outputs {
		finishReading(c.file)
	}
}

// release frees the host's files, and stops what still reads them.
func (h *host) release() {
	close(h.released)
	for _, c := range h.outputs {
		c.file.Close()
	}
}
