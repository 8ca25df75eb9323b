package cache

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func keyOf(text string) Key {
	key, _ := copyAndHash(io.Discard, strings.NewReader(text), "program")
	return key
}

func TestOtherContentsAreNotStored(t *testing.T) {
	d := Dir(t.TempDir())
	_, err := d.Store(keyOf("whole"), strings.NewReader("wh0le"), t.TempDir())
	require.Error(t, err)
	_, ok := d.Lookup(keyOf("whole"))
	assert.False(t, ok)
}

func TestPruningSparesWhatWasUsedLast(t *testing.T) {
	d := Dir(t.TempDir())
	const entries = keepEntries + 2
	for i := range entries {
		text := fmt.Sprint(i)
		path, err := d.Store(keyOf(text), strings.NewReader(text), t.TempDir())
		require.NoError(t, err)
		require.NoError(t, os.Chtimes(filepath.Dir(path), time.Time{}, time.Now().Add(-keepFor*time.Duration(2+entries-i))))
	}
	d.Lookup(keyOf("0"))
	d.Prune()
	for i := range entries {
		_, ok := d.Lookup(keyOf(fmt.Sprint(i)))
		assert.Equal(t, i != 1 && i != 2, ok, "entry %d", i)
	}
}
