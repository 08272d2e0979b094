package compat

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/catalog/schemafile"
	"github.com/schemacar/schemacar/schema"
)

// A project is what a folder's schemacar.yaml and lock say of its files, which is nothing
// if it has none. It knows a file by its name, which is its path from the folder.
type project struct {
	dir      string // absolute
	manifest *manifest.Manifest
	lock     *manifest.Lock
	versions map[string]version // of a file that is several, the last in the manifest
	listed   []string           // the files of those versions that are to be checked
}

type version struct {
	subject *manifest.Subject
	*manifest.Version
}

// openProject reads the manifest in a folder, or else the nearest one above it that lists some of its files.
func openProject(dir string) (*project, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	p := &project{dir: absolute, manifest: new(manifest.Manifest), versions: map[string]version{}}
	var fault error // a team's own file may be valid only as a part of the one that includes it
	for above := range len(schemafile.Loader{}.Tree(dir).Scopes()) {
		m, err := manifest.Load(filepath.Join(dir, strings.Repeat("../", above), manifest.Name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			fault = cmp.Or(fault, err)
		case above == 0 || p.listsOwnFile(m):
			return p, p.use(m, above == 0)
		}
	}
	return p, fault
}

func (p *project) listsOwnFile(m *manifest.Manifest) bool {
	return slices.ContainsFunc(m.Subjects, func(s *manifest.Subject) bool {
		return slices.ContainsFunc(s.Versions, func(v *manifest.Version) bool { return filepath.IsLocal(p.nameOf(v.Path())) })
	})
}

func (p *project) use(m *manifest.Manifest, isOwn bool) (err error) {
	for _, s := range m.Subjects {
		for _, v := range s.Versions {
			name := p.nameOf(v.Path())
			p.versions[name] = version{s, v}
			if isOwn || filepath.IsLocal(name) {
				p.listed = append(p.listed, name)
			}
		}
	}
	p.manifest = m
	p.lock, err = manifest.ReadLock(m.LockPath())
	return err
}

func (p *project) nameOf(path string) string {
	path, _ = filepath.Abs(path) // as it worked for the folder
	name, _ := filepath.Rel(p.dir, path)
	return name
}

func (p *project) subjectOf(name string) string {
	if v, ok := p.versions[name]; ok {
		return v.subject.Name
	}
	return ""
}

// settings are those of the file's subject, or else the manifest's defaults.
func (p *project) settings(name string) manifest.Settings {
	if v, ok := p.versions[name]; ok {
		return v.subject.Settings
	}
	return p.manifest.Defaults
}

// options fills in what the flags leave open.
func (p *project) options(name string, flags compat.Options) compat.Options {
	s := p.settings(name)
	return catalog.Settings{Compatibility: string(s.Compatibility), Level: s.Level, Dialect: s.Dialect, Lenient: s.Lenient, AssertFormat: s.AssertFormat}.Fill(flags)
}

// earlier returns the live versions that come before a file in its subject.
func (p *project) earlier(name string) []*manifest.Version {
	v, ok := p.versions[name]
	if !ok || v.Deleted {
		return nil
	}
	before := v.subject.Versions[:slices.Index(v.subject.Versions, v.Version)]
	return slices.DeleteFunc(slices.Clone(before), func(other *manifest.Version) bool { return other.Deleted })
}

// references returns the files of a version's written and locked references, and of theirs.
// It also names a subject that a written one needs, if the manifest does not have that.
func (p *project) references(name string) (refs []schemafile.Ref, foreign string) {
	root, ok := p.versions[name]
	if !ok {
		return nil, ""
	}
	named, shared := map[string]bool{}, map[string]bool{}
	for pending := []version{root}; len(pending) > 0; pending = pending[1:] {
		from := pending[0]
		locked, _ := p.lock.Find(from.subject.Name, from.Version.Version)
		for i, r := range slices.Concat(from.References, locked.References) {
			// A build marks a $ref that means another file in each folder. Those are left to be found.
			if name, _, marked := strings.Cut(r.Name, "?subject="); marked {
				shared[name], shared[r.Name] = true, true
			}
			to := p.referred(from, r)
			if to.Version != nil && !named[r.Name] {
				named[r.Name], refs, pending = true, append(refs, schemafile.Ref{Name: r.Name, File: to.Path()}), append(pending, to)
			} else if to.Version == nil && i < len(from.References) {
				foreign = r.Subject
			}
		}
	}
	return slices.DeleteFunc(refs, func(ref schemafile.Ref) bool { return shared[ref.Name] }), foreign
}

func (p *project) referred(from version, r schema.Reference) version {
	s := p.manifest.Subject(schema.Beside(from.subject.Name, r.Subject))
	if s != nil && s.Alias != "" {
		s = p.manifest.Subject(schema.Beside(s.Name, s.Alias))
	}
	if s == nil {
		return version{}
	}
	return version{s, s.Version(r.Version)}
}

// prefer takes the newest of rival files that are versions of one subject. Those of the user's own subject do not count.
func (p *project) prefer(user *schemafile.File, rivals []*schemafile.File) (newest *schemafile.File) {
	var best version
	for _, rival := range rivals {
		switch v, listed := p.versions[p.nameOf(rival.Path)]; {
		case listed && v.subject.Name == p.subjectOf(p.nameOf(user.Path)):
		case !listed, newest != nil && v.subject != best.subject:
			return nil
		case newest == nil || v.Version.Version > best.Version.Version:
			newest, best = rival, v
		}
	}
	return newest
}
