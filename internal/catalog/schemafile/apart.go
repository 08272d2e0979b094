package schemafile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/schema"
)

// Nearest returns the loader with its import paths in the order of their nearness
// to a file, so that each of two versions finds its own imports first.
func (l Loader) Nearest(path string) Loader {
	folders := func(path string) []string {
		absolute, _ := filepath.Abs(path) // without a working folder, no file can be read either
		return strings.Split(absolute, string(filepath.Separator))
	}
	own := folders(filepath.Dir(path))
	shared := func(importPath string) (n int) {
		for other := folders(importPath); n < min(len(own), len(other)) && own[n] == other[n]; {
			n++
		}
		return n
	}
	l.ImportPaths = slices.SortedStableFunc(slices.Values(l.ImportPaths), func(a, b string) int { return shared(b) - shared(a) })
	return l
}

// Apart fails if two schemas from the disk were given one file for an import,
// while another of its name is in an import path, or lies to one schema as that
// file does to the other. A change in the import would then go unseen.
func (l Loader) Apart(a, b schema.Source) error {
	for _, imported := range a.Imports {
		isShared := slices.ContainsFunc(b.Imports, func(other schema.Source) bool {
			return other.Name == imported.Name && sameFile(other.File, imported.File)
		})
		if !isShared || slices.ContainsFunc(l.Refs, func(ref Ref) bool { return ref.Name == imported.Name }) {
			continue
		}
		for _, rival := range append(below(l.ImportPaths, imported.Name), mirror(imported.File, a.File, b.File), mirror(imported.File, b.File, a.File)) {
			if found := (*Commit)(nil).read(rival, rival, imported.Type); found.Err == nil && found.Text != imported.Text && strings.HasSuffix(rival, filepath.FromSlash(imported.Name)) {
				return fmt.Errorf("%s and %s would both read the import %q from %s, but %s differs from it: name each side's file with --ref and --old-ref",
					a.File, b.File, imported.Name, imported.File, rival)
			}
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, _ := os.Stat(a)
	infoB, _ := os.Stat(b)
	return os.SameFile(infoA, infoB)
}

// mirror returns the path that lies to one file as path does to another.
func mirror(path, from, to string) string {
	path, _ = filepath.Abs(path)
	from, _ = filepath.Abs(from)
	relative, _ := filepath.Rel(filepath.Dir(from), path) // of two absolute paths
	return filepath.Join(filepath.Dir(to), relative)
}
