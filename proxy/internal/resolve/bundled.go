package resolve

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// Bundled is one release, as far as no fact overrules it.
type Bundled struct {
	Set    *bundle.Set
	Parser *Parser

	api    API
	facts  *facts.Book
	loaded map[int64]int64 // from a bundle's time of observation, which identifies it, to our time of first serving it

	nearMisses *nearMisses // nil in a rehearsal, whose refusals nobody reads
}

func newBundled(set *bundle.Set, api API, book *facts.Book, parser *Parser) *Bundled {
	return &Bundled{Set: set, Parser: parser, api: api, facts: book, loaded: map[int64]int64{}}
}

func placeOf(held *bundle.Version) query.Place {
	context, _ := schema.SplitSubject(held.Subject)
	return query.Place{Context: context, ID: held.SchemaID(), Subject: held.Subject, Version: held.Version}
}

// some reports whether a test is true of any of the versions.
func some(versions iter.Seq[bundle.Version], test func(bundle.Version) bool) bool {
	for held := range versions {
		if test(held) {
			return true
		}
	}
	return false
}

func hasState(held bundle.Version) bool { return held.State != "" }

// Unread refuses a question if a text could not be read, for damage or for lack of
// room. That text would otherwise look absent, and so unknown or not forbidden.
func (b *Bundled) Unread(q query.Query) (refusal query.Answer, refused bool) {
	if err := b.Set.Err(); err != nil {
		return query.Refusal(query.FromBundle, query.Unavailable, "%s cannot be given: %s.", q.Sought(), err.Error()).
			Then("Try again, since the bundle is being loaded anew. If it lasts, check the disk of --cache-dir."), true
	}
	if err := q.Caller.Cramped(); err != nil {
		return query.Refusal(query.FromBundle, query.Limit, "%s is long, and %s.", q.Sought(), err.Error()).Then(tryAgain), true
	}
	return refusal, false
}

func (b *Bundled) since(observed time.Time) int64 { return b.loaded[observed.UnixNano()] }

// Holders returns the bundled versions that have a place's ID.
func (b *Bundled) Holders(p query.Place) iter.Seq[bundle.Version] {
	return b.Set.EachHolder(cmp.Or(p.Context, schema.DefaultContext), p.ID.Number())
}

// FirstHolder returns one of Holders, or nil.
func (b *Bundled) FirstHolder(p query.Place) *bundle.Version {
	return b.Set.FirstHolder(cmp.Or(p.Context, schema.DefaultContext), p.ID.Number())
}

// Target returns the subject that the registry answers for: an alias's target, or else the subject.
func (b *Bundled) Target(subject string) string {
	record := b.Set.Subject(subject)
	if record == nil || record.Alias == "" || b.facts.At(facts.ConfigChanged, subject) > b.since(record.Observed) {
		return subject
	}
	context, _ := schema.SplitSubject(subject)
	return schema.Qualify(context, record.Alias)
}

// pin returns the version that a subject's "latest" means in this release, or nil.
func (b *Bundled) pin(subject string) *bundle.Version {
	if record := b.Set.Subject(subject); record != nil {
		return b.Set.Version(subject, record.Active)
	}
	return nil
}

// state returns the limit on writing with a version. Some registries answer a registration with no version's number.
func (b *Bundled) state(p query.Place) (state bundle.State) {
	subject := b.Target(p.Subject)
	for held := range b.Holders(p) {
		if held.Subject == subject && (held.Version == p.Version || p.Version == 0) {
			state = held.State
		}
	}
	return state
}

// Ambiguous reports whether the registry was seen to bind a bundled ID to another schema.
func (b *Bundled) Ambiguous(p query.Place) bool {
	theirs := b.facts.Get(facts.OfID(facts.Drifted, cmp.Or(p.Context, schema.DefaultContext), p.ID, 0).Key).Value
	if theirs == "" || b.FirstHolder(p) == nil {
		return false
	}
	ours, ok := b.api.Bundled(b.FirstHolder(p), query.ByID, "")
	return !ok || theirs != fingerprint(ours.Body.Definition())
}

// Drift returns the ambiguous IDs, sorted.
func (b *Bundled) Drift() (ids []query.Place) {
	for _, f := range b.facts.Drift() {
		if id := (query.Place{Context: f.Name, ID: f.ID}); b.Ambiguous(id) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, query.Place.Compare)
	return ids
}

func fingerprint(d schema.Definition) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %v %q %q %q", d.Language(), d.References, d.Metadata, d.RuleSet, d.Text)))
}

// Holder returns a bundled version that has the ID in a question. The registry
// looks for an unqualified subject in every context, so the ID of some other
// subject will do only if no subject is named, or the bundle knows where that search ends.
func (b *Bundled) Holder(q query.Query) (held *bundle.Version) {
	subject := b.Target(q.Subject)
	context, name := schema.SplitSubject(subject)
	id := query.Place{Context: context, ID: q.ID}
	if name != "" {
		for holder := range b.Holders(id) {
			if holder.Subject == subject && (held == nil || !holder.Deleted) {
				held = new(holder)
			}
		}
	}
	if found := b.Set.NamesakeByID(subject, q.ID.Number()); held == nil && found != nil && b.facts.At(facts.VersionsChanged, subject) < b.since(found.Observed) {
		return found
	}
	if held == nil && (name == "" || context == schema.DefaultContext && b.Set.StaysInDefault(name)) {
		return b.FirstHolder(id)
	}
	return held
}

// deletionOf returns how far a bundled version is gone, by the bundle's word or by what we have seen.
func (b *Bundled) deletionOf(held *bundle.Version) facts.Deletion {
	how := b.facts.BundledDeletion(placeOf(held), b.since(held.Observed))
	switch {
	case held.Purged:
		return facts.Worst(how, facts.Hard)
	case held.Deleted:
		return facts.Worst(how, facts.Soft)
	}
	return how
}

// Visible reports whether a read by number gives a bundled version.
func (b *Bundled) Visible(held *bundle.Version, includeDeleted bool) bool {
	return !b.deletionOf(held).Hides(includeDeleted)
}

// read answers a question for one schema.
func (b *Bundled) read(q query.Query) (query.Answer, bool) {
	var held *bundle.Version
	switch q.Kind {
	case query.ByID:
		held = b.Holder(q)
	case query.ByGUID:
		held = b.Set.ByGUID(q.GUID)
	case query.ByNumber:
		if held = b.Set.Version(b.Target(q.Subject), q.Version); held != nil && !b.Visible(held, q.Deleted) {
			held = nil
		}
	case query.Latest:
		held = b.pin(b.Target(q.Subject))
	}
	if held == nil || len(q.Options) > 0 {
		return query.Answer{}, false
	}
	a, ok := b.answer(held, q)
	if q.Kind == query.ByID && b.mayBeShadowed(b.Target(q.Subject), held.Subject) {
		a.Keeping = query.Perishable
	}
	return a, ok
}

// mayBeShadowed reports whether an ID that was asked for under one subject, and found under
// another, would mean another schema as soon as some other context got a subject of that name.
func (b *Bundled) mayBeShadowed(asked, found string) bool {
	_, name := schema.SplitSubject(asked)
	return name != "" && asked != found && !b.Set.SingleContext()
}

// answer gives a bundled version in the format of a question, if we can make that format.
func (b *Bundled) answer(held *bundle.Version, q query.Query) (query.Answer, bool) {
	if !q.Caller.MayRead(held.LoadSize()) {
		return query.Answer{}, false
	}
	a, ok := b.api.Bundled(held, q.Kind, q.Format)
	if !ok {
		return a, false
	}
	a.Outcome, a.Source, a.Place = query.Found, query.FromBundle, placeOf(held)
	a.At, a.Observed, a.Live = b.since(held.Observed), held.Observed, !held.Deleted
	if held.Inferred {
		a.Keeping = query.Derived
	}
	if !a.Unformatted {
		return a, true
	}
	a.Unformatted = false
	return b.reformat(a, q.Format, b.Set.Find)
}

func (b *Bundled) reformat(a query.Answer, format string, find schema.Finder) (_ query.Answer, ok bool) {
	b.Parser.Run(func() {
		source, err := schema.Resolve(schema.Qualify(a.Context, a.Subject), a.Body.Definition(), find)
		if err != nil {
			return
		}
		if text, err := source.Format(format); err == nil {
			a, ok = b.api.WithText(a, text), true
		}
	})
	return a, ok
}

// snapshot returns the bundles' record of an answer that may change, whatever has happened since.
func (b *Bundled) snapshot(q query.Query) (a query.Answer, ok bool) {
	switch q.Kind {
	case query.Latest:
		record := b.Set.Subject(b.Target(q.Subject))
		if record == nil || record.Latest == 0 || len(q.Options) > 0 {
			return a, false
		}
		a, ok = b.answer(b.Set.Version(record.Name, record.Latest), q)
		a.Observed = record.Observed
	case query.Versions:
		q.Subject = b.Target(q.Subject)
		a, ok = b.api.Snapshot(b.Set, q)
		a.Subject = q.Subject
	case query.Holders:
		a, ok = b.api.Snapshot(b.Set, q)
		holder := b.Holder(q)
		ok = ok && holder != nil && placeOf(holder).Context == q.Context
	case query.List, query.Config, query.Associations, query.Key:
		a, ok = b.api.Snapshot(b.Set, q)
	}
	if q.Kind == query.Latest || q.Kind == query.Versions || q.Kind == query.List || q.Kind == query.Key && !q.NamesKey() {
		a.Keeping = query.Perishable
	}
	a.At = b.since(a.Observed)
	return a, ok
}

// Associations returns the questions that clients ask about a topic.
func (b *Bundled) Associations(topic string) []query.Query { return b.api.Associations(topic) }

// needs reports whether a fact may overrule something in this release, or says when it was loaded.
func (b *Bundled) needs(f facts.Fact) bool {
	switch f.Kind {
	case facts.Loaded:
		identity, _ := strconv.ParseInt(f.Name, 10, 64)
		return b.loaded[identity] != 0
	case facts.Drifted, facts.Agreed, facts.HoldersChanged:
		return b.FirstHolder(query.Place{Context: f.Name, ID: f.ID}) != nil
	case facts.Refuted:
		return b.Set.Snapshot(f.Name) != nil
	case facts.KeyAdded, facts.KeyAltered:
		kek, _, _ := strings.Cut(f.Name, "\n")
		_, has := b.api.Snapshot(b.Set, query.Query{Kind: query.Key, Resource: kek, Deleted: true})
		return has || b.Set.Err() != nil
	}
	return b.Set.Subject(f.Name) != nil && (f.Number == 0 || b.Set.Version(f.Name, f.Number) != nil)
}
