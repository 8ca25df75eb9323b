package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/tutti-go/tutti/internal/launch/cache"
	"github.com/tutti-go/tutti/internal/launch/remoteshell"
)

// A depot provides the executables that remote hosts need. It may be used from any goroutines at once.
type depot struct {
	builder  *builder
	progress progress

	mu   sync.Mutex
	keys map[string]cache.Key // by path
}

// agentFor returns this program's executable for a platform.
func (d *depot) agentFor(ctx context.Context, p remoteshell.Platform) (path string, err error) {
	if p == native {
		return os.Executable()
	}
	self, err := ownSource()
	if err == nil {
		self, err = d.builder.build(ctx, self, target{Platform: p, static: true})
	}
	if err != nil {
		return "", fmt.Errorf("it is %v, and commrun cannot be built for that (%w); start the job from a host of that kind", p, err)
	}
	return self.path, nil
}

// ownSource returns what this program was built from: a published module, or else a directory.
func ownSource() (program, error) {
	info, ok := debug.ReadBuildInfo()
	if ok && info.Main.Sum != "" && info.Main.Replace == nil {
		return program{name: "commrun", source: info.Path + "@" + info.Main.Version}, nil
	}
	_, file, _, _ := runtime.Caller(0)
	if _, err := os.Stat(file); !ok || err != nil {
		return program{}, errors.New("its source is not here")
	}
	return program{name: "commrun", source: info.Path, dir: filepath.Dir(file)}, nil
}

func (d *depot) keyOf(path string) (key cache.Key, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	key, ok := d.keys[path]
	if !ok {
		if key, err = cache.KeyOf(path); err == nil {
			d.keys[path] = key
		}
	}
	return key, err
}

// open opens an executable for sending, which shows as progress.
func (d *depot) open(path string, key cache.Key) (io.ReadCloser, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	d.progress.expect(key.Size)
	return struct {
		io.Reader
		io.Closer
	}{io.TeeReader(f, &d.progress), f}, nil
}
