// Package manifest reads and writes schemacar.yaml, which says what subjects
// and versions some schema files are, and schemacar.lock, which says what was
// released. It reads no schema file.
package manifest

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/schema"
)

// Name is what a manifest is called in its folder.
const Name = "schemacar.yaml"

// A Manifest is a schemacar.yaml together with all that it includes.
type Manifest struct {
	Name   string
	Path   string
	Topics []string
	// Defaults are those of the root file.
	Defaults Settings
	// Subjects are in the order written, and a file's own come before those that it includes.
	Subjects []*Subject

	byName map[string]*Subject
}

// Settings say how a subject's schemas are read and checked. Each is zero when nothing sets it.
type Settings struct {
	Owner         string      `yaml:"owner,omitempty"`
	Type          schema.Type `yaml:"type,omitempty"`
	Compatibility compat.Mode `yaml:"compatibility,omitempty"`
	Level         string      `yaml:"level,omitempty"`
	Dialect       string      `yaml:"dialect,omitempty"`
	AssertFormat  bool        `yaml:"assertFormat,omitempty"`
	Lenient       bool        `yaml:"lenient,omitempty"`
}

// Options returns the settings as a check takes them.
func (s Settings) Options() compat.Options {
	return compat.Options{Mode: s.Compatibility, Level: s.Level, Dialect: s.Dialect, AssertFormat: s.AssertFormat, Lenient: s.Lenient}
}

// A Subject has either versions or an alias.
type Subject struct {
	Name      string           `yaml:"-"` // as schema.Qualify spells it
	Settings  `yaml:",inline"` // once loaded, with the defaults filled in
	Alias     string           `yaml:"alias,omitempty"`
	Active    int              `yaml:"active,omitempty"`
	Producers map[string]int   `yaml:"producers,omitempty,flow"`
	Consumers map[string]int   `yaml:"consumers,omitempty,flow"`
	Versions  []*Version       `yaml:"versions,omitempty"` // ascending, once loaded
	At        Place            `yaml:"-"`
}

// A Version is one schema file's place in a subject.
type Version struct {
	Version int          `yaml:"version"`
	File    string       `yaml:"file"` // as written: see Path
	State   bundle.State `yaml:"state,omitempty"`
	Deleted bool         `yaml:"deleted,omitempty"` // softly, in the registry
	Note    string       `yaml:"note,omitempty"`
	// References are those that are written.
	References References `yaml:"references,omitempty"`
	Metadata   JSON       `yaml:"metadata,omitempty"`
	RuleSet    JSON       `yaml:"ruleSet,omitempty"`
	Examples   *Examples  `yaml:"examples,omitempty"`
	At         Place      `yaml:"-"`
}

// References are nil where the key is left out, and empty where a version is said to have none.
type References []schema.Reference

// IsZero tells the YAML encoder to keep an empty list.
func (r References) IsZero() bool { return r == nil }

// Examples name files or folders of documents. Either may be empty.
type Examples struct {
	Valid   string `yaml:"valid,omitempty"`
	Invalid string `yaml:"invalid,omitempty"`
	At      Place  `yaml:"-"`
}

// Path returns where the version's file is.
func (v *Version) Path() string { return v.At.Beside(v.File) }

// LockPath returns where the lock is. Included files have none of their own.
func (m *Manifest) LockPath() string { return filepath.Join(filepath.Dir(m.Path), LockName) }

// Subject returns the subject of a name as schema.Qualify spells it, or nil.
func (m *Manifest) Subject(name string) *Subject { return m.byName[name] }

// Version returns one of the subject's versions, or nil.
func (s *Subject) Version(number int) *Version {
	at, found := slices.BinarySearchFunc(s.Versions, number, func(v *Version, number int) int { return cmp.Compare(v.Version, number) })
	if !found {
		return nil
	}
	return s.Versions[at]
}
