package release

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/schema"
)

// A Target is a version, written as SUBJECT:VERSION.
type Target struct {
	Subject string
	Version int
}

// UnmarshalText reads a flag. A subject may hold colons, so the last one counts.
func (t *Target) UnmarshalText(text []byte) error {
	at := strings.LastIndexAny(string(text), ":=")
	number, err := strconv.Atoi(string(text[at+1:]))
	if at < 1 || err != nil || number < 1 {
		return fmt.Errorf("%q is not SUBJECT:VERSION", text)
	}
	*t = Target{schema.Qualify(schema.DefaultContext, string(text[:at])), number}
	return nil
}

// An Amendment changes what may be written, and never what can be read.
type Amendment struct {
	Activate  []Target // which also lifts their state
	Candidate []Target
	Retire    []Target
	Allow     []Target // lifts their state
	Unpin     []string
}

// Apply returns a changed copy of the content.
func (a Amendment) Apply(content bundle.Content) (bundle.Content, error) {
	content.Subjects, content.Versions = slices.Clone(content.Subjects), slices.Clone(content.Versions)
	set, err := bundle.NewSet(&bundle.Bundle{Content: content}) // its records are the copy's own
	if err != nil {
		return content, err
	}
	states := map[Target]bundle.State{}
	for state, targets := range map[bundle.State][]Target{"": slices.Concat(a.Activate, a.Allow), bundle.Candidate: a.Candidate, bundle.Retired: a.Retire} {
		for _, t := range targets {
			v := set.Version(t.Subject, t.Version)
			if v == nil {
				return content, fmt.Errorf("the bundle has no version %d of subject %q", t.Version, t.Subject)
			}
			if other, named := states[t]; named && other != state {
				return content, fmt.Errorf("version %d of subject %q is given two states", t.Version, t.Subject)
			}
			v.State, states[t] = state, state
		}
	}
	pins := map[string]int{}
	for _, name := range a.Unpin {
		pins[schema.Qualify(schema.DefaultContext, name)] = 0
	}
	for _, t := range a.Activate {
		if other, named := pins[t.Subject]; named && other != t.Version {
			return content, fmt.Errorf("subject %q is given more than one active version", t.Subject)
		}
		pins[t.Subject] = t.Version
	}
	for name, active := range pins {
		if set.Subject(name) == nil {
			return content, fmt.Errorf("the bundle has no subject %q", name)
		}
		set.Subject(name).Active = active
	}
	for _, subject := range content.Subjects {
		if v := set.Version(subject.Name, subject.Active); v != nil && (v.State != "" || v.Deleted) {
			return content, fmt.Errorf("version %d of subject %q cannot be both active and %s; give another with --active", v.Version, v.Subject, stateOf(v, 0))
		}
	}
	return content, nil
}
