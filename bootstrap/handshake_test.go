package bootstrap

import (
	"bytes"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type tapped struct {
	io.Reader
	io.Writer
}

// shake runs a handshake, and returns what the dialer sent and each side's outcome.
func shake(dialer, listener identity, to int) (sent []byte, dialErr, listenErr error) {
	near, far := net.Pipe()
	var tap bytes.Buffer
	done := make(chan error)
	go func() {
		defer far.Close()
		_, err := listener.admit(far)
		done <- err
	}()
	dialErr = dialer.greet(tapped{near, io.MultiWriter(near, &tap)}, to)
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

	_, err := listener.admit(tapped{bytes.NewReader(sent), io.Discard})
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
	script.Write([]byte{version, 0})
	script.Write(make([]byte, 16)) // the nonce
	script.Write([]byte{1})        // accepted
	script.Write(make([]byte, 32))
	assert.ErrorContains(t, identity{secret: "s"}.greet(tapped{&script, io.Discard}, 0), "another job")
}
