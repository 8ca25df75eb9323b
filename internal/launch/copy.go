package launch

import (
	"errors"
	"io"
	"os"
	"time"
)

// quietTime is how long a finished stream must stay silent to count as ended.
const quietTime = 100 * time.Millisecond

// copyOutput copies from r, a pipe or pseudo-terminal, until it ends. It reads on if w fails, so
// that the writing process never blocks.
func copyOutput(w io.Writer, r *os.File) {
	buf := make([]byte, 32<<10)
	for finishing := false; ; {
		if finishing {
			_ = r.SetReadDeadline(time.Now().Add(quietTime))
		}
		n, err := r.Read(buf)
		if n > 0 {
			_, _ = w.Write(buf[:n])
		}
		if !finishing && errors.Is(err, os.ErrDeadlineExceeded) {
			finishing = true
		} else if err != nil {
			return
		}
	}
}

// finishReading tells the copyOutput of r to stop once r is empty. The end of the file may never
// come, since a process outside the job, such as an ssh master, can hold the other end.
func finishReading(r *os.File) { _ = r.SetReadDeadline(time.Now()) }
