package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/schemacar/schemacar/schema"
)

// Load reads the manifest in a folder, or in a file of any name, and those that it includes.
// The error is fs.ErrNotExist only if that manifest itself is missing.
func Load(path string) (*Manifest, error) { return LoadFrom(path, readText) }

// LoadRoot is Load for a build. It refuses a manifest that has no lock and is included by one in a
// folder above it, since it would be checked without the lock and the defaults that its release has.
func LoadRoot(path string) (*Manifest, error) {
	own := identity(inFolder(path))
	if _, err := os.Stat(filepath.Join(filepath.Dir(own), LockName)); err == nil {
		return Load(path)
	}
	for folder := filepath.Dir(own); folder != filepath.Dir(folder); {
		folder = filepath.Dir(folder)
		outer, err := Load(folder)
		if err == nil && slices.ContainsFunc(outer.Subjects, func(s *Subject) bool { return identity(s.At.File) == own }) {
			return nil, Place{inFolder(path), 1}.Errorf("%s includes this file, and has its lock and its defaults: check and build from there", outer.Path)
		}
	}
	return Load(path)
}

// LoadFrom is Load with the files' texts from elsewhere. A glob is still matched on disk.
func LoadFrom(path string, readText func(path string) (string, error)) (*Manifest, error) {
	path = inFolder(path)
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	return parse(path, text, readText)
}

// Parse is Load for the text that a manifest at this path would have.
func Parse(path, text string) (*Manifest, error) { return parse(path, text, readText) }

func parse(path, text string, readText func(path string) (string, error)) (*Manifest, error) {
	l := loader{Manifest: &Manifest{Path: path, byName: map[string]*Subject{}}, included: map[string]Place{}, open: map[string]bool{}, readText: readText}
	name, err := l.read(path, text, Settings{})
	switch l.Name = name; {
	case err != nil:
		return nil, err
	case name == "":
		return nil, Place{path, 1}.Errorf("give the bundle a name, as in `name: orders`")
	case len(l.Subjects) == 0:
		return nil, Place{path, 1}.Errorf("there are no subjects")
	}
	return l.Manifest, nil
}

func inFolder(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, Name)
	}
	return path
}

// A loader knows a file by its identity.
type loader struct {
	*Manifest
	readText func(path string) (string, error)
	included map[string]Place // where each was
	open     map[string]bool  // the file being read, and those that lead to it
}

// identity is equal for all paths to a file.
func identity(path string) string {
	path, _ = filepath.Abs(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// read adds one file. It returns the name in it, which counts only at the root.
func (l loader) read(path, text string, defaults Settings) (name string, err error) {
	root, err := parseYAML(path, text)
	if err != nil {
		return "", err
	}
	root.format(1)
	var subjects, include []value
	for key, member := range root.members() {
		switch key {
		case "format":
		case "name":
			name = member.text()
		case "topics":
			l.Topics = append(l.Topics, member.texts()...)
		case "defaults":
			for _, setting := range member.members() {
				defaults.read(setting)
			}
		case "include":
			for item := range member.items() {
				include = append(include, item)
			}
		case "subjects":
			for _, subject := range member.members() {
				subjects = append(subjects, subject)
			}
		default:
			member.unknown()
		}
	}
	if len(l.open) == 0 {
		l.Defaults = defaults
	}
	for _, subject := range subjects {
		l.add(subject, defaults)
	}
	self := identity(path)
	l.open[self] = true
	defer delete(l.open, self)
	for _, pattern := range include {
		l.include(pattern, defaults)
	}
	return name, root.err
}

func (l loader) add(v value, defaults Settings) {
	name := schema.Qualify(schema.DefaultContext, v.key)
	if _, bare := schema.SplitSubject(name); bare == "" {
		v.fail("subject %q has no name", v.key)
	} else if other := l.byName[name]; other != nil {
		v.fail("subject %q is also in %s", name, other.At)
	}
	l.byName[name] = readSubject(v, name, defaults)
	l.Subjects = append(l.Subjects, l.byName[name])
}

func (l loader) include(pattern value, defaults Settings) {
	paths, err := matches(pattern.place(), pattern.text())
	if err != nil {
		pattern.fail("include %q: %s", pattern.text(), err.Error()) // as text, since the manifest itself does exist
	}
	for _, path := range paths {
		file := identity(path)
		text, err := l.readText(path)
		switch first, twice := l.included[file]; {
		case pattern.err != nil:
			return
		case l.open[file]:
			pattern.fail("including %s makes a cycle, since that file leads here", path)
		case twice:
			pattern.fail("%s is already included in %s", path, first)
		case err != nil:
			pattern.fail("include: %s", err.Error())
		default:
			l.included[file] = pattern.place()
			_, pattern.err = l.read(path, text, defaults)
		}
	}
}

// matches returns the manifests that a pattern names, in the order of their paths. A glob passes over the file that holds it.
func matches(at Place, pattern string) (paths []string, err error) {
	if !strings.ContainsAny(pattern, "*?[{") {
		return []string{inFolder(at.Beside(pattern))}, nil
	}
	base, rest := doublestar.SplitPattern(pattern)
	folder, self := at.Beside(base), identity(at.File)
	names, err := doublestar.Glob(os.DirFS(folder), rest, doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow(), doublestar.WithNoHidden())
	slices.Sort(names)
	for _, name := range names {
		if path := inFolder(filepath.Join(folder, name)); identity(path) != self {
			paths = append(paths, path)
		}
	}
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("no file in %s matches", folder)
	}
	return paths, err
}
