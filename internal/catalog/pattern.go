package catalog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/text/glob"
)

// A Pattern is a Ref whose subject may be a glob, and whose Version is 0 for every version.
type Pattern Ref

// UnmarshalText reads what a Ref's does, or that with * for the version.
func (p *Pattern) UnmarshalText(text []byte) error {
	var ref Ref
	start, every := strings.CutSuffix(string(text), ":*")
	spelled := string(text)
	if every {
		spelled = start + ":1"
	}
	if ref.UnmarshalText([]byte(spelled)) != nil {
		return fmt.Errorf("%q is not SUBJECT:VERSION, such as orders-value:1, 'orders-*:1' or 'orders-value:*'", text)
	}
	if every {
		ref.Version = 0
	}
	*p = Pattern(ref)
	return nil
}

// Select returns the known versions that fit, and fails if there is none. A subject
// of exactly the pattern's name makes that name no glob. If the pattern is then no
// more than a Ref, exact is set, and that Ref is returned whether it is known or not.
func (p Pattern) Select(known []Ref) (refs []Ref, exact bool, err error) {
	named := glob.IsLiteral(p.Subject) || slices.ContainsFunc(known, func(ref Ref) bool { return ref.Subject == p.Subject })
	if named && p.Version != 0 {
		return []Ref{Ref(p)}, true, nil
	}
	for _, ref := range known {
		if (p.Version == 0 || p.Version == ref.Version) && (ref.Subject == p.Subject || !named && glob.Match(p.Subject, ref.Subject)) {
			refs = append(refs, ref)
		}
	}
	switch {
	case len(refs) > 0:
		return refs, false, nil
	case p.Version == 0:
		return nil, false, fmt.Errorf("no subject matches %q", p.Subject)
	}
	return nil, false, fmt.Errorf("no subject that matches %q has a version %d", p.Subject, p.Version)
}

// FormatList writes a SUBJECT:VERSION on each line. One that ParseList would misread,
// or that is not safe on a terminal, is quoted.
func FormatList(refs []Ref) string {
	var list strings.Builder
	for _, ref := range refs {
		line := ref.Subject + ":" + strconv.Itoa(ref.Version)
		if quoted := strconv.Quote(line); quoted != `"`+line+`"` || line[0] == '#' || line[0] == ' ' {
			line = quoted
		}
		list.WriteString(line + "\n")
	}
	return list.String()
}

// ParseList reads what FormatList wrote and a person may have edited: it passes over
// blank lines and those that start with #. No name in it is a glob.
func ParseList(list string) ([]Ref, error) {
	var refs []Ref
	for i, line := range strings.Split(list, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if unquoted, err := strconv.Unquote(line); err == nil {
			line = unquoted
		}
		var ref Ref
		if err := ref.UnmarshalText([]byte(line)); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		refs = append(refs, ref)
	}
	return refs, nil
}
