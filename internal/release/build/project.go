package build

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/schema"
)

// A project is a manifest and its lock, with what a build learns about each version.
type project struct {
	manifest *manifest.Manifest
	lock     *manifest.Lock
	subjects []*subject // the manifest's, and then those of the files that only an import leads to
	byName   map[string]*subject
	ordered  []*version // each after what it refers to, and after its subject's earlier versions
}

type subject struct {
	*manifest.Subject
	versions []*version // ascending
	unlisted bool
}

type version struct {
	*manifest.Version
	subject *subject
	path    string
	locked  bool // for any registry, before this build

	// link sets these.
	language   schema.Type
	text       string
	asWritten  string             // the text with any $ref to the file's own name left in it
	id         string             // a JSON Schema's $id, if that is absolute
	needs      []string           // the names in the text that references must give
	references []schema.Reference // written, locked or found
	imports    []*version         // those of the references that the project has
	found      bool               // some reference is neither written nor locked
	unfound    []error            // the $refs that lead to no file
	complete   bool               // its references, and theirs, are known to give all that the texts need
	height     int                // of the longest chain of imports below it
	imported   bool               // by a version that is not locked, directly or not

	// read sets these, and the ID in the entry comes last.
	claimed    atomic.Bool
	entry      manifest.Entry
	descriptor string

	action             Action // empty if it is locked for the build's registry
	problems, warnings []Problem
}

func newProject(m *manifest.Manifest, lock *manifest.Lock) *project {
	p := &project{manifest: m, lock: lock, byName: map[string]*subject{}}
	for _, listed := range m.Subjects {
		s := p.addSubject(listed)
		for _, v := range listed.Versions {
			p.addVersion(s, v)
		}
	}
	return p
}

func (p *project) addSubject(listed *manifest.Subject) *subject {
	s := &subject{Subject: listed}
	p.subjects, p.byName[s.Name] = append(p.subjects, s), s
	return s
}

func (p *project) addVersion(s *subject, listed *manifest.Version) *version {
	v := &version{Version: listed, subject: s, path: listed.Path()}
	_, v.locked = p.lock.Find(s.Name, v.number())
	s.versions = append(s.versions, v)
	return v
}

// all yields every version, and those too that are added meanwhile.
func (p *project) all(yield func(*version) bool) {
	for i := 0; i < len(p.subjects); i++ { //nolint:intrange // it may grow
		for _, v := range p.subjects[i].versions {
			if !yield(v) {
				return
			}
		}
	}
}

// version returns one of the project's versions, or nil.
func (p *project) version(name string, number int) *version {
	if s := p.byName[name]; s != nil {
		return s.version(number)
	}
	return nil
}

// target is version for a reference, which may name an alias.
func (p *project) target(name string, number int) *version {
	if s := p.byName[name]; s != nil && s.Alias != "" {
		name = schema.Beside(name, s.Alias)
	}
	return p.version(name, number)
}

func (s *subject) search(number int) (int, bool) {
	return slices.BinarySearchFunc(s.versions, number, func(v *version, number int) int { return cmp.Compare(v.number(), number) })
}

func (s *subject) version(number int) *version {
	if at, found := s.search(number); found {
		return s.versions[at]
	}
	return nil
}

func (v *version) number() int      { return v.Version.Version }
func (v *version) ref() catalog.Ref { return catalog.Ref{Subject: v.subject.Name, Version: v.number()} }
func (v *version) String() string {
	return fmt.Sprintf("version %d of subject %q", v.number(), v.subject.Name)
}

func (v *version) definition() schema.Definition {
	return schema.Definition{Type: v.language, Text: v.text, References: v.references, Metadata: v.Metadata.Raw(), RuleSet: v.RuleSet.Raw()}
}

// source gathers a version's references.
func (b *builder) source(ctx context.Context, v *version) (schema.Source, error) {
	source, err := schema.Resolve(v.subject.Name, v.definition(), b.finder(ctx))
	source.File, source.Version = v.path, v.number()
	for i, imported := range source.Imports {
		if own := b.target(imported.Subject, imported.Version); own != nil {
			source.Imports[i].File = own.path
		}
	}
	return source, err
}

func (b *builder) sources(ctx context.Context, versions []*version) (sources []schema.Source, err error) {
	sources = make([]schema.Source, len(versions))
	for i := 0; i < len(versions) && err == nil; i++ {
		sources[i], err = b.source(ctx, versions[i])
	}
	return sources, err
}

// finder looks in the project, and then in the registry, for what another team owns.
func (b *builder) finder(ctx context.Context) schema.Finder {
	return func(subject string, number int) (schema.Definition, error) {
		if own := b.target(subject, number); own != nil {
			return own.definition(), nil
		}
		if b.theirs == nil {
			return schema.Definition{}, fmt.Errorf("it is not in %s; list the file that it was, or build with --upstream", manifest.Name)
		}
		return b.theirs.definition(ctx, subject, number)
	}
}
