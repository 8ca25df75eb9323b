package launch

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tutti-go/tutti/bootstrap"
	"github.com/tutti-go/tutti/internal/cores"
	"github.com/tutti-go/tutti/internal/launch/keeper"
)

// A Job describes what to run. Only Program is required.
type Job struct {
	// Program is an executable, by path or on PATH, or else a Go package or file to build. It is
	// found from the current directory, not from Dir.
	Program string
	Args    []string
	Ranks   int      // 0 means one for each usable core
	Env     []string // "NAME=value" entries that add to or override this process's environment
	Dir     string   // where the ranks run; empty means the current directory

	// Stdin goes to rank 0; nil gives it nothing to read. If Stdin is a terminal, or not a file,
	// one Read of it may still be pending when Run returns.
	Stdin io.Reader
	// Stdout and Stderr receive the ranks' output in whole lines; nil discards it.
	Stdout, Stderr io.Writer
	TagOutput      bool   // start each line with its rank
	OutputDir      string // if not empty, also keep one log for each rank there

	Timeout time.Duration // from the start of the ranks; 0 means none
}

// Run runs the job, and returns when its processes are gone and their output has been written.
// Meanwhile it catches the signals sent to this process and forwards them to the ranks. The end of
// ctx ends the job as SIGTERM would.
//
// The error describes the first cause of a failure in one line. [Status] gives its exit status.
func Run(ctx context.Context, job Job) error {
	if err := job.normalize(); err != nil {
		return err
	}
	prog, err := findProgram(ctx, job.Program)
	if err != nil {
		return err
	}
	out, err := openOutput(job)
	if err != nil {
		return err
	}
	return out.close(run(ctx, job, prog, out))
}

func run(ctx context.Context, job Job, prog program, out *output) error {
	signals, release := catchSignals()
	defer release()
	k, err := keeper.Start()
	if err != nil {
		return err
	}
	defer k.Close()

	if prog.source != "" {
		if prog, err = build(ctx, k, prog, out.stderr.w, signals); err != nil {
			return err
		}
	}
	rendezvous, err := bootstrap.Serve(bootstrap.Config{Size: job.Ranks})
	if err != nil {
		return err
	}
	defer rendezvous.Close()

	exits := make(chan exit, job.Ranks)
	h := newHost(k, exits)
	defer h.release()
	inherited := os.Environ()
	for rank := range job.Ranks {
		r := rankSpec{
			rank: rank,
			path: prog.path,
			args: append([]string{prog.name}, job.Args...),
			env:  slices.Concat(inherited, job.Env, rendezvous.Env(rank)),
			dir:  job.Dir,
		}
		r.stdout, r.stderr = out.streams(rank)
		if rank == 0 {
			r.stdin = job.Stdin
		}
		h.start(r)
	}

	s := supervisor{
		ranks:      h,
		size:       job.Ranks,
		timeout:    job.Timeout,
		exited:     rendezvous.Exited,
		exits:      exits,
		signals:    signals,
		outputLost: out.lost,
	}
	return s.run(ctx)
}

// normalize checks the job and fills in its defaults.
func (j *Job) normalize() error {
	switch {
	case j.Program == "":
		return errorf(StatusUsage, "no program to run")
	case j.Ranks < 0:
		return errorf(StatusUsage, "cannot run %d ranks", j.Ranks)
	case j.Ranks == 0:
		j.Ranks = cores.Usable()
	}
	if j.Stdout == nil {
		j.Stdout = io.Discard
	}
	if j.Stderr == nil {
		j.Stderr = io.Discard
	}
	if j.Dir == "" {
		return nil
	}
	dir, err := filepath.Abs(j.Dir)
	if err == nil {
		// The trailing dot also checks that it is a directory and may be entered.
		_, err = os.Stat(dir + string(filepath.Separator) + ".")
	}
	if err != nil {
		return errorf(StatusUsage, "working directory %s: %w", j.Dir, withoutPath(err))
	}
	j.Dir, j.Env = dir, append([]string{"PWD=" + dir}, j.Env...)
	return nil
}

// withoutPath strips the operation and path from err, for messages that name the path themselves.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
