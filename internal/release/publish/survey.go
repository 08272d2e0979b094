package publish

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/schema"
)

// A survey is what a few lists show of the whole registry.
type survey struct {
	contexts      []string
	contextsMoved bool
	highest       map[string]int    // ID, by context
	lists         []bundle.Snapshot // of the subjects
	elsewhere     []string          // as in bundle.Traits
	census        pull.Census
	// signs has the subjects that seem to differ from the mirror's, each with how.
	signs map[string]string
}

func (p *lists) wants(subject string) bool {
	return pull.Follows(p.mirror.Set, subject) || p.Selection.Selects(subject)
}

// survey reads the IDs first, so whatever comes after the lists were read has an ID for the next round to find.
func (p *lists) survey(ctx context.Context) (s survey, err error) {
	s.signs = map[string]string{}
	if s.contexts, s.contextsMoved, err = p.contexts(ctx); err != nil {
		return s, err
	}
	if s.highest, err = p.checkIDs(ctx, p.mirror.Set, s.contexts); err != nil {
		return s, err
	}
	// What a restore has not written yet would pass for deleted.
	if restoring, err := p.Client.Restoring(ctx); err != nil || restoring {
		return s, cmp.Or(err, fmt.Errorf("%w, and a restore is unfinished", errLost))
	}
	count, err := p.compareSubjects(ctx, &s)
	if err != nil {
		return s, err
	}
	return s, p.compareLatest(ctx, &s, count)
}

func (p *lists) contexts(ctx context.Context) (names []string, moved bool, err error) {
	names, reply, err := p.Client.Contexts(ctx)
	before := p.mirror.Set.Snapshot(registry.Contexts().URI)
	moved = reply.OK() && (before == nil || len(gjson.Parse(before.Body).Array()) != len(names))
	return slices.Compact(slices.Sorted(slices.Values(append(names, schema.DefaultContext)))), moved, err
}

// compareSubjects finds the subjects that are new or deleted. It returns how many are live.
func (p *lists) compareSubjects(ctx context.Context, s *survey) (int, error) {
	live, stored := map[string]bool{}, map[string]bool{}
	for deletedToo, listed := range map[bool]map[string]bool{false: live, true: stored} {
		call := registry.Subjects().Deleted(deletedToo)
		names, reply, err := registry.ReadAll[string](ctx, p.Client, call)
		if err = cmp.Or(err, reply.Err()); err != nil {
			return 0, fmt.Errorf("the list of subjects: %w", err)
		}
		s.census.Listed = append(s.census.Listed, names...)
		for _, name := range names {
			listed[schema.Qualify(schema.DefaultContext, name)] = true
		}
		s.lists = append(s.lists, bundle.Snapshot{URI: call.URI, Status: reply.Status, Body: string(reply.Body)})
	}
	all := map[string]bool{}
	if len(s.contexts) > 1 && !spansContexts(stored) {
		others, err := p.Client.SubjectsOfContexts(ctx, s.census.Heard)
		if err != nil {
			return 0, err
		}
		s.census.Elsewhere = others
		for _, subject := range others {
			all[subject] = true
		}
	}
	for subject := range stored {
		all[subject] = true
	}
	set := p.mirror.Set
	for subject := range all {
		if _, name := schema.SplitSubject(subject); name != subject {
			s.elsewhere = append(s.elsewhere, bundle.NameDigest(name))
		}
		if p.wants(subject) && (!pull.Follows(set, subject) || stored[subject] && live[subject] != (latestOf(set, subject) > 0)) {
			s.signs[subject] = fmt.Sprint("listed, live: ", live[subject])
		}
	}
	for _, subject := range p.Selection.Literals() {
		if !pull.Follows(set, subject) && !all[subject] {
			s.signs[subject] = "named"
		}
	}
	for _, subject := range set.Subjects() {
		if pull.Follows(set, subject) && !all[subject] {
			s.signs[subject] = "not listed"
		}
	}
	return len(live), nil
}

func spansContexts(subjects map[string]bool) bool {
	for subject := range subjects {
		if context, _ := schema.SplitSubject(subject); context != schema.DefaultContext {
			return true
		}
	}
	return false
}

func recordOf(set *bundle.Set, subject string) *bundle.Subject {
	return cmp.Or(set.Subject(subject), &bundle.Subject{})
}

func latestOf(set *bundle.Set, subject string) int { return recordOf(set, subject).Latest }

// compareLatest finds a new version that has an old ID, a latest version that was deleted, and a new alias.
func (p *lists) compareLatest(ctx context.Context, s *survey, subjects int) error {
	latest, cut, err := p.listLatest(ctx, subjects, len(s.contexts) > 1)
	if err == nil && !cut {
		err = p.askLatest(ctx, latest)
	}
	if err != nil {
		return fmt.Errorf("the latest versions: %w", err)
	}
	set := p.mirror.Set
	for subject, v := range latest {
		ours := set.Version(subject, latestOf(set, subject))
		if p.wants(subject) && (ours == nil || ours.Version != v.Version || ours.ID != v.ID || gjson.Parse(ours.Schema).Str != v.Text) {
			s.signs[subject] = fmt.Sprint("latest: ", v.Version, v.ID, crc32.ChecksumIEEE([]byte(v.Text)))
		}
		for _, alias := range v.Aliases {
			_, name := schema.SplitSubject(alias)
			s.elsewhere = append(s.elsewhere, bundle.NameDigest(name))
			if p.wants(alias) && schema.Beside(alias, recordOf(set, alias).Alias) != subject {
				s.signs[alias] = "alias of " + subject
			}
		}
	}
	return nil
}
