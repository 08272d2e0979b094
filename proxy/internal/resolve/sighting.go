package resolve

import (
	"cmp"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// A sighting is one version of a subject, seen in an answer.
type sighting struct {
	number   int // 0 with isLatest: the subject has no live version
	id       query.ID
	at       int64
	isLatest bool
	cached   bool // its answer is now cached
	deleted  bool // or it may be
}

func (s sighting) contradicts(latest int, latestAt int64) bool {
	return latestAt != 0 && !s.deleted && (s.isLatest && s.number != latest || s.number > latest && s.at > latestAt)
}

// see takes in a sighting that ended at a time.
func (x *Subject) see(seen sighting, now int64) {
	if x.Created == 0 && (seen.cached || seen.isLatest && seen.number != 0) {
		x.Created = seen.at
	}
	x.Created = min(x.Created, seen.at)
	rebound := seen.isLatest && seen.id != "" && x.LatestID != "" && seen.id != x.LatestID
	if rebound || seen.contradicts(x.Latest, x.LatestAt) {
		x.Changed, x.Latest, x.LatestID, x.LatestAt = max(x.Changed, seen.at-1), 0, "", 0
		if seen.isLatest && seen.at < x.Heard {
			x.Changed = max(x.Heard, now)
		}
	}
	switch {
	case !seen.deleted && seen.number > x.Highest:
		x.Highest, x.HighestAt = seen.number, now
	case seen.isLatest && seen.number < x.Highest && seen.at < x.HighestAt: // a higher one was seen while this was on its way
		x.Changed = max(x.Changed, now)
	}
	if seen.isLatest && seen.at > x.Changed {
		x.Latest, x.LatestID, x.LatestAt, x.Heard, x.Highest = seen.number, cmp.Or(seen.id, x.LatestID), max(seen.at, x.LatestAt), now, seen.number
	}
	if seen.cached && seen.number != 0 {
		x.Versions = inserted(x.Versions, seen.number)
	}
}

func inserted(sorted []int, number int) []int {
	if at, found := slices.BinarySearch(sorted, number); !found {
		return slices.Insert(sorted, at, number)
	}
	return sorted
}

// sawVersion ends the subject's "latest" and lists, cached or bundled, if a
// sighting contradicts them. So in an outage "latest" is refused sooner than it moves back.
func (l *learner) sawVersion(v *View, subject string, seen sighting) {
	var changed int64
	v.cached.UpdateSubject(subject, func(x *Subject) {
		x.see(seen, l.holdings.now())
		changed = x.Changed
	})
	if record := v.Set.Subject(subject); record != nil && record.Latest != 0 {
		loaded := v.since(record.Observed)
		if v.facts.At(facts.VersionsChanged, subject) < loaded && loaded < seen.at && seen.contradicts(record.Latest, loaded) {
			changed = max(changed, seen.at-1)
		}
	}
	if changed > v.facts.At(facts.VersionsChanged, subject) {
		v.facts.Record(facts.Of(facts.VersionsChanged, subject, changed))
	}
}

// sawTarget notes which subject the registry answers for when asked for one, so
// that an alias which has moved leads nowhere old, and a write through one reaches its target's answers.
func (l *learner) sawTarget(v *View, asked string, a query.Answer) {
	was := cmp.Or(v.cached.Subject(asked).Target, v.Target(asked))
	if was == a.Subject && v.Target(asked) == a.Subject {
		return
	}
	v.cached.UpdateSubject(asked, func(x *Subject) { x.Target, x.Created = a.Subject, cmp.Or(x.Created, a.At) })
	if bundled := v.Target(asked); was != a.Subject || bundled != asked {
		news := []facts.Fact{facts.Of(facts.ConfigChanged, asked, a.At-1)}
		if was == asked && v.Set.Count(asked)+len(v.cached.Subject(asked).Versions) > 0 { // its numbers now mean the target's versions
			news = append(news, facts.Deleted(asked, 0, facts.Hard, a.At-1)...)
		}
		v.facts.Record(news...)
	}
}

func (l *learner) sawReference(v *View, version query.Place) {
	if !v.isReferenced(version.Subject, version.Version) {
		v.cached.UpdateSubject(version.Subject, func(x *Subject) {
			x.Referenced, x.Created = inserted(x.Referenced, version.Version), cmp.Or(x.Created, l.holdings.now())
		})
	}
}

// versionsAt returns what we hold as a subject's own version of a number: bundled, and cached in any format.
func (v *View) versionsAt(subject string, number int, deleted bool) (held []query.Answer) {
	if bundled := v.Set.Version(subject, number); bundled != nil && v.Visible(bundled, deleted) {
		held = append(held, query.Answer{Place: placeOf(bundled), Live: v.Visible(bundled, false), At: v.since(bundled.Observed)})
	}
	for _, format := range formats {
		a, ok := v.cached.load(query.Version(subject, number, format, true))
		how := v.facts.DeletedSince(subject, number, a.At)
		if a.Live = a.Live && how == facts.Live; ok && a.Subject == subject && !how.Hides(true) && (a.Live || deleted) {
			held = append(held, a)
		}
	}
	return held
}

// displacedBy returns the news for what we hold, deleted or not, under the number of an answer and with another ID.
// Where that is the same schema it is only gone, and the schemas that refer to the number are still whole.
func (v *View) displacedBy(a query.Answer) (news facts.Deletion) {
	judge := func(old query.Answer, known facts.Deletion) {
		if known == facts.Replaced {
			return
		}
		same := old.Body != nil && (old.GUID != "" && old.GUID == a.GUID || v.Parser.same(old.Body, a.Body))
		if !same || known != facts.Hard && v.facts.DeletedSince(a.Subject, a.Version, 0) == facts.Replaced { // a later fact would take the place of that one
			news = facts.Replaced
		} else if known != facts.Hard {
			news = facts.Worst(news, facts.Hard)
		}
	}
	if held := v.Set.Version(a.Subject, a.Version); held != nil && placeOf(held).ID != a.ID {
		old, _ := v.answer(held, query.Version(a.Subject, a.Version, "", true))
		judge(old, v.deletionOf(held))
	}
	for _, format := range formats {
		if old, ok := v.cached.load(query.Version(a.Subject, a.Version, format, true)); ok && old.Subject == a.Subject && old.ID != a.ID {
			judge(old, v.facts.DeletedSince(a.Subject, a.Version, old.At))
		}
	}
	return news
}

// deletion says that a version is gone, or with number 0 a whole subject. It names
// the IDs that we know, so that a bundle which arrives later does not bring them back.
func deletion(v *View, subject string, number int, how facts.Deletion, at int64) []facts.Fact {
	numbers := []int{number}
	if number == 0 {
		numbers = v.heldNumbers(subject, func(bundle.Version) bool { return true })
	}
	news := facts.Deleted(subject, number, how, at)
	for _, number := range numbers {
		for _, held := range v.versionsAt(subject, number, true) {
			news = append(news, facts.State(held.Place, how, at))
		}
	}
	return news
}
