// Package cache keeps executables on a remote host under the hash of their contents, so that each is
// sent there once. An entry is DIR/HASH/NAME, and appears there whole or not at all.
package cache

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// An entry is removed only if it is not among the last few used and has been idle for a while.
const (
	keepEntries = 16
	keepFor     = 24 * time.Hour
)

// A Key identifies an executable.
type Key struct {
	Name string // of its file, which ps shows
	Hash string
	Size int64
}

// KeyOf returns the key of a file.
func KeyOf(path string) (Key, error) {
	f, err := os.Open(path)
	if err != nil {
		return Key{}, err
	}
	defer f.Close()
	return copyAndHash(io.Discard, f, filepath.Base(path))
}

func copyAndHash(w io.Writer, r io.Reader, name string) (Key, error) {
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(w, hash), r)
	return Key{name, hex.EncodeToString(hash.Sum(nil)[:16]), size}, err
}

// A Dir is a cache: a directory that is private to its user.
type Dir string

// Lookup returns the path of an entry, and reports whether it is there. It counts as a use.
func (d Dir) Lookup(key Key) (path string, ok bool) {
	path = filepath.Join(string(d), key.Hash, key.Name)
	_ = os.Chtimes(filepath.Dir(path), time.Time{}, time.Now()) // at worst it is sent again
	info, err := os.Stat(path)
	return path, err == nil && info.Size() == key.Size
}

// Store makes an entry of r's contents. It writes them to scratch first, an empty directory in d
// which the caller removes.
func (d Dir) Store(key Key, r io.Reader, scratch string) (path string, err error) {
	f, err := os.OpenFile(filepath.Join(scratch, key.Name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return "", err
	}
	got, err := copyAndHash(f, r, key.Name)
	if err := cmp.Or(err, f.Close()); err != nil {
		return "", err
	}
	if got != key {
		return "", errors.New("it changed while it was sent")
	}
	path = filepath.Join(string(d), key.Hash, key.Name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, os.Rename(f.Name(), path)
}

// Prune removes old entries, as far as it can.
func (d Dir) Prune() {
	entries, _ := os.ReadDir(string(d))
	var infos []fs.FileInfo
	for _, e := range entries {
		if _, err := hex.DecodeString(e.Name()); err != nil {
			continue
		}
		if info, err := e.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range infos[min(keepEntries, len(infos)):] {
		if time.Since(info.ModTime()) > keepFor {
			os.RemoveAll(filepath.Join(string(d), info.Name()))
		}
	}
}
