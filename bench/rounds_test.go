package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func scripted(script string) contender {
	return contender{command: func(*workspace, job) command { return command{args: []string{"sh", "-c", script}} }}
}

func TestHangIsReported(t *testing.T) {
	r := runner{timeout: 50 * time.Millisecond}
	_, err := r.measure(t.Context(), benchCase{}, scripted("exec sleep 60"))
	assert.EqualError(t, err, "sh: timed out after 50ms")
}

func TestFailureIsReportedWithItsMessage(t *testing.T) {
	r := runner{timeout: time.Minute}
	_, err := r.measure(t.Context(), benchCase{}, scripted("echo no memory >&2; exit 3"))
	assert.EqualError(t, err, "sh: exit status 3\n    no memory")
}
