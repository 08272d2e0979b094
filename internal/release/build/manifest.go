package build

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/catalog/schemafile"
	"github.com/schemacar/schemacar/internal/text/textfile"
	"github.com/schemacar/schemacar/schema"
)

const manifestName = "schemacar.yaml"

// A Manifest is a schemacar.yaml whose files have all been read and parsed.
type Manifest struct {
	Name     string
	path     string
	topics   []string
	subjects []*subject // in the file's order
	byName   map[string]*subject
	byNumber map[catalog.Ref]*version
}

type manifestFile struct {
	Format   int                 `yaml:"format"` // 1 if left out
	Name     string              `yaml:"name"`
	Topics   []string            `yaml:"topics"`
	Subjects map[string]*subject `yaml:"subjects"`
}

type subject struct {
	Owner         string         `yaml:"owner"`
	Type          string         `yaml:"type"`
	Compatibility string         `yaml:"compatibility"`
	Level         string         `yaml:"level"`
	Dialect       string         `yaml:"dialect"`
	AssertFormat  bool           `yaml:"assertFormat"`
	Active        int            `yaml:"active"`
	Producers     map[string]int `yaml:"producers"`
	Consumers     map[string]int `yaml:"consumers"`
	Versions      []*version     `yaml:"versions"` // ascending, once loaded

	name string
	mode compat.Mode // empty if the manifest gives none
	at   place
}

type version struct {
	Version    int                `yaml:"version"`
	File       string             `yaml:"file"`
	State      string             `yaml:"state"`
	Note       string             `yaml:"note"`
	References []schema.Reference `yaml:"references"`
	Examples   struct {
		Valid   string `yaml:"valid"`
		Invalid string `yaml:"invalid"`
	} `yaml:"examples"`

	subject    *subject
	at         place
	definition schema.Definition
	source     schema.Source // set by resolve, as are the next two
	imports    []*version    // those of the source that the manifest has
	digest     string
}

func (v *version) ref() catalog.Ref { return catalog.Ref{Subject: v.subject.name, Version: v.Version} }

// version returns one of the manifest's versions, or nil.
func (m *Manifest) version(subject string, number int) *version {
	return m.byNumber[catalog.Ref{Subject: subject, Version: number}]
}

// Load reads the manifest in a folder, or in a file of any name, and its schemas.
func Load(path string) (*Manifest, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, manifestName)
	}
	file, root, err := decodeYAML[manifestFile](path)
	switch {
	case err != nil:
		return nil, err
	case file.Format > 1:
		return nil, root.in("format").errorf("this schemacar reads format 1; upgrade it")
	case file.Name == "":
		return nil, root.errorf("give the bundle a name, as in `name: orders`")
	case len(file.Subjects) == 0:
		return nil, root.in("subjects").errorf("there are no subjects")
	case slices.Contains(file.Topics, ""):
		return nil, root.in("topics").errorf("a topic has no name")
	}
	m := &Manifest{Name: file.Name, path: path, topics: file.Topics, byName: map[string]*subject{}, byNumber: map[catalog.Ref]*version{}}
	subjects := root.in("subjects")
	for _, name := range slices.Sorted(maps.Keys(file.Subjects)) {
		s := cmp.Or(file.Subjects[name], new(subject))
		s.name, s.at = schema.Qualify(schema.DefaultContext, name), subjects.in(name)
		if _, bare := schema.SplitSubject(s.name); bare == "" || m.byName[s.name] != nil {
			return nil, s.at.errorf("subject %q has no name, or that of another", name)
		}
		m.byName[s.name], m.subjects = s, append(m.subjects, s)
	}
	slices.SortStableFunc(m.subjects, func(a, b *subject) int { return a.at.line - b.at.line })
	for _, s := range m.subjects {
		if err := m.loadSubject(s); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *Manifest) loadSubject(s *subject) (err error) {
	if s.mode, err = compat.ParseMode(s.Compatibility); err != nil && s.Compatibility != "" {
		return s.at.in("compatibility").errorf("%w", err)
	}
	if _, err := compat.Check(schema.Source{Text: `"null"`}, nil, compat.Options{Level: s.Level}); err != nil { // only the level can be wrong
		return s.at.in("level").errorf("%w", err)
	}
	if len(s.Versions) == 0 {
		return s.at.errorf("subject %q has no versions", s.name)
	}
	list := s.at.in("versions")
	for i := range s.Versions {
		v := cmp.Or(s.Versions[i], new(version))
		v.subject, v.at, v.State = s, list.in(strconv.Itoa(i)), strings.ToLower(v.State)
		if err := v.at.in("version").plainNumber(); err != nil {
			return err
		}
		if v.Version < 1 || m.byNumber[v.ref()] != nil {
			return v.at.errorf("each version of subject %q needs a number of its own, from 1 up", s.name)
		}
		m.byNumber[v.ref()] = v
		if v.State != "" && v.State != string(bundle.Candidate) && v.State != string(bundle.Retired) {
			return v.at.in("state").errorf("state %q is neither candidate nor retired", v.State)
		}
		if err := m.loadVersion(v); err != nil {
			return err
		}
	}
	slices.SortFunc(s.Versions, func(a, b *version) int { return a.Version - b.Version })
	if err := s.at.in("active").plainNumber(); err != nil {
		return err
	}
	if active := m.version(s.name, s.Active); s.Active != 0 && active == nil {
		return s.at.in("active").errorf("the active version, %d, is not among the versions of subject %q", s.Active, s.name)
	} else if active != nil && active.State != "" {
		return s.at.in("active").errorf("version %d cannot be both active and %s", s.Active, active.State)
	}
	for role, workloads := range map[string]map[string]int{"producers": s.Producers, "consumers": s.Consumers} {
		for workload, number := range workloads {
			at := s.at.in(role).in(workload)
			if err := at.plainNumber(); err != nil {
				return err
			}
			if m.version(s.name, number) == nil {
				return at.errorf("%q is built against version %d, which is not among the versions of subject %q", workload, number, s.name)
			}
		}
	}
	return nil
}

func (m *Manifest) loadVersion(v *version) error {
	if v.File == "" {
		return v.at.errorf("version %d of subject %q has no file", v.Version, v.subject.name)
	}
	language, err := schemafile.ParseType(cmp.Or(v.subject.Type, string(schemafile.TypeOf(v.File))))
	if err != nil || language == "" {
		return v.subject.at.in("type").errorf("end %s in .proto, .avsc or .json, or give the subject a type: avro, protobuf or json", v.File)
	}
	text, err := textfile.Read(m.beside(v.File))
	if err != nil {
		return v.at.in("file").errorf("%w", err)
	}
	for i := range v.References {
		reference, at := &v.References[i], v.at.in("references").in(strconv.Itoa(i))
		if err := at.in("version").plainNumber(); err != nil {
			return err
		}
		if reference.Name = cmp.Or(reference.Name, reference.Subject); reference.Subject == "" || reference.Version < 1 {
			return at.errorf("a reference needs a subject and a version number")
		}
	}
	v.definition = schema.Definition{Type: language, Text: text, References: v.References}
	return nil
}

// beside returns the path of a file that the manifest names.
func (m *Manifest) beside(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(m.path), name)
}
