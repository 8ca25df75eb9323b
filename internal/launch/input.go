package launch

import (
	"io"
	"os"

	"golang.org/x/term"
)

// openInput returns a file from which a rank reads the bytes of r, and a function to call once the
// rank holds it. A nil r is empty. Closing stop ends any wait for a terminal.
func openInput(r io.Reader, stop <-chan struct{}) (file *os.File, release func(), err error) {
	if r == nil {
		null, err := os.Open(os.DevNull)
		return null, func() { null.Close() }, err
	}
	if terminal := asTerminal(r); terminal != nil {
		// Job control does not apply to the ranks, which are in another session: given the terminal
		// itself, a job in the background would take what is typed for the shell.
		r = foregroundReader(terminal, stop)
	} else if f, ok := r.(*os.File); ok {
		return f, func() {}, nil
	}

	pipe, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	go func() {
		defer w.Close()
		_, _ = io.Copy(w, r) // a rank need not read all of its input
	}()
	return pipe, func() { pipe.Close() }, nil
}

// asTerminal returns the terminal that a reader or writer is, or nil.
func asTerminal(v any) *os.File {
	if f, ok := v.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return f
	}
	return nil
}
