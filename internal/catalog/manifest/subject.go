package manifest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog/schemafile"
	"github.com/schemacar/schemacar/internal/rules/protobuf"
	"github.com/schemacar/schemacar/schema"
)

// read sets one setting.
// parseType also takes Azure's type for any other text, which no command can check.
func parseType(name string) (schema.Type, error) {
	if strings.EqualFold(name, string(schema.Custom)) {
		return schema.Custom, nil
	}
	return schemafile.ParseType(name)
}

func (s *Settings) read(v value) {
	var err error
	switch v.key {
	case "owner":
		s.Owner = v.text()
	case "type":
		s.Type, err = parseType(v.text())
	case "compatibility":
		if s.Compatibility = ""; v.text() != "" {
			s.Compatibility, err = compat.ParseMode(v.text())
		}
	case "level":
		if s.Level = v.text(); s.Level != "" {
			_, err = protobuf.ParseLevel(s.Level)
		}
	case "dialect":
		s.Dialect = v.text()
	case "assertFormat":
		s.AssertFormat = v.flag()
	case "lenient":
		s.Lenient = v.flag()
	default:
		v.unknown()
	}
	if err != nil {
		v.fail("%w", err)
	}
}

func readSubject(v value, name string, defaults Settings) *Subject {
	s := &Subject{Name: name, Settings: defaults, At: v.place()}
	for key, member := range v.members() {
		if key == "versions" { // first, since the rest refers to them
			s.readVersions(member)
		}
	}
	for key, member := range v.members() {
		switch key {
		case "versions":
		case "alias":
			s.Alias = member.text()
		case "active":
			s.readActive(member)
		case "producers":
			s.Producers = s.readWorkloads(member)
		case "consumers":
			s.Consumers = s.readWorkloads(member)
		default:
			s.read(member)
		}
	}
	switch {
	case s.Alias == "" && len(s.Versions) == 0:
		v.fail("subject %q has no versions", name)
	case s.Alias != "" && len(s.Versions) > 0:
		v.fail("subject %q is an alias, so it cannot have versions of its own", name)
	case s.Alias != "" && schema.Beside(name, s.Alias) == name:
		v.fail("subject %q is an alias of itself", name)
	}
	return s
}

func (s *Subject) readVersions(list value) {
	taken := map[int]bool{}
	for item := range list.items() {
		v := readVersion(item)
		if v.Version < 1 || taken[v.Version] {
			item.fail("each version of subject %q needs a number of its own, from 1 up", s.Name)
		} else if v.File == "" {
			item.fail("version %d of subject %q has no file", v.Version, s.Name)
		}
		taken[v.Version], s.Versions = true, append(s.Versions, v)
	}
	slices.SortFunc(s.Versions, func(a, b *Version) int { return cmp.Compare(a.Version, b.Version) })
}

func (s *Subject) readActive(v value) {
	if s.Active = v.number(); s.Active == 0 {
		return
	}
	switch active := s.Version(s.Active); {
	case active == nil:
		v.fail("the active version, %d, is not among the versions of subject %q", s.Active, s.Name)
	case active.State != "" || active.Deleted:
		v.fail("version %d cannot be both active and %s", s.Active, cmp.Or(active.State, "deleted"))
	}
}

func (s *Subject) readWorkloads(v value) map[string]int {
	workloads := map[string]int{}
	for name, member := range v.members() {
		if workloads[name] = member.number(); s.Version(workloads[name]) == nil {
			member.fail("%q is built against version %d, which is not among the versions of subject %q", name, workloads[name], s.Name)
		}
	}
	return workloads
}

func readVersion(item value) *Version {
	v := &Version{At: item.place()}
	for key, member := range item.members() {
		switch key {
		case "version":
			v.Version = member.number()
		case "file":
			v.File = member.text()
		case "state":
			if v.State = bundle.State(strings.ToLower(member.text())); v.State != "" && v.State != bundle.Candidate && v.State != bundle.Retired {
				member.fail("state %q is neither candidate nor retired", v.State)
			}
		case "deleted":
			v.Deleted = member.flag()
		case "note":
			v.Note = member.text()
		case "references":
			v.References = readReferences(member)
		case "metadata":
			v.Metadata = member.object("tags", "properties", "sensitive")
		case "ruleSet":
			v.RuleSet = member.object("migrationRules", "domainRules", "encodingRules", "enableAt")
		case "examples":
			v.Examples = readExamples(member)
		default:
			member.unknown()
		}
	}
	return v
}

func readReferences(list value) (references References) {
	if !list.isNull() {
		references = References{}
	}
	for item := range list.items() {
		var r schema.Reference
		for key, member := range item.members() {
			switch key {
			case "name":
				r.Name = member.text()
			case "subject":
				r.Subject = member.text()
			case "version":
				r.Version = member.number()
			default:
				member.unknown()
			}
		}
		if r.Name = cmp.Or(r.Name, r.Subject); r.Subject == "" || r.Version < 1 {
			item.fail("a reference needs a subject and a version number")
		}
		references = append(references, r)
	}
	return references
}

func readExamples(v value) *Examples {
	examples := &Examples{At: v.place()}
	for key, member := range v.members() {
		switch key {
		case "valid":
			examples.Valid = member.text()
		case "invalid":
			examples.Invalid = member.text()
		default:
			member.unknown()
		}
	}
	return examples
}
