package resolve

import (
	"slices"

	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// cached is the registry's earlier answers, as far as no fact or bundle overrules them.
type cached struct {
	Store
	bundled *Bundled
}

// load returns what is kept for a question, unless its schema is in doubt.
func (c cached) load(q query.Query) (query.Answer, bool) {
	a, ok := c.Load(q)
	return a, ok && c.believes(q, a)
}

func (c cached) believes(q query.Query, a query.Answer) bool {
	b := c.bundled
	if a.At <= max(b.facts.At(facts.CacheDoubted, ""), b.facts.Get(facts.OfID(facts.Rebound, "", a.ID, 0).Key).At) {
		return false
	}
	// What came after a bundle was compared with it then. A later bundle may have another schema for the ID.
	holder := b.FirstHolder(a.Place)
	if holder == nil || a.Context == "" || !q.Kind.GivesSchema() || a.At > b.since(holder.Observed) {
		return true
	}
	return slices.ContainsFunc(formats, func(format string) bool {
		ours, ok := b.api.Bundled(holder, query.ByID, format)
		return ok && ours.Body.Digest() == a.Body.Digest()
	})
}

// exact returns the registry's answer to this very question, of any age.
func (c cached) exact(q query.Query) (query.Answer, bool) {
	a, ok := c.load(q)
	book := c.bundled.facts
	switch {
	case !ok || a.Keeping == query.Derived:
		return a, false
	case q.NamesKey():
		return a, a.At > changedAt(book, q, a)
	case !q.Fixed():
		a.Keeping = query.Perishable
		return a, a.At > changedAt(book, q, a)
	case q.Kind.Identifies():
		return a, true
	}
	for _, subject := range []string{q.Subject, a.Subject} {
		if book.DeletedSince(subject, a.Version, a.At).Hides(q.Deleted) || a.Version == 0 && book.At(facts.VersionRemoved, subject) > a.At {
			return a, false
		}
	}
	// The registry went to another context because it found no such version in
	// this one. It may have come since, or have been deleted and so left out.
	if a.Context != q.Context && (book.At(facts.VersionsChanged, q.Subject) > a.At || q.Kind == query.ByNumber && q.Deleted && !q.Elsewhere && a.Live) {
		return a, false
	}
	// A config decides where an alias points, and what a POSTed schema matches.
	if (q.Kind != query.ByNumber || a.Subject != q.Subject) && book.At(facts.ConfigChanged, q.Subject) > a.At {
		return a, false
	}
	if q.Kind == query.Register && max(book.RulesSet(q.Subject), book.RulesSet(a.Subject)) > a.At {
		return a, false
	}
	// A match by inheritance rests on the latest version, which a delete may have taken.
	if q.Kind == query.Lookup && a.Outcome == query.Found && book.At(facts.VersionRemoved, a.Subject) > a.At && inherits(q, a.Body.Definition()) {
		return a, false
	}
	return a, a.Live || q.Deleted
}

// changedAt returns when an answer that may change was last seen to.
func changedAt(book *facts.Book, q query.Query, a query.Answer) int64 {
	switch q.Kind {
	case query.List, query.GUIDIDs:
		if q.Constant {
			return 0
		}
		return book.At(facts.ListsChanged, "")
	case query.Associations:
		return book.At(facts.AssociationsChanged, "")
	case query.Key:
		if q.NamesKey() {
			return book.At(facts.KeyAltered, keyName(q))
		}
		return max(book.At(facts.KeyAltered, keyName(q)), book.At(facts.KeyAdded, keyName(q)))
	case query.Config:
		// A change of a context's config is recorded as one of the global config.
		if _, name := schema.SplitSubject(q.Subject); !q.Inherited && name != "" {
			return book.At(facts.ConfigChanged, q.Subject)
		}
		return max(book.At(facts.ConfigChanged, q.Subject), book.At(facts.ConfigChanged, ""))
	case query.Holders:
		at := book.Get(facts.OfID(facts.HoldersChanged, "", q.ID, 0).Key).At
		for _, holder := range a.Places {
			at = max(at, book.At(facts.VersionRemoved, holder.Subject))
		}
		return at
	}
	at := max(book.At(facts.VersionsChanged, q.Subject), book.At(facts.VersionsChanged, a.Subject))
	if a.Subject != "" && a.Subject != q.Subject { // an alias, which a config can move
		at = max(at, book.At(facts.ConfigChanged, q.Subject))
	}
	return at
}

// inFormat returns the schema that a question asks for, in a format, from the answer to it or to a question like it.
func (c cached) inFormat(q query.Query, format string) (query.Answer, bool) {
	q.Format = format
	if a, ok := c.exact(q); ok || !q.Kind.Identifies() {
		return a, ok
	}
	other := q
	if q.Kind == query.ByID {
		other.Subject = schema.Qualify(q.Context, "")
	}
	a, ok := c.load(other)
	if !ok || other.Subject == q.Subject || a.Subject == q.Subject {
		return a, ok
	}
	// The question names a subject, and the answer another or none. The rule is that of Bundled.Holder.
	list, _ := c.load(query.OfID(query.Holders, q.Context, q.ID))
	lists := func(subject string) bool {
		return slices.ContainsFunc(list.Places, func(holder query.Place) bool { return holder.Subject == subject })
	}
	// A list without the answer's own subject may be from when the ID meant another schema.
	holds := lists(q.Subject) && (a.Subject == "" || lists(a.Subject))
	a.Subject, a.Version = "", 0
	return a, holds || q.Context == schema.DefaultContext && c.bundled.Set.SingleContext()
}

// save keeps an answer, unless a later one is there, or with keep any that is not in doubt.
// One from after now comes from a clock that has since been set back.
func (c cached) save(q query.Query, a query.Answer, now int64, keep bool) {
	q.Elsewhere = q.Kind == query.ByNumber && q.Deleted && isNamesake(q.Subject, a.Subject)
	c.Save(q, a, func(old query.Answer) bool {
		isLater := old.At > a.At && old.At <= now
		return c.believes(q, old) && (isLater || keep && old.At > c.bundled.facts.At(facts.Rebuilt, ""))
	})
}

// isNamesake reports whether the registry, asked for a subject, went on to find
// its name in another context. Unlike with an alias, only reads go there.
func isNamesake(asked, found string) bool {
	_, name := schema.SplitSubject(found)
	return asked == name && found != name
}

// hasNamesake reports whether another context's version is cached for a subject and a number, in any spelling.
func (v *View) hasNamesake(subject string, number int) bool {
	for _, format := range formats {
		for _, deleted := range []bool{false, true} {
			q := query.Version(subject, number, format, deleted)
			q.Elsewhere = deleted
			if a, ok := v.cached.exact(q); ok && isNamesake(subject, a.Subject) {
				return true
			}
		}
	}
	return false
}
