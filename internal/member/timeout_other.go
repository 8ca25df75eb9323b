//go:build !linux

package member

import (
	"net"
	"time"
)

func setUserTimeout(*net.TCPConn, time.Duration) {}
