package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func scripted(scripts ...string) contender {
	return contender{commands: func(*workspace, job) (commands []command) {
		for _, script := range scripts {
			commands = append(commands, command{args: []string{"sh", "-c", script}})
		}
		return commands
	}}
}

func TestContendersAlternateAtEachSize(t *testing.T) {
	var order []string
	recorded := func(name string) contender {
		return contender{name: name, commands: func(_ *workspace, j job) []command {
			order = append(order, fmt.Sprint(name, j.size))
			return []command{{args: []string{"echo", fmt.Sprintf(`{"results":[{"size":%d,"out_of_place":{"time_us":1}}]}`, j.size)}}}
		}}
	}
	r := runner{sizes: []int{8, 16}, rounds: 2, timeout: time.Minute}
	tab := r.takeTurns(t.Context(), job{}, []contender{recorded("a"), recorded("b")})
	assert.False(t, anyFailed(tab.columns))
	assert.Equal(t, []string{"a8", "b8", "a16", "b16", "b8", "a8", "b16", "a16"}, order)
}

func TestRankThatFailsEndsTheOthersAndIsBlamed(t *testing.T) {
	r := runner{timeout: time.Minute}
	_, err := r.measure(t.Context(), job{}, scripted("exec sleep 600", "exit 3"))
	assert.EqualError(t, err, "sh: exit status 3")
}

func TestJobThatAvoidsTCPFailsItsCase(t *testing.T) {
	r := runner{timeout: time.Minute}
	j := job{benchCase: benchCase{tcp: true}, size: 1 << 30}
	_, err := r.measure(t.Context(), j, scripted(`echo '{"results":[{"size":1073741824,"iterations":1000,"out_of_place":{"time_us":1}}]}'`))
	assert.ErrorContains(t, err, "did not use TCP")
}

func TestHangIsReported(t *testing.T) {
	r := runner{timeout: 50 * time.Millisecond}
	_, err := r.measure(t.Context(), job{}, scripted("exec sleep 60"))
	assert.EqualError(t, err, "sh: timed out after 50ms")
}

func TestFailureIsReportedWithItsMessage(t *testing.T) {
	r := runner{timeout: time.Minute}
	_, err := r.measure(t.Context(), job{}, scripted("echo no memory >&2; exit 3"))
	assert.EqualError(t, err, "sh: exit status 3\n    no memory")
}
