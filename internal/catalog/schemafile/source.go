package schemafile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/rules/jsonschema"
	"github.com/schemacar/schemacar/schema"
)

// Source returns a file with all its direct and indirect references. Written
// references win over those that could be found. The error names all that is missing,
// and comes with what was found.
func (t *Tree) Source(f *File, written ...Ref) (schema.Source, error) {
	if f.Err != nil {
		return schema.Source{}, f.Err
	}
	g := gathering{tree: t, root: f, written: map[string]*File{}, named: map[string]*File{}, visited: map[*File]string{}}
	if err := g.readWritten(written); err != nil {
		return schema.Source{}, err
	}
	g.visit(f)
	for _, ref := range written {
		if given := g.written[ref.Name]; given != nil && f.Type != schema.Protobuf {
			g.add(ref.Name, given)
		}
	}
	source := g.source("", f)
	for _, name := range g.order {
		source.Imports = append(source.Imports, g.source(name, g.named[name]))
	}
	if len(g.problems) == 0 {
		return source, nil
	}
	if f.Type == schema.JSON {
		if _, err := jsonschema.Parse(source, jsonschema.Options{}); err == nil {
			return source, nil // what is missing is needed only by definitions that nothing uses
		}
	}
	return source, g.problems
}

// unfound lists the references that could not be gathered. It holds only text,
// so that a missing reference is not taken for a missing schema.
type unfound []string

func (u unfound) Error() string { return strings.Join(u, "\n") }

// A gathering collects the imports of one schema, each after those that it refers to.
type gathering struct {
	tree     *Tree
	root     *File
	written  map[string]*File // by the reference's name, and by each name that the file defines
	named    map[string]*File // the imports so far
	visited  map[*File]string // with its text
	order    []string         // of named
	problems unfound
}

func (g *gathering) readWritten(refs []Ref) error {
	for i, ref := range refs {
		if slices.ContainsFunc(refs[:i], func(earlier Ref) bool { return earlier.Name == ref.Name }) {
			return fmt.Errorf("reference %q is given twice", ref.Name)
		}
		f := g.tree.File(ref.File, g.root.Type)
		if g.tree.disk != nil && errors.Is(f.Err, fs.ErrNotExist) {
			continue // it is newer than the commit, where the name is searched for as any other
		}
		if f.Err != nil && f.Type != schema.Protobuf {
			return fmt.Errorf("reference %q: %s", ref.Name, f.Err.Error())
		}
		for _, name := range f.defines {
			if g.written[name] == nil {
				g.written[name] = f
			}
		}
		g.written[ref.Name] = f
		if f.Type == schema.JSON { // so that money.json is ./money.json too, and what the root's $id makes of it
			g.written[path.Clean(ref.Name)] = f
			for _, id := range g.root.defines {
				g.written[resolve(id, ref.Name)] = f
			}
		}
	}
	return nil
}

// visit gathers what a file needs.
func (g *gathering) visit(f *File) {
	if _, ok := g.visited[f]; ok {
		return
	}
	text := f.Text
	if slices.ContainsFunc(f.ownNames, func(name string) bool { return g.written[name] != nil }) {
		text = f.AsWritten
	}
	g.visited[f] = text
	for _, u := range f.uses {
		name, found := g.find(f, u)
		if found == nil {
			continue
		}
		if other := g.named[name]; other != nil && other != found && !g.tree.alike([]*File{other, found}, name, map[likeness]bool{}) {
			if f.Type != schema.JSON {
				g.problems = append(g.problems, fmt.Sprintf("%s: %.200q is %s here, but %s elsewhere in %s", f.where(u), name, found.label, other.label, g.root.label))
				continue
			}
			// A schema's references share one set of names, but "common.json" is another file in each folder.
			name = "file:" + importName(g.root.folder(), found.at)
			text = Respell(text, u.name, name)
		}
		g.add(name, found)
	}
	g.visited[f] = text
}

func (g *gathering) source(name string, f *File) schema.Source {
	return schema.Source{Type: f.Type, Name: name, File: f.label, Text: g.visited[f]}
}

// find returns an import and its name. It returns no file if none is needed, or none is found.
func (g *gathering) find(f *File, u use) (string, *File) {
	for _, name := range []string{u.name, path.Clean(u.name), u.alias} {
		if given := g.written[name]; given != nil {
			return u.name, given
		}
	}
	if f.Type == schema.Avro && slices.Contains(g.root.defines, u.name) || u.builtIn {
		return "", nil
	}
	found := g.tree.Find(f, u.name)
	if several := slices.Concat(found.Rivals, found.Equals); len(several) > 0 && g.tree.prefer != nil {
		found.File = cmp.Or(g.tree.prefer(f, several), found.File)
	}
	if found.File == nil {
		g.problems = append(g.problems, found.Err.Error())
	}
	return found.Name, found.File
}

func (g *gathering) add(name string, f *File) {
	_, visited := g.visited[f]
	if g.named[name] != nil {
		return
	}
	g.named[name] = f
	switch {
	case f.Err != nil:
		g.problems = append(g.problems, fmt.Sprintf("reference %.200q: %v", name, f.Err))
	case !visited || f.Type != schema.Avro: // in Avro the names are those in the text, so once is enough
		g.visit(f)
		g.order = append(g.order, name)
	}
}
