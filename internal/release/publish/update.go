package publish

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/pull"
)

// due adds to some subjects those that an earlier round has left unread.
func (p *Publisher) due(subjects []string) []string {
	// The user gives up on a subject that cannot be read by excluding it.
	return slices.DeleteFunc(slices.Concat(subjects, p.unsure, slices.Collect(maps.Keys(p.skipped))), func(subject string) bool {
		return p.Selection.Excludes(subject) && recordOf(p.mirror.Set, subject).Skipped
	})
}

// readAgain reads the subjects that are due, and the settings if they have moved or are not known.
func (p *Publisher) readAgain(ctx context.Context, due []string, settingsMoved bool) error {
	if err := p.refresh(ctx, pull.Change{Subjects: due, Settings: settingsMoved || !p.hasSettings}); err != nil {
		return err
	}
	p.unsure, p.hasSettings = nil, true
	return nil
}

func withoutSnapshots(all []bundle.Snapshot, uris ...string) []bundle.Snapshot {
	return slices.DeleteFunc(slices.Clone(all), func(s bundle.Snapshot) bool { return slices.Contains(uris, s.URI) })
}

// hold makes some content the mirror, if a sidecar would take it.
func (p *Publisher) hold(content bundle.Content) error {
	content.API = p.api
	if p.census != nil {
		content.Traits.Coverage = p.census.Coverage(p.Selection, content)
	}
	b, set, err := bundle.NewWithSet(bundle.Header{Name: p.Name, Registry: p.Registry}, content)
	if err == nil {
		p.mirror = &release.Release{Bundle: b, Set: set}
	}
	return err
}

// refresh reads a part of the registry again, and then the subjects that this leads to.
func (p *Publisher) refresh(ctx context.Context, change pull.Change) error {
	for tried := map[string]bool{}; ; {
		for _, subject := range change.Subjects {
			tried[subject] = true
		}
		found, err := p.refreshOrSkip(ctx, change)
		if found = slices.DeleteFunc(found, func(subject string) bool { return tried[subject] }); err != nil || len(found) == 0 {
			return err
		}
		change = pull.Change{Subjects: found}
	}
}

// refreshOrSkip halves a part that fails, until it has found the subjects that cannot be read: those must not stop the mirror.
func (p *Publisher) refreshOrSkip(ctx context.Context, change pull.Change) (found []string, err error) {
	change.Subjects = slices.Compact(slices.Sorted(slices.Values(change.Subjects)))
	if len(change.Subjects) == 0 && !change.Settings {
		return nil, nil
	}
	if found, err = p.tryRefresh(ctx, change); err == nil {
		for _, subject := range change.Subjects {
			delete(p.skipped, subject)
		}
		return found, nil
	}
	if len(change.Subjects) == 0 || reasonOf(err) != Unavailable {
		return nil, err
	}
	if unwell := p.source.check(ctx); unwell != nil {
		return nil, unwell
	}
	if len(change.Subjects) == 1 && !change.Settings {
		return nil, p.skip(change.Subjects[0], err)
	}
	found = nil
	half := len(change.Subjects) / 2
	for _, part := range []pull.Change{
		{Subjects: change.Subjects[:half], Thorough: change.Thorough}, {Subjects: change.Subjects[half:], Thorough: change.Thorough}, {Settings: change.Settings},
	} {
		more, err := p.refreshOrSkip(ctx, part)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

func (p *Publisher) tryRefresh(ctx context.Context, change pull.Change) (found []string, err error) {
	content, found, err := p.source.Refresh(ctx, p.mirror, p.Selection, change)
	if err == nil && purged(content.Versions) > purged(p.mirror.Versions) { // the registry may have lost its data since the round began
		err = p.source.check(ctx)
	}
	if err == nil {
		err = p.repin(&content)
	}
	if err == nil {
		err = p.hold(content)
	}
	return found, err
}

func purged(versions []bundle.Version) (count int) {
	for _, v := range versions {
		if v.Purged {
			count++
		}
	}
	return count
}

// repin moves, with Selection.Pin, each pin that was on the highest live version. It never lets a pin come to mean another schema.
func (p *Publisher) repin(content *bundle.Content) error {
	numbered := make(map[catalog.Ref]*bundle.Version, len(content.Versions))
	for i, v := range content.Versions {
		if !v.Replaced {
			numbered[catalog.Ref{Subject: v.Subject, Version: v.Version}] = &content.Versions[i]
		}
	}
	for i := range content.Subjects {
		s := &content.Subjects[i]
		pin, latest := p.mirror.Set.Version(s.Name, s.Active), numbered[catalog.Ref{Subject: s.Name, Version: s.Latest}]
		heldBack := pin != nil && slices.ContainsFunc(p.mirror.Set.Versions(s.Name), func(v *bundle.Version) bool { return v.Version > pin.Version && !v.Deleted })
		switch {
		case p.Selection.Pin && !heldBack && latest != nil && latest.State == "":
			s.Active = s.Latest
		case pin != nil && numbered[catalog.Ref{Subject: s.Name, Version: s.Active}].ID != pin.ID:
			return fmt.Errorf("the registry has given the number of the active version, %d, to another schema; reissue the mirror with another", s.Active)
		}
	}
	return nil
}

// skip keeps what the mirror has of a subject, less what may be out of date.
func (p *Publisher) skip(subject string, cause error) error {
	if !p.skipped[subject] {
		p.Log.Error("a subject cannot be mirrored, and is tried again in each round; mend it, or leave it out with --exclude", "subject", subject, "error", cause)
	}
	p.skipped[subject] = true
	if !p.source.follows(subject) {
		return nil
	}
	content := p.mirror.Content
	content.Subjects = slices.Clone(content.Subjects)
	if at := slices.IndexFunc(content.Subjects, func(s bundle.Subject) bool { return s.Name == subject }); at >= 0 {
		content.Subjects[at].Latest, content.Subjects[at].Skipped = 0, true
	}
	content.Snapshots = withoutSnapshots(content.Snapshots, registry.Versions(subject).URI, registry.Versions(subject).Deleted(true).URI)
	return p.hold(content)
}
