package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	trainImages = "train-images-idx3-ubyte"
	trainLabels = "train-labels-idx1-ubyte"
	testImages  = "t10k-images-idx3-ubyte"
	testLabels  = "t10k-labels-idx1-ubyte"
)

func idx(shape []uint32, data ...byte) []byte {
	file := []byte{0, 0, 8, byte(len(shape))}
	for _, length := range shape {
		file = binary.BigEndian.AppendUint32(file, length)
	}
	return append(file, data...)
}

func gzipped(t *testing.T, file []byte) []byte {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, err := w.Write(file)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return buf.Bytes()
}

// tinyDataset writes two training images and one test image, in a mix of plain and gzipped files.
func tinyDataset(t *testing.T) (dir string) {
	dir = t.TempDir()
	for name, file := range map[string][]byte{
		trainImages:         idx([]uint32{2, 1, 3}, 1, 2, 3, 4, 5, 6),
		trainLabels + ".gz": gzipped(t, idx([]uint32{2}, 9, 0)),
		testImages + ".gz":  gzipped(t, idx([]uint32{1, 1, 3}, 7, 8, 255)),
		testLabels:          idx([]uint32{1}, 4),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), file, 0o600))
	}
	return dir
}

func TestLoadsPlainAndGzippedIDX(t *testing.T) {
	data, err := load(tinyDataset(t))
	require.NoError(t, err)
	assert.Equal(t, dataset{
		train: []example{{[]byte{1, 2, 3}, 9}, {[]byte{4, 5, 6}, 0}},
		test:  []example{{[]byte{7, 8, 255}, 4}},
	}, data)
}

func TestBadIDXIsAOneLineError(t *testing.T) {
	for _, test := range []struct {
		name, file string
		content    []byte
		want       string
	}{
		{"empty file", trainImages, nil, trainImages + ": not a 3-dimensional IDX file"},
		{"labels for images", trainImages, idx([]uint32{1}, 0), "not a 3-dimensional IDX file"},
		{"cut header", trainImages, idx([]uint32{2, 1, 3})[:9], "truncated header"},
		{"cut data", trainImages, idx([]uint32{2, 1, 3}, 1, 2), "needs 6 bytes of data, found 2"},
		{"cut gzip", trainLabels + ".gz", gzipped(t, idx([]uint32{2}, 9, 0))[:15], ".gz: unexpected EOF"},
		{"huge shape", trainImages, idx([]uint32{1 << 31, 1 << 31, 4}), "found 0"},
		{"no images", trainImages, idx([]uint32{0, 1, 3}), "is empty"},
		{"too many labels", testLabels, idx([]uint32{2}, 1, 1), "1 images but 2 labels"},
		{"unknown label", testLabels, idx([]uint32{1}, 10), "image 0 has label 10"},
		{"other image size", testImages, idx([]uint32{1, 1, 2}, 0, 0), "3 pixels, but test images have 2"},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := tinyDataset(t)
			require.NoError(t, os.WriteFile(filepath.Join(dir, test.file), test.content, 0o600))
			_, err := load(dir)
			require.ErrorContains(t, err, test.want)
			assert.NotContains(t, err.Error(), "\n")
		})
	}
}

func TestMissingIDXIsNamed(t *testing.T) {
	_, err := load(t.TempDir())
	assert.ErrorContains(t, err, trainImages)
}

func TestDigitsHoldOutAFifth(t *testing.T) {
	data, err := load("")
	require.NoError(t, err)
	assert.Len(t, data.train, 1438)
	assert.Len(t, data.test, 359)
	assert.Len(t, data.test[0].pixels, 64)
}
