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
	r = politeReader(r, stop)
	if f, ok := r.(*os.File); ok && asTerminal(f) == nil {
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

// politeReader returns r, unless that is a terminal. Job control does not apply to the ranks, which are
// in another session: given the terminal itself, a job in the background would take what is typed for
// the shell.
func politeReader(r io.Reader, stop <-chan struct{}) io.Reader {
	if terminal := asTerminal(r); terminal != nil {
		return foregroundReader(terminal, stop)
	}
	return r
}

// asTerminal returns the terminal that a reader or writer is, or nil.
func asTerminal(v any) *os.File {
	if f, ok := v.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return f
	}
	return nil
}
