package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/tutti-go/tutti/internal/launch/keeper"
)

// errLost ends the ranks of a host to which the connection has broken.
var errLost = errors.New("was lost with its host")

// An exit says how a rank's process ended.
type exit struct {
	rank int
	host string
	keeper.Exit
}

func (e exit) failed() bool { return e.status() != 0 }

// status returns the exit status that a shell would report.
func (e exit) status() int {
	switch {
	case errors.Is(e.Err, fs.ErrNotExist):
		return statusNotFound
	case errors.Is(e.Err, fs.ErrPermission), errors.Is(e.Err, syscall.ENOEXEC):
		return statusNotExecutable
	case e.Err != nil:
		return Status(e.Err)
	case e.Signal != 0:
		return statusSignal + int(e.Signal)
	default:
		return e.Code
	}
}

// how completes a sentence whose subject is the process.
func (e exit) how() string {
	switch {
	case errors.Is(e.Err, errLost):
		return e.Err.Error()
	case e.Err != nil:
		return fmt.Sprintf("could not run: %v", e.Err)
	case e.Signal != 0:
		return "was killed by " + signalName(e.Signal)
	default:
		return fmt.Sprintf("exited with status %d", e.Code)
	}
}

func (e exit) String() string { return fmt.Sprintf("rank %d on %s %s", e.rank, e.host, e.how()) }
