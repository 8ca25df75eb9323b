package launch

import (
	"errors"
	"io"
	"os"
	"time"
)

// copyOutput copies from r, a pipe or pseudo-terminal, until it ends. It reads on if w fails, so
// that the writing process never blocks.
func copyOutput(w io.Writer, r *os.File) {
	buf := make([]byte, 32<<10)
	read := (*os.File).Read
	for {
		n, err := read(r, buf)
		switch {
		case n > 0:
			_, _ = w.Write(buf[:n])
		case errors.Is(err, os.ErrDeadlineExceeded):
			read = readBuffered
		default:
			return
		}
	}
}

// finishReading tells the copyOutput of r to stop once r is empty. The end of the file may never
// come, since a process outside the job, such as an ssh master, can hold the other end.
func finishReading(r *os.File) { _ = r.SetReadDeadline(time.Now()) }
