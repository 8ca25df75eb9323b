package launch

import (
	"errors"
	"fmt"
	"syscall"
)

// Exit statuses that are the launcher's own, as shells and timeout(1) use them.
const (
	StatusUsage         = 2
	statusFailure       = 1
	statusTimeout       = 124
	statusNotExecutable = 126
	statusNotFound      = 127
	statusSignal        = 128 // plus the signal's number
)

// ErrOutputClosed is returned by [Run] when the job was ended because nobody reads its output any
// more, as in a pipe to head. By custom that gets SIGPIPE's status and no message.
var ErrOutputClosed = errorf(statusSignal+int(syscall.SIGPIPE), "output closed")

// Status returns the exit status that stands for err: 0 for nil, that of the first cause for an
// error from [Run], and 1 for any other.
func Status(err error) int {
	if err == nil {
		return 0
	}
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.status
	}
	return statusFailure
}

type statusError struct {
	status int
	err    error
}

func (e *statusError) Error() string { return e.err.Error() }
func (e *statusError) Unwrap() error { return e.err }

func errorf(status int, format string, args ...any) error {
	return &statusError{status, fmt.Errorf(format, args...)}
}

// interrupted is the error of a job that was ended by a signal to the launcher.
func interrupted(sig syscall.Signal) error {
	return errorf(statusSignal+int(sig), "job ended by %s", signalName(sig))
}
