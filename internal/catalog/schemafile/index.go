package schemafile

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/internal/text/yamljson"
	"github.com/schemacar/schemacar/schema"
)

// An index says which files answer to a name. It grows by a folder when a search first gets that far.
type index struct {
	walked map[folderKey]error
	byName map[nameKey]*candidates
}

type folderKey struct {
	folder   string
	language schema.Type
}

type nameKey struct {
	folderKey
	name   string
	deeper bool // the files are below the folder, not in it
}

// Candidates are equally near files that could be meant by a name.
type candidates struct {
	name  string // that they define; empty if a path led to the file
	paths []string
	files []*File // those of paths, once they are needed

	judged, agree bool
}

// nearest returns the files that answer to a name: those in f's folder, or else
// below it, or else in the folder above, and so on, and last in the import paths.
func (t *Tree) nearest(f *File, name string) (*candidates, error) {
	for _, folder := range slices.Concat(t.scopes(f.folder()), t.importPaths) {
		scope := folderKey{folder, f.Type}
		if err := t.add(scope); err != nil {
			return nil, err
		}
		for _, deeper := range []bool{false, true} {
			if c := t.byName[nameKey{scope, name, deeper}]; c != nil && !slices.Equal(c.paths, []string{f.at}) {
				t.load(c, f.Type)
				return c, nil
			}
		}
	}
	return nil, nil //nolint:nilnil // no file does
}

func (t *Tree) load(c *candidates, language schema.Type) {
	if c.files != nil {
		return
	}
	slices.Sort(c.paths)
	for _, at := range c.paths {
		c.files = append(c.files, t.file(t.shown(at), at, language))
	}
	if language == schema.JSON {
		if named := slices.DeleteFunc(slices.Clone(c.files), func(f *File) bool { return !namedAfter(f, c.name) }); len(named) > 0 {
			c.files = named
		}
	}
}

// add indexes the files of one type below a folder.
func (t *Tree) add(scope folderKey) error {
	if err, done := t.walked[scope]; done {
		return err
	}
	enter := func(folder string) bool {
		_, done := t.walked[folderKey{folder, scope.language}]
		if !done {
			t.walked[folderKey{folder, scope.language}] = nil
		}
		return !done
	}
	err := t.walk(scope.folder, enter, func(at string, _ bool) {
		folders := t.ancestors(filepath.Dir(at))
		for _, name := range t.namesOf(at, scope.language) {
			for i, folder := range folders {
				key := nameKey{folderKey{folder, scope.language}, name, i > 0}
				if t.byName[key] == nil {
					t.byName[key] = &candidates{name: name}
				}
				t.byName[key].paths = append(t.byName[key].paths, at)
			}
		}
	})
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	t.walked[scope] = err
	return err
}

// namesOf returns the names that a file answers to in a language.
func (t *Tree) namesOf(at string, language schema.Type) []string {
	switch byEnding := TypeOf(at); {
	case language == schema.Protobuf && byEnding == language:
		return importNames(at, t.scopes(filepath.Dir(at)))
	case language == schema.Protobuf, byEnding == schema.Protobuf:
	case language == schema.Avro && yamljson.IsYAML(at), language == schema.JSON && byEnding == schema.Avro:
	default:
		if f := t.schemaAt(at); f != nil && f.Type == language {
			return f.defines
		}
	}
	return nil
}

// choose returns the file to take, or nil if the candidates differ. Of equal
// ones it takes a file that is about the name, not one that has it inside.
func (t *Tree) choose(c *candidates) *File {
	if !c.judged {
		c.judged, c.agree = true, t.alike(c.files, c.name, map[likeness]bool{})
		if i := slices.IndexFunc(c.files, func(f *File) bool { return slices.Contains(f.defines[:f.outermost], c.name) }); i > 0 {
			c.files[0], c.files[i] = c.files[i], c.files[0]
		}
	}
	if !c.agree {
		return nil
	}
	return c.files[0]
}

type likeness struct {
	a, b *File
	name string
}

// alike reports whether files say the same of a name, and so do the files that they would refer to for it.
func (t *Tree) alike(files []*File, name string, assumed map[likeness]bool) bool {
	first := files[0]
	for _, other := range files[1:] {
		pair := likeness{first, other, name}
		if other == first || assumed[pair] {
			continue
		}
		assumed[pair] = true
		ours, uses := first.meaning(name)
		if theirs, _ := other.meaning(name); first.Err != nil || other.Err != nil || !bytes.Equal(ours, theirs) {
			return false
		}
		for _, u := range uses {
			if u.builtIn {
				continue
			}
			a, errA := t.candidates(first, u)
			b, errB := t.candidates(other, u)
			if errA != nil || errB != nil || a != b && (a == nil || b == nil || !t.alike(slices.Concat(a.files, b.files), a.name, assumed)) {
				return false
			}
		}
	}
	return true
}

// meaning returns what a file says of a name, in a form to compare, and the foreign names that this depends on.
func (f *File) meaning(name string) ([]byte, []use) {
	root, err := jsontree.Read(jsontree.WithoutComments(f.Text))
	switch {
	case err != nil:
		return []byte(strings.TrimSpace(f.Text)), f.uses
	case f.Type == schema.Avro && slices.Contains(f.defines, name):
		return avroMeaning(root, name)
	}
	root.Sort()
	return root.Append(nil), f.uses
}
