package ring

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/internal/elem"
)

func TestOldDataAreNeverTakenForARecord(t *testing.T) {
	const capacity = 8 * controlSize
	p, err := New(elem.Aligned(controlSize+2*capacity, controlSize), Both, func() {})
	require.NoError(t, err)
	pass := func(data []byte) {
		n, _ := p.Write([][]byte{data})
		require.Len(t, data, n)
		got := make([]byte, n+1)
		n, err = p.Read([][]byte{got}, false)
		require.NoError(t, err)
		require.Equal(t, data, got[:n])
	}

	// In the first lap every line of data starts with the head that it would have in the second.
	for p.written < capacity {
		data := make([]byte, 4*line-headSize)
		for at := line; at < len(data); at += line {
			binary.NativeEndian.PutUint64(data[at-headSize:], mark(p.written+capacity+uint64(at))|1)
		}
		pass(data)
	}
	for p.written < 2*capacity {
		pass([]byte("short"))
	}
}
