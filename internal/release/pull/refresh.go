package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/release"
	"github.com/schemacar/schemacar/internal/release/pull/bulk"
	"github.com/schemacar/schemacar/schema"
)

// ErrRebound reports a registry that contradicts what was read from it before.
var ErrRebound = errors.New("the registry binds an id to another schema than before")

// A base is what was pulled earlier, and is not read again without a reason.
type base struct {
	*bundle.Set
	versions []bundle.Version
	isMirror bool
}

// onlyShares reports whether a version is there only because it has the ID of one in a subject that is followed.
func (b base) onlyShares(v *bundle.Version) bool { return !v.Purged && !Follows(b.Set, v.Subject) }

// Follows reports whether a set has a subject as a whole, and not just some versions that share their IDs with another's.
func Follows(set *bundle.Set, subject string) bool {
	record := set.Subject(subject)
	return record != nil && (record.Alias != "" || record.Skipped) || set.Snapshot(registry.Versions(subject).Deleted(true).URI) != nil
}

// stored returns a version that was read, and that the registry is thought to have, or nil.
func (b base) stored(subject string, number int) *bundle.Version {
	if v := b.Version(subject, number); v != nil && !v.Inferred && !v.Purged {
		return v
	}
	return nil
}

// unsure returns the numbers to read: the new ones, those deleted or brought back, and
// the highest of the rest. Numbers are used again from the top, so that one vouches for the others.
func (b base) unsure(subject string, all, live []int, thorough bool) (numbers []int) {
	vouched := false
	for _, number := range slices.Backward(all) {
		known := b.stored(subject, number)
		same := known != nil && known.Deleted != slices.Contains(live, number)
		if thorough || !same || !vouched {
			numbers = append(numbers, number)
		}
		vouched = vouched || same
	}
	slices.Reverse(numbers)
	return numbers
}

// A Change says what to read again.
type Change struct {
	Subjects []string
	// Thorough reads every version of those subjects, with its keys and its topic's associations.
	Thorough bool
	// Settings reads what holds for the whole registry, and what the selection names besides its globs.
	Settings bool
}

// Refresh returns a release's content, with a part of it read again. It keeps the pins and
// states, and every ID and key: a version that the registry no longer has stays as a purged one.
// found is the subjects that topics and applications have led to. They are not read, so that they cannot fail the rest.
func (p *Puller) Refresh(ctx context.Context, before *release.Release, s Selection, change Change) (content bundle.Content, found []string, err error) {
	traits := before.Traits
	traits.Cluster = cmp.Or(p.traits.Cluster, traits.Cluster)
	next := newPuller(p.Client, p.options, traits)
	next.base, next.exclude = base{before.Set, before.Versions, true}, qualified(s.Exclude)
	var wholly []string
	for _, subject := range change.Subjects {
		thorough := change.Thorough || !Follows(before.Set, subject)
		if next.subjectAgain(subject, thorough); thorough {
			wholly = append(wholly, subject)
		}
	}
	next.reader = bulk.List(ctx, p.Client, wholly)
	if change.Settings {
		next.traits.Elsewhere = nil
		next.named(s)
		err = next.drainWithSettings(ctx)
	} else if err = next.drain(ctx); err == nil {
		next.modes()
		err = next.drain(ctx)
	}
	if err != nil {
		return content, nil, err
	}
	replaced, err := next.addVersionsOf(before)
	if err != nil {
		return content, nil, err
	}
	next.addRecordsOf(before)
	content, err = next.assemble(replaced)
	dropEmpty(&content)
	return content, next.found, err
}

// addVersionsOf adds those that were not read again, and returns those whose numbers have gone to other schemas.
func (p *Puller) addVersionsOf(before *release.Release) (replaced []bundle.Version, err error) {
	for _, v := range p.versions {
		context, _ := schema.SplitSubject(v.Subject)
		if holders := before.Set.Holders(context, v.ID); len(holders) > 0 && !holders[0].SameSchema(&v) {
			return nil, fmt.Errorf("%w: id %d was version %d of subject %q, and is now version %d of %q", ErrRebound, v.ID, holders[0].Version, holders[0].Subject, v.Version, v.Subject)
		}
	}
	displaced := slices.DeleteFunc(slices.Clone(before.Versions), func(old bundle.Version) bool {
		now, read := p.versions[refOf(old)]
		return old.Replaced || !read || now.ID == old.ID
	})
	for _, old := range before.Versions {
		old.Dangling = old.Dangling || slices.ContainsFunc(displaced, func(other bundle.Version) bool { return old.RefersTo(&other) })
		shared := sharedID{schema.Beside(old.Subject, ""), old.ID}
		if _, listed := p.holders[shared]; !listed && old.Holders != "" {
			p.holders[shared] = holders{list: old.Holders}
		}
		_, name := schema.SplitSubject(old.Subject)
		if bare := (catalog.Ref{Subject: name, Version: old.Version}); old.Bare && p.bare[bare] == "" {
			p.bare[bare] = old.Subject
		}
		now, read := p.versions[refOf(old)]
		read = read && (!old.Replaced || now.ID == old.ID)
		numbers, listed := p.numbers[old.Subject]
		switch {
		case read && now.ID == old.ID:
			now.State, now.Note = old.State, old.Note
			p.versions[refOf(old)] = now
		case read || old.Replaced:
			old.Displace()
			replaced = append(replaced, old)
		case p.holders[shared].listed != nil && !p.holders[shared].listed[refOf(old)] && p.base.onlyShares(&old):
			old.Deleted, old.Purged = true, true // all we know is that it is not live, and nothing will tell us more
			p.versions[refOf(old)] = old
		case listed && p.subjects[old.Subject].Alias == "" && !slices.Contains(numbers, old.Version):
			old.Deleted, old.Purged = true, true
			fallthrough
		default:
			p.versions[refOf(old)] = old
		}
	}
	return replaced, nil
}

// addRecordsOf adds the subjects and snapshots that were not read again, and all that a release has said of a subject.
func (p *Puller) addRecordsOf(before *release.Release) {
	for _, old := range before.Subjects {
		if now, read := p.subjects[old.Name]; read {
			old.Alias, old.Compatibility, old.Latest, old.Skipped = now.Alias, now.Compatibility, now.Latest, false
		}
		p.subjects[old.Name] = old
	}
	for _, old := range before.Snapshots {
		if _, read := p.snapshots[old.URI]; IsKey(old) {
			p.keepOldKey(old)
		} else if !read {
			p.snapshots[old.URI] = old
		}
	}
}
