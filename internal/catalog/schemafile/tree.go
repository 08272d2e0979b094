package schemafile

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/schemacar/schemacar/schema"
)

// A Tree holds the schema files in and around a folder. It reads a file when
// that is first needed, and only once. It is for one goroutine.
type Tree struct {
	commit      *Commit
	disk        *Tree  // under a commit, the same folder as it is now
	here        string // the working folder; empty if paths are to be shown absolute
	dir         string // absolute, as are all the paths below
	importPaths []string
	prefer      func(user *File, rivals []*File) *File
	firstRoots  []string // searched for a Protobuf import before the importing file's own

	files      map[fileKey]*File
	others     map[string]bool // the files that are no schemas
	found      map[useKey]Reference
	above      map[string][]string // by folder, its ancestors
	bufConfigs map[string]*bufConfig
	index
}

type fileKey struct {
	at string
	as schema.Type
}

// Tree returns the tree of a folder. The loader's type and references play no part in it.
func (l Loader) Tree(dir string) *Tree {
	t := &Tree{
		commit: l.Commit, prefer: l.Prefer, dir: absolute(dir), files: map[fileKey]*File{}, others: map[string]bool{}, found: map[useKey]Reference{},
		above: map[string][]string{}, bufConfigs: map[string]*bufConfig{},
		index: index{walked: map[folderKey]error{}, byName: map[nameKey]*candidates{}},
	}
	if !filepath.IsAbs(dir) {
		t.here = absolute(".")
	}
	for _, folder := range l.ImportPaths {
		t.importPaths = append(t.importPaths, absolute(folder))
	}
	if l.Commit != nil {
		t.disk = Loader{ImportPaths: l.ImportPaths}.Tree(dir)
	}
	return t
}

func absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	// Unlike os.Getwd this names no link, so ".." means what it does on disk. If it fails, so does every read.
	here, _ := syscall.Getwd()
	return filepath.Join(here, path)
}

// shown spells an absolute path as the user spelled the tree's folder.
func (t *Tree) shown(at string) string {
	if relative, err := filepath.Rel(t.here, at); err == nil {
		return relative
	}
	return at
}

// File reads a file as a type, or with none as the type that it seems to be.
// If the file is missing, its Err is fs.ErrNotExist.
func (t *Tree) File(path string, as schema.Type) *File { return t.file(path, absolute(path), as) }

func (t *Tree) file(path, at string, as schema.Type) *File {
	f := t.files[fileKey{at, as}]
	if f == nil {
		if f = t.commit.read(path, at, ""); f.Type == as || as == "" {
			t.files[fileKey{at, ""}] = f
		} else {
			f = t.commit.read(path, at, as)
		}
		t.files[fileKey{at, f.Type}] = f
	}
	return f
}

// schemaAt returns a file that a walk has met, or nil if it is no schema. Such a file is not kept, since data can be large.
func (t *Tree) schemaAt(at string) *File {
	if t.others[at] || TypeOf(at) == "" && ending(at) != "" && ending(at) != ".avdl" {
		return nil
	}
	f := t.files[fileKey{at, ""}]
	if f == nil {
		f = t.commit.read(t.shown(at), at, "")
	}
	if !f.isSchema || errors.Is(f.Err, fs.ErrNotExist) {
		t.others[at] = true
		return nil
	}
	t.files[fileKey{at, ""}], t.files[fileKey{at, f.Type}] = f, cmp.Or(t.files[fileKey{at, f.Type}], f)
	return f
}

// firstOf returns the first of some absolute paths that is a file, or nil.
func (t *Tree) firstOf(paths []string, as schema.Type) *candidates {
	for _, at := range paths {
		if f := t.file(t.shown(at), at, as); !errors.Is(f.Err, fs.ErrNotExist) {
			return &candidates{files: []*File{f}}
		}
	}
	return nil
}

// Files returns the schema files below the tree's folder, in the order of their paths. It passes
// over hidden folders, node_modules, what Git ignores, and JSON and YAML that is no schema.
// It also passes over a link to one of the files.
func (t *Tree) Files() ([]*File, error) {
	files, links, err := t.FilesAndLinks()
	texts := map[string]bool{}
	for _, f := range files {
		texts[f.AsWritten] = true
	}
	files = append(files, slices.DeleteFunc(links, func(link *File) bool { return texts[link.AsWritten] })...)
	slices.SortFunc(files, func(a, b *File) int { return strings.Compare(a.Path, b.Path) })
	return files, err
}

// FilesAndLinks is Files with all the links, which come apart.
func (t *Tree) FilesAndLinks() (files, links []*File, err error) {
	ignored := map[string]bool{}
	if t.commit == nil && t.top(t.dir) != "" {
		ignored = ignoredBelow(t.dir)
	}
	enter := func(folder string) bool { return !ignored[folder] || folder == t.dir }
	err = t.walk(t.dir, enter, func(at string, isLink bool) {
		if ignored[at] || TypeOf(at) == schema.Protobuf && !t.isOwnProto(at) {
			return
		}
		switch f := t.schemaAt(at); {
		case f == nil:
		case isLink:
			links = append(links, f)
		default:
			files = append(files, f)
		}
	})
	return files, links, err
}

// Named returns the paths of the files below the tree's folder that have a name.
func (t *Tree) Named(name string) (paths []string, err error) {
	ignored := ignoredBelow(t.dir)
	err = t.walk(t.dir, func(folder string) bool { return !ignored[folder] || folder == t.dir }, func(at string, _ bool) {
		if filepath.Base(at) == name {
			paths = append(paths, t.shown(at))
		}
	})
	return paths, err
}

// GoneElsewhere returns the schema files that the tree's commit has outside the folder, and that the disk lacks.
func (t *Tree) GoneElsewhere() (files []*File, err error) {
	err = t.walk(t.commit.top, func(folder string) bool { return folder != t.dir }, func(at string, _ bool) {
		if _, err := os.Lstat(at); err != nil && t.schemaAt(at) != nil {
			files = append(files, t.schemaAt(at))
		}
	})
	return files, err
}

// walk visits each file below a folder. It follows no link to a folder.
func (t *Tree) walk(folder string, enter func(folder string) bool, visit func(at string, isLink bool)) error {
	if !enter(folder) {
		return nil
	}
	entries, err := t.commit.list(folder)
	for _, e := range entries {
		switch at := filepath.Join(folder, e.name); {
		case strings.HasPrefix(e.name, "."), e.name == "node_modules":
		case e.kind.IsDir():
			err = cmp.Or(err, t.walk(at, enter, visit))
		case e.kind.IsRegular(), e.kind == fs.ModeSymlink:
			visit(at, e.kind == fs.ModeSymlink)
		}
	}
	return err
}

// ancestors returns a folder and those above it, up to the top of its repository if it is in one.
func (t *Tree) ancestors(folder string) []string {
	if t.above[folder] == nil {
		folders := []string{folder}
		if parent := filepath.Dir(folder); parent != folder && !isTop(folder) {
			folders = append(folders, t.ancestors(parent)...)
		}
		t.above[folder] = folders
	}
	return t.above[folder]
}

func isTop(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, ".git"))
	return err == nil
}

// top returns the top of a folder's repository, or nothing.
func (t *Tree) top(folder string) string {
	folders := t.ancestors(folder)
	if last := folders[len(folders)-1]; filepath.Dir(last) != last {
		return last
	}
	return ""
}

// scopes returns the folders below which a file's references are searched for, nearest
// first. They end at the top of its repository or, outside one, at the tree's folder.
func (t *Tree) scopes(folder string) []string {
	folders := t.ancestors(folder)
	if t.top(folder) != "" {
		return folders
	}
	return folders[:1+max(0, slices.Index(folders, t.dir))]
}

// Scopes returns the tree's folder, and those above it in its repository.
func (t *Tree) Scopes() []string { return t.scopes(t.dir) }

func within(folder, at string) bool {
	rest, ok := strings.CutPrefix(at, strings.TrimSuffix(folder, string(filepath.Separator)))
	return ok && (rest == "" || rest[0] == filepath.Separator)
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
