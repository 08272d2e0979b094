package schemafile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
			found, at, err := l.first(candidates)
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
// does not hold, such as a downloaded dependency, comes from the disk.
func (l Loader) first(paths []string) (found schema.Source, path string, err error) {
	err = fs.ErrNotExist
	for _, commit := range slices.Compact([]*Commit{l.Commit, nil}) {
		for _, path := range paths {
			if found, err = commit.read(path); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
				return found, path, err
			}
		}
	}
	return schema.Source{}, "", err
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
