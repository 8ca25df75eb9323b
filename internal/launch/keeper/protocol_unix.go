//go:build unix

package keeper

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A request goes to the keeper. It has one field set.
type request struct {
	Spawn  *spawn         // comes with the process's three standard files
	Signal syscall.Signal // to send to every running process
	Remove string         // a directory to remove at the end
}

type spawn struct {
	ID        int
	Path, Dir string
	Args, Env []string
	CPUs      []int
}

// A report comes from the keeper: first that a process has started, then that it has ended.
type report struct {
	ID     int
	PID    int // set if it has just started
	Status syscall.WaitStatus
	Errno  syscall.Errno // set if it could not start
}

// standardFiles is how many files come with a request to spawn.
const standardFiles = 3

// A link is one end of the socket between a program and its keeper. It carries gob values, because
// arguments need not be UTF-8, and open files. One goroutine may send while another receives.
type link struct {
	conn *net.UnixConn

	enc *gob.Encoder
	out bytes.Buffer

	dec   *gob.Decoder
	files []*os.File // received and not yet taken
}

// newLink makes a link of socket, which it closes.
func newLink(socket *os.File) (*link, error) {
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	l := &link{conn: conn.(*net.UnixConn)}
	l.enc, l.dec = gob.NewEncoder(&l.out), gob.NewDecoder(l)
	return l, nil
}

func (l *link) send(v any, files ...*os.File) error {
	l.out.Reset()
	if err := l.enc.Encode(v); err != nil {
		return err
	}
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, f := range files {
			fds[i] = int(f.Fd())
		}
		rights = unix.UnixRights(fds...)
	}
	n, _, err := l.conn.WriteMsgUnix(l.out.Bytes(), rights, nil)
	if err == nil && n < l.out.Len() {
		_, err = l.conn.Write(l.out.Bytes()[n:])
	}
	return err
}

func (l *link) receive(v any) error { return l.dec.Decode(v) }

// takeFiles returns the files that came with the request to spawn that was received last.
func (l *link) takeFiles() ([]*os.File, error) {
	if len(l.files) < standardFiles {
		return nil, errors.New("a request to spawn came without its files")
	}
	files := l.files[:standardFiles]
	l.files = l.files[standardFiles:]
	return files, nil
}

// Read feeds the decoder, and sets aside the files that arrive with the bytes.
func (l *link) Read(p []byte) (int, error) {
	control := make([]byte, unix.CmsgSpace(4*standardFiles))
	n, controlLen, _, _, err := l.conn.ReadMsgUnix(p, control)
	if err != nil {
		return 0, err
	}
	if n == 0 {
		return 0, io.EOF
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlLen])
	if err != nil {
		return 0, err
	}
	for _, m := range messages {
		fds, err := unix.ParseUnixRights(&m)
		if err != nil {
			return 0, err
		}
		for _, fd := range fds {
			l.files = append(l.files, os.NewFile(uintptr(fd), "standard file"))
		}
	}
	return n, nil
}
