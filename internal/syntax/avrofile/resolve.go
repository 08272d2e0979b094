package avrofile

import "slices"

// Promotes reports whether a reader of one kind takes a writer's other kind.
func Promotes(reader, writer Kind) bool {
	switch writer {
	case Int:
		return reader == Long || reader == Float || reader == Double
	case Long:
		return reader == Float || reader == Double
	case Float:
		return reader == Double
	case String:
		return reader == Bytes
	case Bytes:
		return reader == String
	}
	return false
}

// AnswersTo reports whether a reader's type takes the name of a writer's. The
// namespace does not count, except in an alias.
func (t *Type) AnswersTo(writer *Type) bool {
	return t.ShortName() == writer.ShortName() || t.hasAlias(writer.Name)
}

func (t *Type) hasAlias(name string) bool {
	_, found := slices.BinarySearch(t.Aliases, name)
	return found
}

// Candidates returns the branches of a reader's union whose name and kind do not
// rule out the writer's type, the likeliest first, and how many it looked at.
func (t *Type) Candidates(writer *Type) (branches []*Type, steps int) {
	exact := t.Branch(writer.Tag())
	if exact != nil && exact.Kind == writer.Kind {
		branches = append(branches, exact)
	}
	namesakes := run(t.byShortName, (*Type).ShortName, writer.ShortName())
	if writer.Name != "" {
		steps = len(t.aliased)
		for _, branch := range t.aliased {
			if branch != exact && branch.Kind == writer.Kind && branch.hasAlias(writer.Name) {
				branches = append(branches, branch)
			}
		}
	}
	for _, branch := range namesakes {
		if branch != exact && !branch.hasAlias(writer.Name) && (branch.Kind == writer.Kind || Promotes(branch.Kind, writer.Kind)) {
			branches = append(branches, branch)
		}
	}
	return branches, steps + len(namesakes)
}

// Choose returns the candidate that a decoder reads the writer's type as, or nil.
func Choose(candidates []*Type, writer *Type) *Type {
	for _, branch := range candidates {
		if branch.Size == writer.Size {
			return branch
		}
	}
	if len(candidates) > 0 {
		return candidates[0]
	}
	return nil
}

// Sources returns the fields of a writer's record that a reader's field names:
// by its own name, and then once for each alias.
func (f *Field) Sources(writer *Type) (sources []*Field) {
	if source := writer.Field(f.Name); source != nil {
		sources = append(sources, source)
	}
	for _, alias := range f.Aliases {
		if source := writer.Field(alias); source != nil {
			sources = append(sources, source)
		}
	}
	return sources
}
