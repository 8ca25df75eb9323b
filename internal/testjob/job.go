package testjob

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/internal/testhost"
)

// A Job is ranks that are processes, as the test sees them. Whatever is left of it ends with the test.
type Job struct {
	t         *testing.T
	ctx       context.Context // kills the processes when it ends
	args, env []string        // of every rank
	ranks     []*process
}

type process struct {
	// Set by the site.
	host   *testhost.Host // nil for this machine
	env    []string
	onExit func()

	cmd    *exec.Cmd
	output transcript
	ended  chan struct{}
	err    error // valid once ended
}

// Launch starts one rank of a job from [Layout.Prepare]. Variables in env, as NAME=value, override its own.
func (j *Job) Launch(rank int, env ...string) {
	j.t.Helper()
	p := j.ranks[rank]
	command := exec.CommandContext
	if p.host != nil {
		command = p.host.Command
	}
	p.cmd = command(j.ctx, os.Args[0], j.args...)
	p.cmd.Env = slices.Concat(j.env, p.env, env)
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	require.NoError(j.t, p.cmd.Start())
	go func() {
		defer close(p.ended)
		p.err = p.cmd.Wait()
		p.onExit()
	}()
	j.t.Cleanup(func() { <-p.ended })
}

// LaunchAll starts the ranks that have not been started.
func (j *Job) LaunchAll() {
	j.t.Helper()
	for rank, p := range j.ranks {
		if p.cmd == nil {
			j.Launch(rank)
		}
	}
}

// Host returns the host of a rank, or nil unless the layout came from [OnHosts].
func (j *Job) Host(rank int) *testhost.Host { return j.ranks[rank].host }

// Pid returns the identifier of a rank's process.
func (j *Job) Pid(rank int) int { return j.ranks[rank].cmd.Process.Pid }

// Signal sends a signal to a rank, and fails the test if the rank has ended.
func (j *Job) Signal(rank int, sig os.Signal) {
	j.t.Helper()
	p := j.ranks[rank]
	require.NoError(j.t, p.cmd.Process.Signal(sig), "rank %d:\n%s", rank, &p.output)
}

// Await waits until a rank has printed the given line, and fails the test if it ends without.
func (j *Job) Await(rank int, line string) {
	j.t.Helper()
	p := j.ranks[rank]
	for more := p.output.next(); !p.output.hasLine(line); more = p.output.next() {
		select {
		case <-more:
		case <-p.ended:
			require.True(j.t, p.output.hasLine(line), "rank %d ended without printing %q:\n%s", rank, line, &p.output)
		}
	}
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

// ExpectAll calls [Job.Expect] for every rank but those given.
func (j *Job) ExpectAll(except ...int) {
	j.t.Helper()
	for rank := range j.ranks {
		if !slices.Contains(except, rank) {
			j.Expect(rank)
		}
	}
}
