package rendezvous

import (
	"bytes"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tapped is a connection that only reads and writes.
type tapped struct {
	net.Conn
	r io.Reader
	w io.Writer
}

func (t tapped) Read(b []byte) (int, error)  { return t.r.Read(b) }
func (t tapped) Write(b []byte) (int, error) { return t.w.Write(b) }

// shake runs a handshake, and returns what the dialer sent and each side's outcome.
func shake(dialer, listener identity, to int) (sent []byte, dialErr, listenErr error) {
	near, far := net.Pipe()
	var tap bytes.Buffer
	done := make(chan error)
	go func() {
		defer far.Close()
		_, _, err := listener.admit(far, func() {})
		done <- err
	}()
	_, dialErr = dialer.greet(tapped{r: near, w: io.MultiWriter(near, &tap)}, to)
	near.Close()
	return tap.Bytes(), dialErr, <-done
}

func TestBothSidesMustMatch(t *testing.T) {
	listener := identity{secret: "the secret", job: jobID{1}, rank: 3}
	dialer := identity{secret: "the secret", job: jobID{1}, rank: 5}
	sent, dialErr, listenErr := shake(dialer, listener, 3)
	require.NoError(t, dialErr)
	require.NoError(t, listenErr)
	assert.NotContains(t, string(sent), "the secret")

	_, _, err := listener.admit(tapped{r: bytes.NewReader(sent), w: io.Discard}, func() {})
	assert.Error(t, err, "a recorded handshake is worthless")

	for name, other := range map[string]identity{
		"secret": {secret: "another", job: jobID{1}, rank: 3},
		"job":    {secret: "the secret", job: jobID{2}, rank: 3},
		"rank":   {secret: "the secret", job: jobID{1}, rank: 4},
	} {
		_, dialErr, listenErr := shake(dialer, other, 3)
		assert.Error(t, dialErr, name)
		assert.Error(t, listenErr, name)
	}
}

func TestAListenerMustProveItselfToo(t *testing.T) {
	var script bytes.Buffer
	script.Write(magic[:])
	script.Write([]byte{rankVersion, 0})
	script.Write(make([]byte, 16)) // the nonce
	script.Write([]byte{1, 0})     // accepted
	script.Write(make([]byte, 32))
	_, err := identity{secret: "s"}.greet(tapped{r: &script, w: io.Discard}, 0)
	assert.ErrorContains(t, err, "another job")
}
