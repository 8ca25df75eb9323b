package value

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func FuzzDecode(f *testing.F) {
	type record struct {
		Name  string
		Sizes []int
	}
	for _, v := range []*record{nil, {}, {"a", []int{1, 2}}} {
		b, err := Encode(v)
		require.NoError(f, err)
		f.Add(b)
		f.Add(b[:len(b)-1])
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if v, err := Decode[*record](b); err != nil {
			assert.Nil(t, v)
			assert.ErrorContains(t, err, "cannot decode a value of type *value.record")
		}
	})
}
