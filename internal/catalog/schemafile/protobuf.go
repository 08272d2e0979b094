package schemafile

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/parser/fastscan"
	"go.yaml.in/yaml/v3"

	"github.com/schemacar/schemacar/internal/syntax/protofile"
	"github.com/schemacar/schemacar/internal/text/textfile"
	"github.com/schemacar/schemacar/internal/text/yamljson"
	"github.com/schemacar/schemacar/schema"
)

// protoImports returns a file's imports. Compiling the file reports what is wrong with it.
func protoImports(text string) (uses []use) {
	var names []string
	if protofile.IsDescriptor(text) {
		names, _ = protofile.Imports(text)
	} else {
		scanned, _ := fastscan.Scan("", strings.NewReader(text))
		for _, imported := range scanned.Imports {
			names = append(names, imported.Path)
		}
	}
	for _, name := range names {
		uses = append(uses, use{name: name, builtIn: protofile.BuiltIn(name)})
	}
	return distinct(uses)
}

// protoCandidates looks for an import below the known roots, and then for a file whose path ends in it.
func (t *Tree) protoCandidates(f *File, u use) (*candidates, error) {
	roots, err := t.roots(f.folder())
	if err != nil {
		return nil, err
	}
	paths := below(slices.Concat(t.firstRoots, roots, t.importPaths), u.name)
	// A file a/money.proto that imports "money.proto" does not mean itself.
	if found := t.firstOf(slices.DeleteFunc(paths, func(at string) bool { return at == f.at }), schema.Protobuf); found != nil {
		return found, nil
	}
	return t.nearest(f, u.name)
}

// importNames returns the names under which a file could be imported, one for each folder above it.
func importNames(at string, folders []string) []string {
	names := make([]string, len(folders))
	for i, folder := range folders {
		names[i] = importName(folder, at)
	}
	return names
}

func importName(root, at string) string {
	relative, _ := filepath.Rel(root, at) // of two absolute paths
	return filepath.ToSlash(relative)
}

// roots returns the folders that the imports of a folder's files start from:
// those that buf's files name, the file's own module first, and then each folder above.
func (t *Tree) roots(folder string) ([]string, error) {
	var own, others []string
	for _, above := range t.ancestors(folder) {
		config := t.bufConfig(above)
		if config.err != nil {
			return nil, config.err
		}
		for _, root := range config.roots {
			if within(root, folder) {
				own = append(own, root)
			} else {
				others = append(others, root)
			}
		}
	}
	return slices.Concat(own, others, t.ancestors(folder)), nil
}

// A bufConfig is what the buf.yaml and buf.work.yaml of one folder say. Its paths are absolute.
type bufConfig struct {
	roots, excludes []string
	hasDeps         bool
	err             error
}

// bufFile has the keys of every version of both files.
type bufFile struct {
	Directories []string                           // buf.work.yaml
	Build       struct{ Roots, Excludes []string } // v1beta1 and v1
	Modules     []struct {                         // v2
		Path     string
		Excludes []string
	}
	Deps []string
}

func (t *Tree) bufConfig(folder string) *bufConfig {
	if config := t.bufConfigs[folder]; config != nil {
		return config
	}
	config := new(bufConfig)
	t.bufConfigs[folder] = config
	for _, name := range []string{"buf.yaml", "buf.work.yaml"} {
		file, err := t.readBufFile(filepath.Join(folder, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			config.err = err
			break
		}
		roots, excludes := slices.Concat(file.Directories, file.Build.Roots), file.Build.Excludes
		for _, module := range file.Modules {
			roots, excludes = append(roots, filepath.Clean(module.Path)), append(excludes, module.Excludes...)
		}
		if len(roots) == 0 {
			roots = []string{"."}
		}
		for _, root := range roots {
			config.roots = append(config.roots, below([]string{folder}, root)...)
		}
		for _, exclude := range excludes {
			config.excludes = append(config.excludes, below([]string{folder}, exclude)...)
		}
		config.hasDeps = config.hasDeps || len(file.Deps) > 0
	}
	for _, root := range config.roots { // a workspace's module may have roots of its own
		if root != folder {
			config.roots = append(config.roots, t.bufConfig(root).roots...)
		}
	}
	return config
}

func (t *Tree) readBufFile(at string) (file bufFile, _ error) {
	content, label, err := t.commit.open(t.shown(at), at)
	if err != nil {
		return file, err
	}
	defer content.Close()
	text, err := textfile.ReadFrom(label, content)
	if err != nil {
		return file, err
	}
	if err := yaml.Unmarshal([]byte(text), &file); err != nil {
		return file, fmt.Errorf("%s, %w", label, yamljson.Explain(text, err))
	}
	return file, nil
}

// isOwnProto is false for a file that buf.yaml excludes, and for a copy of one that is built in.
func (t *Tree) isOwnProto(at string) bool {
	folders := t.ancestors(filepath.Dir(at))
	return !slices.ContainsFunc(importNames(at, folders), protofile.BuiltIn) && !slices.ContainsFunc(folders, func(folder string) bool {
		return slices.ContainsFunc(t.bufConfig(folder).excludes, func(excluded string) bool { return within(excluded, at) })
	})
}
