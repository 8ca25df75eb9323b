//go:build unix

package launch

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFinishedStreamIsEmptiedThoughItsWriterStaysOpen(t *testing.T) {
	for _, size := range []func() window{nil, windowOf(os.Stdout)} { // a pipe, then a pseudo-terminal if there are any
		ours, theirs, err := openChannel(size)
		require.NoError(t, err)
		_, err = theirs.WriteString("last\nwords")
		require.NoError(t, err)

		finishReading(ours.file)
		var got strings.Builder
		copyOutput(&got, ours.file)
		assert.Equal(t, "last\nwords", got.String())
		ours.file.Close()
		theirs.Close()
	}
}
