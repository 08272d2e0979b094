package release

import (
	"fmt"
	"maps"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/schema"
)

// An Amendment changes what may be written, and never what can be read.
type Amendment struct {
	Activate  []catalog.Ref // which also lifts their state
	Candidate []catalog.Ref
	Retire    []catalog.Ref
	Allow     []catalog.Ref // lifts their state
	Unpin     []string
	// RetireInBulk is Retire for versions that nobody has named one by one, so it is checked more.
	RetireInBulk []catalog.Ref
}

// Keep returns the amendment that gives fresh content the pins and states of the release
// before it. A pin on what was then the latest version yields to the fresh content's own,
// unless that would activate a candidate or a retired version.
func Keep(before, fresh bundle.Content) (a Amendment) {
	limited, repinned := map[catalog.Ref]bool{}, map[string]int{}
	for _, v := range before.Versions {
		ref := catalog.Ref{Subject: v.Subject, Version: v.Version}
		limited[ref] = v.State != ""
		switch v.State {
		case bundle.Candidate:
			a.Candidate = append(a.Candidate, ref)
		case bundle.Retired:
			a.Retire = append(a.Retire, ref)
		}
	}
	for _, s := range fresh.Subjects {
		repinned[s.Name] = s.Active
	}
	for _, s := range before.Subjects {
		now := catalog.Ref{Subject: s.Name, Version: repinned[s.Name]}
		if s.Active != 0 && (s.Active != s.Latest || now.Version == 0 || limited[now]) {
			a.Activate = append(a.Activate, catalog.Ref{Subject: s.Name, Version: s.Active})
		}
	}
	return a
}

// RetireMatching adds the versions of the content that the patterns select.
func (a *Amendment) RetireMatching(patterns []catalog.Pattern, content bundle.Content) error {
	var known []catalog.Ref
	for _, v := range content.Versions {
		known = append(known, catalog.Ref{Subject: v.Subject, Version: v.Version})
	}
	for _, pattern := range patterns {
		refs, exact, err := pattern.Select(known)
		switch {
		case err != nil:
			return err
		case exact:
			a.Retire = append(a.Retire, refs...)
		default:
			a.RetireInBulk = append(a.RetireInBulk, refs...)
		}
	}
	return nil
}

// Apply returns a changed copy of the content.
func (a Amendment) Apply(content bundle.Content) (bundle.Content, error) {
	content.Subjects, content.Versions = slices.Clone(content.Subjects), slices.Clone(content.Versions)
	set, err := bundle.NewSet(&bundle.Bundle{Content: content}) // its records are the copy's own
	if err != nil {
		return content, err
	}
	taken := slices.DeleteFunc(slices.Clone(a.RetireInBulk), func(t catalog.Ref) bool { return !isWritable(set.Version(t.Subject, t.Version)) })
	states := map[catalog.Ref]bundle.State{}
	for state, targets := range map[bundle.State][]catalog.Ref{"": slices.Concat(a.Activate, a.Allow), bundle.Candidate: a.Candidate, bundle.Retired: slices.Concat(a.Retire, a.RetireInBulk)} {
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
		// A mirror keeps a pin whose version is deleted later, and that must not block other changes.
		if v := set.Version(subject.Name, subject.Active); v != nil && (v.State != "" || v.Deleted && pins[subject.Name] != 0) {
			return content, fmt.Errorf("version %d of subject %q cannot be both active and %s; give another with --active", v.Version, v.Subject, stateOf(v, 0))
		}
	}
	return content, a.checkBulk(set, taken)
}

// checkBulk refuses to retire in bulk a version that a declared producer writes, or a subject's
// last writable one. The set is amended, and taken holds what was writable before.
func (a Amendment) checkBulk(set *bundle.Set, taken []catalog.Ref) error {
	const override = "if you mean that, also name the version in a --retire with no glob"
	newest := map[string]int{}
	for _, t := range taken {
		newest[t.Subject] = max(newest[t.Subject], t.Version)
	}
	for _, t := range taken {
		if slices.Contains(a.Retire, t) {
			continue
		}
		producers := set.Subject(t.Subject).Producers
		for _, name := range slices.Sorted(maps.Keys(producers)) {
			if producers[name] == t.Version {
				return fmt.Errorf("%s would be retired, but the bundle declares that %s writes it; %s", t, name, override)
			}
		}
		if t.Version == newest[t.Subject] && !slices.ContainsFunc(set.Versions(t.Subject), isWritable) {
			return fmt.Errorf("%s would be retired, but is the subject's last writable version; %s", t, override)
		}
	}
	return nil
}

func isWritable(v *bundle.Version) bool { return v != nil && v.State == "" && !v.Deleted }
