package pull

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/pull/bulk"
	"github.com/schemacar/schemacar/schema"
)

// A Difference is a version or a setting on which the registry disagrees with a release.
type Difference struct {
	Subject string    `json:"subject"`
	Version int       `json:"version"`
	ID      schema.ID `json:"id"`
	// Kind is drift, missing, deleted or undeleted for a version, and else config, alias or association.
	Kind    string `json:"kind"`
	Route   string `json:"route,omitempty"` // that gives the setting
	Message string `json:"message"`
}

func (d Difference) Error() string { return d.Message }

func differs(kind, format string, args ...any) error {
	return Difference{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Confirm returns a version of the registry, if that is the one which a release means.
// If not, the error is a Difference or registry.ErrNoVersion. An ID of 0 stands for any.
func (p *Puller) Confirm(ctx context.Context, ref catalog.Ref, id int, isOurs func(schema.Version) (bool, error)) (schema.Version, error) {
	theirs, _, err := p.reader.Version(ctx, ref.Subject, ref.Version)
	if err != nil {
		return theirs, err
	}
	if theirs.Subject != ref.Subject {
		return theirs, differs("drift", "the registry answers for it with subject %q", theirs.Subject)
	}
	if id != 0 && theirs.ID != id {
		return theirs, differs("drift", "the registry has id %d under this number, not id %d", theirs.ID, id)
	}
	if same, err := isOurs(theirs); err != nil || !same {
		return theirs, cmp.Or(err, differs("drift", "the registry has another schema under that number"))
	}
	return theirs, nil
}

// Compare asks the registry for every version, config and association of a bundle.
// The registry may have deleted a version that the bundle lets nobody write.
func (p *Puller) Compare(ctx context.Context, b *release.Release) ([]Difference, error) {
	differences := []Difference{}
	// check queues a comparison. about is a Difference that so far says only where.
	check := func(what string, about Difference, compare task) {
		p.enqueue(what, func(ctx context.Context) error {
			err := compare(ctx)
			found, ok := errors.AsType[Difference](err)
			if !ok {
				return err
			}
			about.Kind, about.Message = found.Kind, found.Message
			p.mu.Lock()
			defer p.mu.Unlock()
			differences = append(differences, about)
			return nil
		})
	}
	for _, v := range b.Versions {
		about := Difference{Subject: v.Subject, Version: v.Version, ID: v.SchemaID()}
		check(fmt.Sprintf("subject %q, version %d", v.Subject, v.Version), about, func(ctx context.Context) error { return p.compareVersion(ctx, &v) })
	}
	subjectOf := map[string]string{registry.Config("", false).URI: ""} // of each config
	for _, s := range b.Subjects {
		subjectOf[registry.Config(s.Name, false).URI], subjectOf[registry.Config(s.Name, true).URI] = s.Name, s.Name
		subjectOf[registry.Config(schema.Beside(s.Name, ""), false).URI] = schema.Beside(s.Name, "")
		if listed := b.Set.Snapshot(registry.Versions(s.Name).URI); listed != nil {
			check(listed.URI, Difference{Subject: s.Name, Route: listed.URI}, func(ctx context.Context) error { return p.compareNumbers(ctx, b.Set, s.Name, listed) })
		}
	}
	for _, s := range b.Snapshots {
		if subject, isConfig := subjectOf[s.URI]; isConfig {
			check(s.URI, Difference{Subject: subject, Route: s.URI}, func(ctx context.Context) error { return p.compareConfig(ctx, subject, s) })
		} else if registry.IsAssociations(s.URI) {
			check(s.URI, Difference{Route: s.URI}, func(ctx context.Context) error { return p.compareAssociations(ctx, s) })
		}
	}
	p.reader = bulk.List(ctx, p.Client, wholeSubjects(b.Set))
	err := p.drain(ctx)
	differing := map[string]bool{}
	for _, d := range differences {
		differing[d.Route] = true
	}
	// An effective config only repeats what differs in the subject's own, its context's or the global one.
	differences = slices.DeleteFunc(differences, func(d Difference) bool {
		return d.Subject != "" && d.Route == registry.Config(d.Subject, true).URI &&
			(differing[registry.Config(d.Subject, false).URI] || differing[registry.Config("", false).URI] ||
				differing[registry.Config(schema.Beside(d.Subject, ""), false).URI])
	})
	slices.SortFunc(differences, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), a.Version-b.Version, cmp.Compare(a.Route, b.Route))
	})
	return differences, err
}

// wholeSubjects returns those of which a set has every version. One that was built may have few of many.
func wholeSubjects(set *bundle.Set) []string {
	return slices.DeleteFunc(set.Subjects(), func(subject string) bool {
		listed := set.Snapshot(registry.Versions(subject).Deleted(true).URI)
		return listed == nil || int(gjson.Get(listed.Body, "#").Int()) > len(set.Versions(subject))
	})
}

func (p *Puller) compareVersion(ctx context.Context, v *bundle.Version) error {
	defer p.reader.Forget(refOf(*v))
	ours, err := v.Decode()
	if err != nil {
		return err
	}
	byID, err := p.reader.ByID(ctx, v.ID, schema.Beside(v.Subject, ""), refOf(*v))
	if err != nil {
		return err
	}
	if byID.OK() && !byID.Gives(ours.Definition) {
		return differs("drift", "the registry binds id %d to another schema", v.ID)
	}
	if v.Purged { // the registry is right to lack it, and may have used its number again
		return nil
	}
	theirs, err := p.Confirm(ctx, catalog.Ref{Subject: v.Subject, Version: v.Version}, v.ID, func(theirs schema.Version) (bool, error) {
		return schema.Same(theirs.Definition, ours.Definition), nil
	})
	missing, writable := errors.Is(err, registry.ErrNoVersion), !v.Deleted && v.State != bundle.Retired
	switch {
	case missing && writable && !errors.Is(err, registry.ErrHidden):
		return differs("missing", "the registry does not have this version")
	case writable && (missing || theirs.Deleted && err == nil):
		return differs("deleted", "the registry has deleted this version, and the bundle still lets it be written")
	case missing && byID.Missing():
		p.warn("the registry lacks id %d (subject %q, version %d), so only a bundle can read the messages that carry it", v.ID, v.Subject, v.Version)
	case missing:
	case err != nil:
		return err
	case v.Deleted && !theirs.Deleted:
		return differs("undeleted", "this version was deleted, and the registry has it live again")
	}
	return nil
}

// compareNumbers finds the lost deletes of versions that are not bundled, such as permanent
// ones. A number above those that the bundle knows is taken for a new version.
func (p *Puller) compareNumbers(ctx context.Context, set *bundle.Set, subject string, listed *bundle.Snapshot) error {
	var known []int
	if err := json.Unmarshal([]byte(listed.Body), &known); err != nil {
		return err
	}
	highest, cut := slices.Max(append(known, 0)), registry.MayBeCut(known)
	for _, v := range set.Versions(subject) {
		known = append(known, v.Version)
		if !cut { // past the end of a list that was cut, the bundle knows nothing of what it does not hold
			highest = max(highest, v.Version)
		}
	}
	live, _, err := p.reader.Numbers(ctx, subject, false)
	if revived := slices.DeleteFunc(live, func(number int) bool { return number > highest || slices.Contains(known, number) }); len(revived) > 0 {
		return differs("undeleted", "the versions %v were deleted, and the registry has them live again", revived)
	}
	return err
}

func (p *Puller) compareConfig(ctx context.Context, subject string, ours bundle.Snapshot) error {
	reply, err := p.reader.Config(ctx, subject, ours.URI != registry.Config(subject, false).URI)
	if err = cmp.Or(err, reply.Refusal()); err != nil {
		return err
	}
	was, now := registry.SettingsIn([]byte(ours.Body)), registry.SettingsIn(reply.Body)
	changed := registryjson.Changed(ours.Body, string(reply.Body), "error_code", "message")
	switch {
	case was.Alias != now.Alias:
		return differs("alias", "the alias is %q in the bundle, and %q in the registry", was.Alias, now.Alias)
	case len(changed) > 0: // their values are not shown, since metadata may be sensitive
		return differs("config", "the bundle and the registry differ in %s", strings.Join(changed, ", "))
	}
	return nil
}

func (p *Puller) compareAssociations(ctx context.Context, ours bundle.Snapshot) error {
	was := registry.SubjectsIn([]byte(ours.Body))
	reply, err := p.reader.Associations(ctx, registry.List(ours.URI))
	if err = cmp.Or(err, reply.Refusal()); err != nil {
		return err
	}
	if now := registry.SubjectsIn(reply.Body); !slices.Equal(was, now) {
		return differs("association", "the topic's subjects are %q in the bundle, and %q in the registry", was, now)
	}
	return nil
}
