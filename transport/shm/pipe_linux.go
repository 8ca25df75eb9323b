//go:build !tutti_portable

package shm

import (
	"encoding/binary"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tutti-go/tutti/internal/segment"
	"github.com/tutti-go/tutti/transport/internal/ring"
	"github.com/tutti-go/tutti/transport/internal/stream"
)

// A pipe is a pair of rings shared with another process, and a view of that process's heap.
type pipe struct {
	*ring.Pipe
	peerHeap
	rings   []byte
	bell    int // the peer's eventfd
	conn    net.Conn
	watcher sync.WaitGroup
}

// upgrade swaps descriptors with the peer. The side that listened makes the rings.
func (p *port) upgrade(conn net.Conn, dialled bool) (stream.Pipe, error) {
	theirs, err := p.swapFiles(conn, dialled)
	if err != nil {
		return nil, err
	}
	pp := &pipe{bell: theirs[0], peerHeap: peerHeap{fd: theirs[1]}, conn: conn}
	defer unix.Close(theirs[2])
	if err := pp.mapRings(theirs[2], dialled); err != nil {
		closeFiles(theirs[:2]...)
		return nil, err
	}
	pp.watcher.Go(func() {
		_, _ = conn.Read(make([]byte, 1)) // nothing is sent, so this returns when either side closes
		pp.HangUp()
		p.local.Wake()
	})
	return pp, nil
}

// swapFiles returns the peer's eventfd, the peer's heap and the rings.
func (p *port) swapFiles(conn net.Conn, dialled bool) ([]int, error) {
	if dialled {
		if err := sendFiles(conn, p.local.WakeFD, p.heap); err != nil {
			return nil, err
		}
		return receiveFiles(conn, 3)
	}
	theirs, err := receiveFiles(conn, 2)
	if err != nil {
		return nil, err
	}
	rings, err := segment.NewFile("tutti-rings", ring.Size(int(p.peers.Load())))
	if err == nil {
		theirs = append(theirs, rings)
		err = sendFiles(conn, p.local.WakeFD, p.heap, rings)
	}
	if err != nil {
		closeFiles(theirs...)
		return nil, err
	}
	return theirs, nil
}

func (p *pipe) mapRings(fd int, dialled bool) (err error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return os.NewSyscallError("fstat", err)
	}
	if p.rings, err = segment.Map(fd, segment.Place{Size: stat.Size}); err != nil {
		return err
	}
	side := ring.First
	if dialled {
		side = ring.Second
	}
	one := binary.NativeEndian.AppendUint64(nil, 1)
	p.Pipe, err = ring.New(p.rings, side, func() {
		_, _ = unix.Write(p.bell, one) // fails only if the count is at its limit, and so is rung
	})
	if err != nil {
		_ = segment.Unmap(p.rings) // the first error is the one to report
	}
	return err
}

func (p *pipe) Close() {
	p.conn.Close()
	p.watcher.Wait()
	p.close()
	unix.Close(p.bell)
	_ = segment.Unmap(p.rings) // cannot fail for a whole mapping
}
