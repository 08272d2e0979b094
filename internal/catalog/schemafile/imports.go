package schemafile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/schemacar/schemacar/internal/syntax/protofile"
	"github.com/schemacar/schemacar/schema"
)

// imports gathers the direct and indirect imports of a Protobuf file.
func (l Loader) imports(path string, root schema.Source, refs map[string]string) ([]schema.Source, error) {
	// The file's own tree comes first: the import paths are shared by old and
	// new files, and must not hide a change in what each has beside it.
	folders := append(ancestors(path), l.ImportPaths...)
	var all []schema.Source
	seen := map[string]bool{}
	var visit func(path string, from schema.Source) error
	visit = func(path string, from schema.Source) error {
		names, _ := protofile.Imports(from.Text) // compiling it reports what is wrong
		for _, name := range names {
			file, given := refs[name]
			if seen[name] || !given && protofile.BuiltIn(name) {
				continue
			}
			seen[name] = true
			candidates := []string{file}
			if !given {
				candidates = below(append(slices.Clip(folders), filepath.Dir(path)), name)
			}
			found, at, err := l.first(name, candidates)
			if errors.Is(err, fs.ErrNotExist) && !given {
				return fmt.Errorf("%s imports %q, which is not in its folder or one above: give --import-path DIR, or name the file with --ref or --old-ref", from.File, name)
			} else if err != nil {
				return refError(name, err)
			}
			found.Name, found.Type = name, schema.Protobuf
			if err := visit(at, found); err != nil {
				return err
			}
			all = append(all, found)
		}
		return nil
	}
	err := visit(path, root)
	return all, err
}

// below returns the name in each folder, or nothing if the name would lead out of them.
func below(folders []string, name string) (paths []string) {
	if filepath.IsLocal(name) {
		for _, folder := range folders {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return paths
}

// first reads the first of the paths that exists. What a commit imports and
// does not hold anywhere, such as a downloaded dependency, comes from the disk.
func (l Loader) first(name string, paths []string) (found schema.Source, path string, err error) {
	err = fs.ErrNotExist
	for _, path := range paths {
		if found, err = l.Commit.read(path); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return found, path, err
		}
	}
	if l.Commit == nil {
		return schema.Source{}, "", err
	}
	if err := l.Commit.lacks(name); err != nil {
		return schema.Source{}, "", err
	}
	return Loader{}.first(name, paths)
}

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
			if found, err := readDisk(rival); err == nil && found.Text != imported.Text && strings.HasSuffix(rival, filepath.FromSlash(imported.Name)) {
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

// ancestors returns the folder of a file and those above it, up to the top of its repository.
func ancestors(path string) []string {
	for folders := []string{filepath.Dir(path)}; ; {
		last := folders[len(folders)-1]
		absolute, err := filepath.Abs(last)
		if _, noRepository := os.Stat(filepath.Join(last, ".git")); err != nil || noRepository == nil || filepath.Dir(absolute) == absolute {
			return folders
		}
		folders = append(folders, filepath.Join(last, ".."))
	}
}
