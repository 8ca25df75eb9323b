package testjob

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/bootstrap"
	"github.com/tutti-go/tutti/comm"
)

// envTest names, in the process of a rank, the test whose job it belongs to.
const envTest = "TESTJOB_TEST"

// ranMark is printed by a rank that has reached its function, since a test that is not found passes.
const ranMark = "testjob: rank ran"

// IsRank reports whether this process is a rank that a test has started.
func IsRank() bool { return os.Getenv(envTest) != "" }

// A Job is ranks that are running as processes. Whatever is left of it ends with the test.
type Job struct {
	t     *testing.T
	ranks []*process
}

type process struct {
	cmd    *exec.Cmd
	output bytes.Buffer
	ended  chan struct{}
	err    error
}

// Start starts fn as the processes of a job. In those processes it does not return.
func (l Layout) Start(t *testing.T, ranks int, fn Rank, opts ...comm.Option) *Job {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	if IsRank() {
		require.Equal(t, os.Getenv(envTest), t.Name(), "a test that starts a job must not have another inside it")
		beRank(ctx, t, fn, l.options(opts))
	}

	server, err := bootstrap.Serve(ranks)
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	job := &Job{t: t}
	for rank := range ranks {
		p := &process{cmd: exec.CommandContext(ctx, os.Args[0], "-test.run="+exactly(t.Name())), ended: make(chan struct{})}
		p.cmd.Env = append(append(os.Environ(), server.Env(rank)...), envTest+"="+t.Name(), "GORACE=atexit_sleep_ms=0")
		p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
		require.NoError(t, p.cmd.Start())
		go func() {
			defer close(p.ended)
			p.err = p.cmd.Wait()
			server.Exited(rank, "ended")
		}()
		t.Cleanup(func() { <-p.ended })
		job.ranks = append(job.ranks, p)
	}
	return job
}

func beRank(ctx context.Context, t *testing.T, fn Rank, opts []comm.Option) {
	c, err := comm.Init(ctx, opts...)
	require.NoError(t, err)
	defer c.Close()
	os.Stdout.WriteString(ranMark + "\n")
	fn(ctx, c)
	require.NoError(t, c.Close())
	t.SkipNow() // leaves the rest of the test to the parent; a failure still counts
}

// exactly returns the pattern that selects one test.
func exactly(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = "^" + regexp.QuoteMeta(part) + "$"
	}
	return strings.Join(parts, "/")
}

// Wait waits for a rank to end, and returns its output and how it did.
func (j *Job) Wait(rank int) (output string, err error) {
	p := j.ranks[rank]
	<-p.ended
	return p.output.String(), p.err
}

// Expect waits for a rank, fails the test unless it succeeded, and returns its output.
func (j *Job) Expect(rank int) string {
	j.t.Helper()
	output, err := j.Wait(rank)
	if assert.NoError(j.t, err, "rank %d:\n%s", rank, output) {
		assert.Contains(j.t, output, ranMark, "rank %d", rank)
	}
	return output
}
