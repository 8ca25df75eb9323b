package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tutti-go/tutti/internal/launch/binding"
)

// A Job describes what to run. Only Program is required.
type Job struct {
	// Program is an executable, by path or on PATH, or else a Go package or file to build. It is
	// found from the current directory, not from Dir.
	Program string
	Args    []string
	Ranks   int      // 0 means one for each slot, or without hosts for each usable core
	Env     []string // "NAME=value" entries that add to or override the ranks' environment
	Dir     string   // where the ranks run; empty means the current directory

	// Without Hosts or Hostfile, the job runs on a scheduler's allocation, or else on this host.
	Hosts      string // as in "a,b:2"
	Hostfile   string
	PerHost    int // if not 0, the slots of every host
	RoundRobin bool
	BindTo     binding.Unit
	SSH        string // the remote shell and its arguments; empty means ssh
	CacheDir   string // under which remote hosts keep executables; empty lets each choose
	DryRun     bool   // only write each rank's host to Stdout

	// Stdin goes to rank 0; nil gives it nothing to read. If Stdin is a terminal or not a file, or
	// rank 0 is remote, one Read of it may still be pending when Run returns.
	Stdin io.Reader
	// Stdout and Stderr receive the ranks' output in whole lines; nil discards it.
	Stdout, Stderr io.Writer
	TagOutput      bool   // start each line with its rank
	OutputDir      string // if not empty, also keep one log for each rank there
	Trace          string // if not empty, the file for a timeline of the ranks' calls

	Timeout     time.Duration // from the start of the ranks; 0 means none
	OnFailure   Policy
	MaxRestarts int // of all ranks together, under Replace
}

// Run runs the job, and returns when its processes are gone and their output has been written.
// Meanwhile it catches the signals sent to this process and forwards them to the ranks. The end of
// ctx ends the job as SIGTERM would. A program that runs jobs on other hosts must call [ServeAgent].
//
// The error describes the first cause of a failure in one line. [Status] gives its exit status.
func Run(ctx context.Context, job Job) error {
	if job.Stdout == nil {
		job.Stdout = io.Discard
	}
	if job.Stderr == nil {
		job.Stderr = io.Discard
	}
	places, err := place(job)
	switch {
	case err != nil:
		return errorf(StatusUsage, "%w", err)
	case job.DryRun:
		return places.print(job.Stdout)
	case job.Program == "":
		return errorf(StatusUsage, "no program to run: name an executable or a Go package, as in commrun -n 4 .")
	}
	job.Ranks = len(places.seats)
	if err := job.resolveDir(places.hasLocal()); err != nil {
		return err
	}
	prog, err := findProgram(ctx, job.Program)
	switch missing := Status(err) == statusNotFound; {
	case missing && !places.hasLocal():
		prog = program{name: job.Program}
	case missing && len(places.sites) > 1:
		return fmt.Errorf("host %s: %w", places.sites[places.local()].Name, notInstalled(job.Program))
	case err != nil:
		return err
	}
	out, err := openOutput(job)
	if err != nil {
		return err
	}
	return out.close(run(ctx, job, places, prog, out))
}

// resolveDir makes Dir absolute, and checks it if ranks are to run on this host.
func (j *Job) resolveDir(here bool) error {
	if j.Dir == "" {
		return nil
	}
	dir, err := filepath.Abs(j.Dir)
	if err == nil && here {
		err = checkDir(dir)
	}
	if err != nil {
		return errorf(StatusUsage, "working directory %s: %w", j.Dir, withoutPath(err))
	}
	j.Dir, j.Env = dir, append([]string{"PWD=" + dir}, j.Env...)
	return nil
}

// checkDir checks that dir is a directory and may be entered.
func checkDir(dir string) error {
	_, err := os.Stat(dir + string(filepath.Separator) + ".")
	return withoutPath(err)
}

// getenv returns the value that a variable has for the ranks.
func (j *Job) getenv(name string) string { return lastValue(slices.Concat(os.Environ(), j.Env), name) }

func lastValue(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// withoutPath strips the operation and path from err, for messages that name the path themselves.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
