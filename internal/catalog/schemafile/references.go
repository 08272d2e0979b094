package schemafile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/schema"
)

// A Reference is a name that a file uses, with the file that it stands for.
type Reference struct {
	Name   string  // as a registry has it: an import path, an Avro full name, or a $ref without its fragment
	File   *File   // nil if Err is set
	Rivals []*File // the files that could be meant, if there are several and they differ
	Equals []*File // File and the others that are as near and say the same, if there are any
	Err    error
}

// References returns a file's direct references, in the order of their first use.
func (t *Tree) References(f *File) (references []Reference) {
	for _, name := range f.Needs() {
		references = append(references, t.Find(f, name))
	}
	return references
}

// Find looks for one of the names that a file needs.
func (t *Tree) Find(f *File, name string) Reference {
	key := useKey{f.at, f.Type, name}
	found, ok := t.found[key]
	if !ok {
		found = t.find(f, f.useOf[name])
		t.found[key] = found
	}
	return found
}

type useKey struct {
	at   string
	as   schema.Type
	name string
}

func (t *Tree) find(f *File, u use) Reference {
	name := u.name
	c, err := t.candidates(f, u)
	switch {
	case err != nil:
		return Reference{Name: name, Err: fmt.Errorf("%s: look for %.200q: %s", f.where(u), name, err.Error())}
	case c == nil && t.disk != nil: // such as a downloaded dependency
		if now := t.disk.Find(f, name); now.Err == nil {
			return now
		}
		fallthrough
	case c == nil:
		return Reference{Name: name, Err: t.notFound(f, u)}
	}
	if f.Type == schema.Avro {
		name = c.name
	}
	if found := t.choose(c); found != nil && len(c.files) > 1 {
		return Reference{Name: name, File: found, Equals: c.files}
	} else if found != nil {
		return Reference{Name: name, File: found}
	}
	const maxShown = 5
	var labels []string
	for _, rival := range c.files[:min(len(c.files), maxShown)] {
		labels = append(labels, rival.label)
	}
	if more := len(c.files) - maxShown; more > 0 {
		labels = append(labels, fmt.Sprintf("%d more", more))
	}
	return Reference{Name: name, Rivals: c.files, Err: fmt.Errorf("%s: %.200q could be in %s, which differ and are equally near", f.where(u), name, strings.Join(labels, " or "))}
}

// candidates returns nil if there are none.
func (t *Tree) candidates(f *File, u use) (*candidates, error) {
	switch f.Type {
	case schema.Protobuf:
		return t.protoCandidates(f, u)
	case schema.JSON:
		return t.jsonCandidates(f, u)
	}
	if found, err := t.nearest(f, u.name); found != nil || err != nil {
		return found, err
	}
	return t.nearest(f, u.alias)
}

func (t *Tree) notFound(f *File, u use) error {
	scopes := t.scopes(f.folder())
	searched := "in " + t.shown(scopes[len(scopes)-1]) + " or below it"
	if t.top(scopes[0]) != "" {
		searched = "in the repository"
	}
	switch {
	case f.Type == schema.Avro:
		return fmt.Errorf("%s: the type %.200q is defined by no file %s", f.where(u), u.name, searched)
	case f.Type == schema.JSON:
		return fmt.Errorf("%s: the $ref %.200q is neither the path nor the $id of a file %s, and nothing is fetched", f.where(u), u.name, searched)
	case slices.ContainsFunc(scopes, func(folder string) bool { return t.bufConfig(folder).hasDeps }):
		searched += "; if it is among the deps of buf.yaml, `buf export` writes them to a folder"
	}
	return fmt.Errorf("%s: the import %.200q is not %s", f.where(u), u.name, searched)
}
