package testhost

import (
	"os"
	"os/exec"
	"slices"
	"testing"
)

// Sandbox returns a command that runs the one after it with mounts of its own, and in the namespaces
// that further flags of unshare ask for. First it runs a shell script there.
func Sandbox(t testing.TB, script string, flags ...string) []string {
	t.Helper()
	unshare := slices.Concat([]string{"unshare", "--mount", "--propagation=private"}, flags)
	if output, err := exec.Command(unshare[0], append(unshare[1:], "true")...).CombinedOutput(); err != nil {
		giveUp(t, "a sandbox needs Linux, root and util-linux: %v: %s", err, output)
	}
	return append(unshare, "sh", "-ec", script+"\nexec \"$@\"", "sh")
}

// giveUp skips a test that lacks what it needs, except where all must run.
func giveUp(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}
