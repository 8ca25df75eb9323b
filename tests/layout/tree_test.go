package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/tutti-go/tutti/"

// An edge is one import by one of the module's packages, which are named by their directories.
type edge struct {
	file     string
	from, to string
	foreign  bool // to is the import path of a package outside the module
}

// readTree returns the module's packages and their imports, without those of tests. Unlike go list,
// it sees the files of every system and build tag.
func readTree(t *testing.T) (packages []string, edges []edge) {
	tree := os.DirFS("../..")
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && outsideModule(tree, name):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		packages = append(packages, path.Dir(name))
		for _, imported := range importsOf(t, tree, name) {
			to, own := strings.CutPrefix(imported, module)
			edges = append(edges, edge{file: name, from: path.Dir(name), to: to, foreign: !own})
		}
		return nil
	}))
	require.Contains(t, packages, "comm", "this is not the module's tree")
	slices.Sort(packages)
	return slices.Compact(packages), edges
}

func outsideModule(tree fs.FS, dir string) bool {
	_, err := fs.Stat(tree, path.Join(dir, "go.mod"))
	base := path.Base(dir)
	return dir != "." && (err == nil || base == "testdata" || base[0] == '.' || base[0] == '_')
}

func importsOf(t *testing.T, tree fs.FS, name string) []string {
	source, err := fs.ReadFile(tree, name)
	require.NoError(t, err)
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
	require.NoError(t, err)
	paths := make([]string, len(file.Imports))
	for i, spec := range file.Imports {
		paths[i], err = strconv.Unquote(spec.Path.Value)
		require.NoError(t, err)
	}
	return paths
}

// matches reports whether any pattern covers a package. "a" covers a and its internal packages,
// and "a/..." everything in and under a.
func matches(pkg string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		dir, all := strings.CutSuffix(pattern, "/...")
		if all {
			return strings.HasPrefix(pkg+"/", dir+"/")
		}
		return pkg == dir || strings.HasPrefix(pkg+"/", dir+"/internal/")
	})
}
