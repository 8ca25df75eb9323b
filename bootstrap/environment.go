package bootstrap

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// maxRanks bounds the size of a job.
const maxRanks = 1 << 20

const (
	envRank     = "TUTTI_RANK"
	envSize     = "TUTTI_SIZE"
	envAddr     = "TUTTI_ADDR"
	envToken    = "TUTTI_TOKEN"
	envLauncher = "TUTTI_LAUNCHER" // set when a launcher runs the server in place of rank 0

	replacement = "replacement" // its value for a process that joins a job under way
)

// A placement is what the environment says about this process's job.
type placement struct {
	rank, size int
	address    string // of the rendezvous
	secret     string
	launcher   string // the value of its variable
}

// detect reads this process's placement from its environment.
func detect() (placement, error) {
	rank, size := os.Getenv(envRank), os.Getenv(envSize)
	if rank == "" && size == "" {
		return placement{size: 1}, nil
	}
	var p placement
	var err error
	if p.size, err = number(envSize, size, 1, maxRanks); err != nil {
		return p, err
	}
	if p.rank, err = number(envRank, rank, 0, p.size-1); err != nil {
		return p, err
	}
	if p.launcher = os.Getenv(envLauncher); p.size == 1 && p.launcher == "" {
		return p, nil
	}
	p.address = os.Getenv(envAddr)
	host, port, err := net.SplitHostPort(p.address)
	if n, _ := strconv.Atoi(port); err != nil || host == "" || n < 1 || n > 65535 {
		return p, fmt.Errorf("%s=%q: want the HOST:PORT at which rank 0 listens", envAddr, p.address)
	}
	if p.secret = os.Getenv(envToken); p.secret == "" {
		if p.secret, err = userSecret(); err != nil {
			return p, fmt.Errorf("the job needs a secret: set %s (%w)", envToken, err)
		}
	}
	return p, nil
}

func number(name, value string, least, most int) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s=%q: want a number from %d to %d", name, value, least, most)
	}
	return n, nil
}

// userSecret returns the secret kept in the user's configuration directory, making it on first use.
func userSecret() (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", err
	}
	name := filepath.Join(dir, "tutti", "token")
	text, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createOnce(name, rand.Text()+"\n"); err == nil {
			text, err = os.ReadFile(name)
		}
	}
	secret := strings.TrimSpace(string(text))
	if err == nil && secret == "" {
		err = fmt.Errorf("%s is empty", name)
	}
	return secret, err
}

// createOnce makes a private file unless it exists. Ranks race to do so; linking a finished file
// into place lets one of them win and shows none of them a part of it.
func createOnce(name, text string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(name), ".token")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.WriteString(text)
	if err := cmp.Or(err, f.Close()); err != nil {
		return err
	}
	if err := os.Link(f.Name(), name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
