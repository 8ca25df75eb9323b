package ring

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-go/tutti/internal/elem"
)

func FuzzRecords(f *testing.F) {
	const capacity, outside = controlSize, 0xee
	for _, length := range []uint64{0, 1, line - headSize, capacity - headSize, capacity, math.MaxUint64} {
		f.Add(append(binary.NativeEndian.AppendUint64(nil, mark(0)^length), "payload"...))
	}
	f.Fuzz(func(t *testing.T, records []byte) {
		p, err := New(elem.Aligned(controlSize+2*capacity, controlSize), First, func() {})
		require.NoError(t, err)
		copy(p.in, records)
		copy(p.out, bytes.Repeat([]byte{outside}, capacity))
		got := make([]byte, 3*capacity)
		n, _ := p.Read([][]byte{got[:1], got[1:]}, false)
		if !bytes.Contains(records, []byte{outside}) {
			assert.NotContains(t, got[:n], byte(outside), "it has read beyond its ring")
		}
	})
}
