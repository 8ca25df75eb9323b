//go:build !linux

package inspect

import (
	"errors"
	"net"
)

// Other systems have no socket that leaves no file behind.
var errNeedsLinux = errors.New("finding running jobs needs Linux; --timeout prints the same table here")

func listen() (net.Listener, error) { return nil, errNeedsLinux }

func sameUser(net.Conn) bool { return false }

// Jobs returns the jobs that this user has started on this host.
func Jobs() ([]Job, error) { return nil, errNeedsLinux }
