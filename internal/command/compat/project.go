package compat

import (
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

// A project is what the manifests and locks in and around a folder say of its files, which is
// nothing if there are none. It knows a file by its name, which is its path from the folder.
type project struct {
	dir      string             // absolute
	bundles  []bundle           // the outermost first
	versions map[string]version // of a file that is several, the last in its manifest
	listed   []string           // the files of those versions that are to be checked
}

// A bundle is a manifest that no other includes, with its lock.
type bundle struct {
	*manifest.Manifest
	lock *manifest.Lock
}

type version struct {
	bundle  bundle
	subject *manifest.Subject
	*manifest.Version
}

// openProject reads the manifests above a folder that list some of its files, its own, and those below it.
// The outermost counts for a file, since it gives those that it includes their defaults and their lock.
func openProject(dir string, excluded func(name string) bool) (*project, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	p, tree := &project{dir: absolute, versions: map[string]version{}}, schemafile.Loader{}.Tree(dir)
	paths, err := tree.Named(manifest.Name)
	if err != nil {
		return nil, err
	}
	for above := 1; above < len(tree.Scopes()); above++ {
		paths = append(paths, filepath.Join(dir, strings.Repeat("../", above), manifest.Name))
	}
	depth := func(path string) int { return len(filepath.Join(absolute, p.nameOf(path))) }
	slices.SortStableFunc(paths, func(a, b string) int { return depth(a) - depth(b) })
	for _, path := range paths {
		if excluded(p.nameOf(path)) || p.includes(filepath.Dir(path)) {
			continue
		}
		m, err := manifest.Load(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && !filepath.IsLocal(p.nameOf(path)) && !p.listsOwnFile(m) {
			continue
		} else if err != nil {
			return nil, err
		}
		lock, err := manifest.ReadLock(m.LockPath())
		if err != nil {
			return nil, err
		}
		p.add(bundle{m, lock})
	}
	return p, nil
}

// includes reports whether a manifest that was read has subjects from a file in a folder, or below it.
func (p *project) includes(folder string) bool {
	return slices.ContainsFunc(p.bundles, func(b bundle) bool {
		return slices.ContainsFunc(b.Subjects, func(s *manifest.Subject) bool { return p.within(folder, p.nameOf(s.At.File)) })
	})
}

func (p *project) within(folder, name string) bool {
	relative, _ := filepath.Rel(filepath.Join(p.dir, p.nameOf(folder)), filepath.Join(p.dir, name)) // of two absolute paths
	return filepath.IsLocal(relative)
}

func (p *project) listsOwnFile(m *manifest.Manifest) bool {
	return slices.ContainsFunc(m.Subjects, func(s *manifest.Subject) bool {
		return slices.ContainsFunc(s.Versions, func(v *manifest.Version) bool { return filepath.IsLocal(p.nameOf(v.Path())) })
	})
}

func (p *project) add(b bundle) {
	p.bundles = append(p.bundles, b)
	isOwn := filepath.IsLocal(p.nameOf(b.Path))
	for _, s := range b.Subjects {
		for _, v := range s.Versions {
			name := p.nameOf(v.Path())
			if other, taken := p.versions[name]; !taken || other.bundle == b {
				p.versions[name] = version{b, s, v}
			}
			if isOwn || filepath.IsLocal(name) {
				p.listed = append(p.listed, name)
			}
		}
	}
}

// at returns the project as a commit has it. A manifest that it lacks, or cannot read, is taken as it is now.
func (p *project) at(commit *schemafile.Commit) *project {
	then := &project{dir: p.dir, versions: map[string]version{}}
	for _, b := range p.bundles {
		m, err := manifest.LoadFrom(b.Path, func(path string) (string, error) {
			if text, err := commit.Text(path); !errors.Is(err, fs.ErrNotExist) {
				return text, err
			}
			return "{}", nil // a glob has matched a newer file
		})
		if err == nil {
			b.Manifest = m
		}
		then.add(b)
	}
	return then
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
	for _, b := range p.bundles {
		if p.within(filepath.Dir(b.Path), name) {
			return b.Defaults
		}
	}
	return manifest.Settings{}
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

// renumbered reports whether a file that seems renamed is another version than the one that is gone.
func (p *project) renumbered(name string, then *project, oldName string) bool {
	was, listed := then.versions[oldName]
	return listed && len(p.earlier(name)) > 0 && (was.subject.Name != p.subjectOf(name) || was.Version.Version != p.versions[name].Version.Version)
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
		locked, _ := from.bundle.lock.Find(from.subject.Name, from.Version.Version)
		for i, r := range slices.Concat(from.References, locked.References) {
			// A build marks a $ref that means another file in each folder. Those are left to be found.
			if name, _, marked := strings.Cut(r.Name, "?subject="); marked {
				shared[name], shared[r.Name] = true, true
			}
			to := from.referred(r)
			if to.Version != nil && !named[r.Name] {
				named[r.Name], refs, pending = true, append(refs, schemafile.Ref{Name: r.Name, File: to.Path()}), append(pending, to)
			} else if to.Version == nil && i < len(from.References) {
				foreign = r.Subject
			}
		}
	}
	return slices.DeleteFunc(refs, func(ref schemafile.Ref) bool { return shared[ref.Name] }), foreign
}

func (v version) referred(r schema.Reference) version {
	s := v.bundle.Subject(schema.Beside(v.subject.Name, r.Subject))
	if s != nil && s.Alias != "" {
		s = v.bundle.Subject(schema.Beside(s.Name, s.Alias))
	}
	if s == nil {
		return version{}
	}
	return version{v.bundle, s, s.Version(r.Version)}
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
