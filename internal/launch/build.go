package launch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/tutti-go/tutti/internal/launch/keeper"
	"github.com/tutti-go/tutti/internal/launch/remoteshell"
)

// A target is what a program is built for.
type target struct {
	remoteshell.Platform
	static bool // without the C library
}

// native is the platform of this process.
var native = remoteshell.Platform{OS: runtime.GOOS, Arch: runtime.GOARCH}

func (t target) env() (env []string) {
	if t.Platform != native {
		env = append(env, "GOOS="+t.OS, "GOARCH="+t.Arch)
	}
	if t.static {
		env = append(env, "CGO_ENABLED=0")
	}
	return env
}

// A builder compiles programs into directories that last as long as its keeper. It may be used from
// any goroutines at once.
type builder struct {
	diagnostics io.Writer // for the go command's messages

	mu     sync.Mutex
	keeper *keeper.Keeper
	built  map[buildOrder]buildResult
}

type buildOrder struct {
	program
	target
}

type buildResult struct {
	program program
	err     error
}

// build returns p as an executable: itself if it is one, or else built once for each target.
func (b *builder) build(ctx context.Context, p program, t target) (program, error) {
	if p.source == "" {
		return p, nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	result, ok := b.built[buildOrder{p, t}]
	if !ok {
		result.program, result.err = b.compile(ctx, p, t)
		b.built[buildOrder{p, t}] = result
	}
	return result.program, result.err
}

func (b *builder) compile(ctx context.Context, p program, t target) (program, error) {
	goTool, err := exec.LookPath("go")
	if err != nil {
		return program{}, errorf(statusNotFound, "building %s needs the go command, which is not on PATH", p.name)
	}
	// GOTMPDIR is where those whose temporary directory forbids execution have go run put programs.
	scratch, err := b.keeper.TempDir(cmp.Or(os.Getenv("GOTMPDIR"), os.TempDir()))
	if err != nil {
		return program{}, fmt.Errorf("building %s: %w", p.name, err)
	}
	bin := filepath.Join(scratch, "bin")
	if err := os.Mkdir(bin, 0o700); err != nil {
		return program{}, fmt.Errorf("building %s: %w", p.name, err)
	}

	err = runTool(ctx, b.keeper, keeper.Command{
		Path: goTool,
		Args: buildCommand(p.source, bin+string(filepath.Separator)),
		// A build that is killed cannot remove its own temporary files.
		Env: slices.Concat(os.Environ(), t.env(), []string{"GOTMPDIR=" + scratch, "TMPDIR=" + scratch}),
		Dir: p.dir,
	}, b.diagnostics)
	if err != nil {
		return program{}, fmt.Errorf("building %s: %w", p.name, err)
	}
	built, err := os.ReadDir(bin)
	if err != nil || len(built) != 1 {
		return program{}, fmt.Errorf("building %s did not yield one executable", p.name)
	}
	return program{name: built[0].Name(), path: filepath.Join(bin, built[0].Name())}, nil
}

// buildCommand returns the go command line that leaves source's executable in dir.
//
// Go's build cache keeps executables for go run but not for go build, which links every time. So
// where there is a cp, go run is told to "execute" the program with that.
func buildCommand(source, dir string) []string {
	if _, err := exec.LookPath("cp"); err == nil && runtime.GOOS != "windows" {
		return []string{"go", "run", "-exec", "cp", source, dir}
	}
	return []string{"go", "build", "-o", dir, source}
}

// runTool runs cmd to its end with both of its output streams copied to w. If it is interrupted,
// it closes the keeper.
func runTool(ctx context.Context, k *keeper.Keeper, cmd keeper.Command, w io.Writer) error {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	ours, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ours.Close()

	exited := make(chan keeper.Exit, 1)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = null, theirs, theirs
	err = k.Spawn(cmd, func(e keeper.Exit) { exited <- e })
	theirs.Close()
	if err != nil {
		return err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		copyOutput(w, ours)
	}()
	defer func() {
		finishReading(ours)
		<-copied
	}()

	select {
	case e := <-exited:
		if end := (exit{Exit: e}); end.failed() {
			return fmt.Errorf("%s %s", cmd.Args[0], end.how())
		}
		return nil
	case <-ctx.Done():
		k.Close()
		return context.Cause(ctx)
	}
}
