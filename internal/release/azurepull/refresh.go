package azurepull

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/schema"
)

// Refresh is that of a pull.Puller: it reads some subjects again, and keeps every pin, state and ID.
func (p *Puller) Refresh(ctx context.Context, before *release.Release, s pull.Selection, change pull.Change) (content bundle.Content, found []string, err error) {
	if change.Settings {
		if found, err = p.used(ctx, before.Set, s); err != nil {
			return content, nil, err
		}
	}
	listings, err := each(ctx, p, change.Subjects, func(ctx context.Context, subject string) (listing, error) {
		l, err := p.list(ctx, before.Set, subject, change.Thorough)
		if err != nil {
			return l, fmt.Errorf("subject %q: %w", subject, err)
		}
		return l, nil
	})
	if err != nil {
		return content, nil, err
	}
	numbers, unread := map[string][]int{}, []catalog.Ref(nil)
	for i, l := range listings {
		numbers[change.Subjects[i]], unread = l.numbers, append(unread, l.unread...)
	}
	read, err := each(ctx, p, unread, func(ctx context.Context, ref catalog.Ref) (bundle.Version, error) {
		v, err := p.Client.Version(ctx, ref.Subject, ref.Version)
		if err != nil {
			return bundle.Version{}, fmt.Errorf("subject %q, version %d: %w", ref.Subject, ref.Version, err)
		}
		return Record(v), nil
	})
	if err != nil {
		return content, nil, err
	}
	versions, err := merge(before.Set, before.Versions, numbers, read)
	content = Content(before.Subjects, versions)
	content.Traits, content.Snapshots = before.Traits, withSpellings(before.Snapshots, s.Spellings, versions)
	for i := range content.Subjects {
		if _, listed := numbers[content.Subjects[i].Name]; listed {
			content.Subjects[i].Skipped = false
		}
	}
	return content, found, err
}

// A listing is the numbers that a subject has, and those of its versions that must be read.
type listing struct {
	numbers []int
	unread  []catalog.Ref
}

// list lets the highest version that the set has vouch for the others: a subject is only ever deleted as a whole, and then gets new IDs.
func (p *Puller) list(ctx context.Context, set *bundle.Set, subject string, thorough bool) (l listing, err error) {
	if l.numbers, err = p.Client.Numbers(ctx, subject); err != nil {
		return l, err
	}
	if len(l.numbers) == 0 && set.Count(subject) == 0 {
		p.warn("subject %q is not bundled: the registry does not have it", subject)
	}
	vouched := false
	for _, number := range slices.Backward(l.numbers) {
		known := set.Version(subject, number)
		holds := known != nil && !known.Deleted && !thorough
		if holds && !vouched {
			now, err := p.Client.Version(ctx, subject, number)
			if err != nil {
				return l, err
			}
			record := Record(now)
			vouched = now.ID == known.ID && known.SameSchema(&record)
			holds, thorough = vouched, !vouched
		}
		if !holds {
			l.unread = append(l.unread, catalog.Ref{Subject: subject, Version: number})
		}
	}
	return l, nil
}

// merge returns the versions that were read, and the earlier ones, which are of the set. Of those, one that its subject no longer lists stays as purged.
func merge(set *bundle.Set, earlier []bundle.Version, numbers map[string][]int, read []bundle.Version) (kept []bundle.Version, err error) {
	fresh := map[catalog.Ref]*bundle.Version{}
	for i, v := range read {
		if old := set.FirstHolder(schema.DefaultContext, v.ID); old == nil {
			read[i].State = stateOf(set, &v)
		} else if !old.SameSchema(&v) {
			return nil, fmt.Errorf("%w: id %s was version %d of subject %q", pull.ErrRebound, v.SchemaID(), old.Version, old.Subject)
		}
		fresh[catalog.Ref{Subject: v.Subject, Version: v.Version}] = &read[i]
	}
	for _, old := range earlier {
		now := fresh[catalog.Ref{Subject: old.Subject, Version: old.Version}]
		switch live, listed := numbers[old.Subject]; {
		case now != nil && now.ID == old.ID:
			now.State, now.Note = old.State, old.Note
			continue
		case now != nil:
			old.Displace()
		case listed && !slices.Contains(live, old.Version):
			old.Deleted, old.Purged = true, true
		}
		kept = append(kept, old)
	}
	return append(kept, read...), nil
}

// stateOf returns the state that a schema had before its subject was deleted, so that registering it again lifts no limit.
func stateOf(set *bundle.Set, again *bundle.Version) (state bundle.State) {
	for old := range set.Each(again.Subject) {
		if old.State != "" && old.SameSchema(again) {
			state = old.State
		}
	}
	return state
}

// withSpellings adds to some snapshots each spelling whose version is still the one that its sidecar saw.
func withSpellings(snapshots []bundle.Snapshot, spellings []bundle.Spelling, versions []bundle.Version) []bundle.Snapshot {
	for _, s := range spellings {
		isSeen := func(v bundle.Version) bool {
			return v.OpaqueID == s.ID && !v.Deleted && bundle.TextDigest(gjson.Parse(v.Schema).Str) == s.Schema
		}
		if fresh := s.Snapshot(); slices.ContainsFunc(versions, isSeen) {
			snapshots = append(slices.DeleteFunc(slices.Clone(snapshots), func(old bundle.Snapshot) bool { return old.URI == fresh.URI }), fresh)
		}
	}
	return snapshots
}

// Content returns that of some versions. It has a record for each subject that has a live version or an earlier record.
func Content(earlier []bundle.Subject, versions []bundle.Version) bundle.Content {
	latest := map[string]int{}
	for _, v := range versions {
		if !v.Deleted {
			latest[v.Subject] = max(latest[v.Subject], v.Version)
		}
	}
	records := slices.Clone(earlier)
	for i, s := range records {
		records[i].Latest = latest[s.Name]
		delete(latest, s.Name)
	}
	for name, number := range latest {
		records = append(records, bundle.Subject{Name: name, Latest: number})
	}
	return bundle.Content{API: schema.Azure, Subjects: records, Versions: versions}
}
