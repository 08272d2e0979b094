package build

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/catalog/schemafile"
	"github.com/schemacar/schemacar/schema"
)

// A linker reads the files, and decides which version each of their imports means.
type linker struct {
	*project
	tree   *schemafile.Tree
	fileOf map[*version]*schemafile.File
	byFile map[*schemafile.File][]*version
	byText map[string][]*version // of the files that import nothing, and so are the same wherever they lie
	byType map[string][]*version // by an Avro file's outermost type
}

// link gives each version its text and references. A written reference wins, then a locked one, and the rest are found.
func (p *project) link() {
	l := linker{
		project: p, tree: schemafile.Loader{}.Tree(filepath.Dir(p.manifest.Path)),
		fileOf: map[*version]*schemafile.File{}, byFile: map[*schemafile.File][]*version{}, byText: map[string][]*version{}, byType: map[string][]*version{},
	}
	for v := range p.all {
		l.open(v, l.tree.File(v.path, v.subject.Type))
	}
	// The locked come first, since they say what an unlisted file was released as.
	for v := range p.all {
		if v.locked && !v.failed() {
			l.pin(v)
		}
	}
	for v := range p.all {
		if !v.locked && !v.failed() {
			l.find(v)
		}
	}
	for v := range p.all {
		for _, r := range v.references {
			if imported := l.referred(v, r); imported != nil {
				v.imports = append(v.imports, imported)
			}
		}
	}
	p.measure()
	p.tellApart()
	p.nameOnward()
	p.order()
}

func (l linker) open(v *version, f *schemafile.File) {
	l.fileOf[v], l.byFile[f] = f, append(l.byFile[f], v)
	if name := nameOf(f, ""); name != "" {
		l.byType[name] = append(l.byType[name], v)
	}
	if ids := f.Defines(); f.Type == schema.JSON && len(ids) > 0 && strings.Contains(ids[0], "://") {
		v.id = ids[0]
	}
	v.language, v.text, v.asWritten, v.needs, v.references = f.Type, f.Text, f.AsWritten, f.Needs(), v.References
	switch {
	case f.Type == "" && f.Text != "":
		v.fail(Invalid, "end %s in .proto, .avsc, .json or .yaml, or give the subject a type: avro, protobuf or json", v.File)
	case f.Err != nil && (!v.locked || !errors.Is(f.Err, schemafile.ErrEnvelope)): // a registry may hold one as a schema
		v.fail(Invalid, "%v", f.Err)
	case len(v.needs) == 0:
		l.byText[f.Text] = append(l.byText[f.Text], v)
	}
}

func (p *project) referred(from *version, r schema.Reference) *version {
	return p.target(schema.Beside(from.subject.Name, r.Subject), r.Version)
}

// pin gives a locked version the references that it was released with, whatever its imports would lead to now.
func (l linker) pin(v *version) {
	entry, _ := l.lock.Find(v.subject.Name, v.number())
	if slices.ContainsFunc(v.References, func(r schema.Reference) bool { return !slices.Contains(entry.References, r) }) {
		return // which the check refuses as a change
	}
	v.references, v.complete = entry.References, true // or else its digest differs
	for _, r := range v.references {
		used := v.respellAsLocked(r)
		name := schema.Beside(v.subject.Name, r.Subject)
		if _, ours := l.lock.Find(name, r.Version); ours && l.byName[name] == nil && !slices.Contains(v.References, r) {
			if f := l.fileFor(v, used); f != nil && l.byFile[f] == nil {
				l.adopt(v, f, name, r.Version)
			}
		}
	}
}

// fileFor returns the file that a found reference's name leads to, or nil.
func (l linker) fileFor(v *version, name string) *schemafile.File {
	for _, found := range l.tree.References(l.fileOf[v]) {
		if found.File != nil && nameOf(found.File, found.Name) == name {
			return found.File
		}
	}
	return nil
}

// nameOf returns what a reference to a file is called. An Avro file has one name, whichever of its types are used.
func nameOf(f *schemafile.File, used string) string {
	if f.Type == schema.Avro && len(f.Defines()) > 0 {
		return f.Defines()[0]
	}
	return used
}

// adopt makes a subject of a file that only an import leads to.
func (l linker) adopt(importer *version, f *schemafile.File, name string, number int) *version {
	settings := importer.subject.Settings
	settings.Owner = ""
	s := l.addSubject(&manifest.Subject{Name: name, Settings: settings, At: importer.At})
	s.unlisted = true
	v := l.addVersion(s, &manifest.Version{Version: number, File: relative(filepath.Dir(importer.At.File), f.Path), At: importer.At})
	l.open(v, f)
	return v
}

func relative(folder, path string) string {
	folder, _ = filepath.Abs(folder)
	path, _ = filepath.Abs(path)
	if shorter, err := filepath.Rel(folder, path); err == nil {
		return shorter
	}
	return path
}

// find adds a reference for each name that no written one gives.
func (l linker) find(v *version) {
	f := l.fileOf[v]
	if slices.ContainsFunc(v.References, func(r schema.Reference) bool { return !slices.Contains(v.needs, r.Name) }) {
		v.text = f.AsWritten // the reference may have the file's own name
	}
	v.complete = true
	for _, name := range v.needs {
		switch {
		case l.gives(v, name):
		case v.References != nil && (len(v.References) == 0 || l.mayGive(v, name)):
			v.complete = false // the parser will tell
		default:
			l.refer(v, l.tree.Find(f, name))
		}
	}
}

// gives reports whether one of a version's references is known to give a name.
func (l linker) gives(v *version, name string) bool {
	return slices.ContainsFunc(v.references, func(r schema.Reference) bool {
		if v.language != schema.Avro {
			return r.Name == name
		}
		imported := l.referred(v, r)
		return imported != nil && slices.Contains(l.fileOf[imported].Defines(), name)
	})
}

// mayGive reports whether a name could come from a written reference: through its own references, under another spelling, or from the registry.
func (l linker) mayGive(v *version, name string) bool {
	seen := map[*version]bool{}
	var reaches func(from *version) bool
	reaches = func(from *version) bool {
		return slices.ContainsFunc(from.references, func(r schema.Reference) bool {
			imported := l.referred(from, r)
			switch {
			case r.Name == name, imported == nil && v.language != schema.Protobuf:
				return true
			case imported == nil || seen[imported]:
				return false
			}
			seen[imported] = true
			return slices.Contains(l.fileOf[imported].Defines(), name) || reaches(imported)
		})
	}
	return reaches(v)
}

// refer adds the reference for a name, or fails the version.
func (l linker) refer(v *version, found schemafile.Reference) {
	target := l.listed(v, found)
	switch {
	case target != nil:
	case found.Err != nil && v.language == schema.JSON: // which a definition that nothing uses may lack
		v.unfound = append(v.unfound, found.Err)
		return
	case found.Err != nil:
		v.failToFind(found.Err)
		return
	case l.byFile[found.File] != nil:
		v.failToFind(fmt.Errorf("%q is in %s, another version of the same subject, and no one other subject is that type", found.Name, found.File.Path))
		return
	default:
		if target = l.unlisted(v, found); target == nil {
			return
		}
	}
	r := v.referenceTo(target, nameOf(l.fileOf[target], found.Name))
	if !slices.Contains(v.references, r) {
		v.references, v.found = append(slices.Clip(v.references), r), true
		if target.Deleted && !v.Deleted {
			v.warn(nil, "%v refers to %v, which is deleted; a registry may refuse that", v, target)
		}
	}
}

// referenceTo names the target's context only if that is another.
func (v *version) referenceTo(target *version, name string) schema.Reference {
	context, subject := schema.SplitSubject(target.subject.Name)
	if schema.Beside(v.subject.Name, subject) != target.subject.Name {
		subject = ":" + context + ":" + subject
	}
	return schema.Reference{Name: name, Subject: subject, Version: target.number()}
}

func (v *version) failToFind(err error) {
	v.fail(Invalid, "%v: %v; add the file, or write the reference", v, err)
}

// listed returns the project's version that a found name means, or nil.
func (l linker) listed(v *version, found schemafile.Reference) *version {
	namesake := l.byName[schema.Beside(v.subject.Name, found.Name)]
	candidates := slices.Clone(l.byFile[found.File])
	for _, f := range found.Rivals {
		candidates = append(candidates, l.byFile[f]...)
	}
	for _, f := range found.Equals { // which may be later versions of the found file's subject
		for _, other := range l.byFile[f] {
			if len(candidates) == 0 || slices.ContainsFunc(candidates, func(c *version) bool { return c.subject == other.subject }) {
				candidates = append(candidates, other)
			}
		}
	}
	isOwn := func(other *version) bool { return other.subject == v.subject }
	switch {
	case v.language == schema.Avro && slices.ContainsFunc(candidates, isOwn): // the type has moved out of the subject's file
		candidates = slices.DeleteFunc(slices.Clone(l.byType[found.Name]), isOwn)
	case found.File != nil && candidates == nil:
		candidates = l.byText[found.File.Text]
	case found.File == nil && found.Rivals == nil && namesake != nil:
		candidates = namesake.versions
	}
	if len(candidates) == 0 {
		return nil
	}
	best := choose(v, namesake, candidates)
	isRival := func(other *version) bool {
		return other.subject != best.subject && other.text != best.text && !slices.Contains(found.Equals, l.fileOf[other])
	}
	if best.subject != namesake && slices.ContainsFunc(candidates, isRival) {
		return nil
	}
	return best
}

// choose prefers the subject that is named as the import, and then one of the importer's context.
// Within it, the newest version wins that may be written whenever the importer may.
func choose(importer *version, namesake *subject, candidates []*version) *version {
	first := func(is bool) int {
		if is {
			return 0
		}
		return 1
	}
	usable := func(v *version) bool {
		return !v.Deleted && (v.State == "" || v.State == bundle.Candidate && importer.State == bundle.Candidate)
	}
	near := func(v *version) bool {
		return schema.Beside(v.subject.Name, "") == schema.Beside(importer.subject.Name, "")
	}
	return slices.MinFunc(candidates, func(a, b *version) int {
		return cmp.Or(
			first(a.subject == namesake)-first(b.subject == namesake), first(near(a))-first(near(b)), first(usable(a))-first(usable(b)),
			cmp.Compare(a.subject.Name, b.subject.Name), b.number()-a.number())
	})
}

// unlisted adopts a found file under the subject that Confluent's serializers would give it: its import path, or its
// Avro name. A $ref depends on where it stands, so a JSON Schema is named by its path from the manifest.
func (l linker) unlisted(v *version, found schemafile.Reference) *version {
	name := nameOf(found.File, found.Name)
	if v.language == schema.JSON {
		name = filepath.ToSlash(relative(filepath.Dir(l.manifest.Path), found.File.Path))
	}
	name = schema.Beside(v.subject.Name, name)
	if s := l.byName[name]; s != nil {
		v.fail(Invalid, "%v: %q is %s, which is no version of subject %q; list that file in %s", v, found.Name, found.File.Path, name, manifest.Name)
		return nil
	}
	adopted := l.adopt(v, found.File, name, slices.Max(append(l.lock.Numbers(name), 1)))
	if adopted.locked && !adopted.failed() {
		l.pin(adopted)
	}
	return adopted
}
