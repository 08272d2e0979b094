package proxy

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/schema"
)

// An index is what the cache knows of a subject as a whole.
type index struct {
	Created  int64 `json:"created"`
	Versions []int `json:"versions,omitempty"` // those that may be cached by number
	Latest   int   `json:"latest,omitempty"`   // as the registry last gave it
	LatestAt int64 `json:"latestAt,omitempty"`
	LatestID int   `json:"latestId,omitempty"` // if that answer gave it
	// Heard is when the last answer about the latest version came. One that was
	// asked for before then may be either the older or the newer.
	Heard int64 `json:"heard,omitempty"`
	// Changed is the last contradiction. It is here as well as in a fact, since whoever found it may not have published it yet.
	Changed int64  `json:"changed,omitempty"`
	Target  string `json:"target,omitempty"` // the subject that the registry answered for, if another
}

func (s *sidecar) index(subject string) (found index, ok bool) {
	value, _ := s.read("index " + subject)
	return found, json.Unmarshal([]byte(value), &found) == nil
}

// updateIndex changes a subject's index. change gets a zero one if there is
// none, and creates it by setting Created.
func (s *sidecar) updateIndex(subject string, change func(*index)) {
	s.cache.Update(s.cacheKey("index "+subject), func(value string) string {
		var current index
		_ = json.Unmarshal([]byte(value), &current)
		if change(&current); current.Created == 0 {
			return value
		}
		encoded, _ := json.Marshal(current)
		return string(encoded)
	})
}

// A sighting is one version of a subject, seen in an answer.
type sighting struct {
	number   int // 0 with isLatest: the subject has no live version
	id       int // or 0
	at       int64
	isLatest bool
	cached   bool // its answer is now cached
	deleted  bool // or it may be
}

// sawVersion ends the subject's "latest" and lists, cached or bundled, if a
// sighting contradicts them. So in an outage "latest" is refused sooner than it moves back.
func (s *sidecar) sawVersion(subject string, seen sighting) {
	contradicts := func(latest int, latestAt int64) bool {
		return latestAt != 0 && !seen.deleted && (seen.isLatest && seen.number != latest || seen.number > latest && seen.at > latestAt)
	}
	var changed int64
	s.updateIndex(subject, func(x *index) {
		if x.Created == 0 && (seen.cached || seen.isLatest && seen.number != 0) {
			x.Created = seen.at
		}
		x.Created = min(x.Created, seen.at)
		rebound := seen.isLatest && seen.id != 0 && x.LatestID != 0 && seen.id != x.LatestID
		if rebound || contradicts(x.Latest, x.LatestAt) {
			x.Changed, x.Latest, x.LatestID, x.LatestAt = max(x.Changed, seen.at-1), 0, 0, 0
			if seen.isLatest && seen.at < x.Heard {
				x.Changed = max(x.Heard, s.now())
			}
		}
		if seen.isLatest && seen.at > x.Changed {
			x.Latest, x.LatestID, x.LatestAt, x.Heard = seen.number, cmp.Or(seen.id, x.LatestID), max(seen.at, x.LatestAt), s.now()
		}
		changed = x.Changed
		if at, found := slices.BinarySearch(x.Versions, seen.number); seen.cached && seen.number != 0 && !found {
			x.Versions = slices.Insert(x.Versions, at, seen.number)
		}
	})
	v := s.view.Load()
	if record := v.set.Subject(subject); record != nil && record.Latest != 0 {
		observed := record.Observed.UnixNano()
		if v.facts.at(versionsChanged, subject, 0) < observed && observed < seen.at && contradicts(record.Latest, observed) {
			changed = max(changed, seen.at-1)
		}
	}
	if changed > v.facts.at(versionsChanged, subject, 0) {
		s.record(newFact(versionsChanged, subject, 0, changed))
	}
}

// sawAlias notes where a subject leads, so that a write through it reaches the target's answers.
func (s *sidecar) sawAlias(subject, target string) {
	s.updateIndex(subject, func(x *index) {
		if x.Target = target; x.Created == 0 {
			x.Created = s.now()
		}
	})
}

// isNamesake reports whether the registry, asked for a subject, went on to find
// its name in another context. Unlike with an alias, only reads go there.
func isNamesake(asked, found string) bool {
	_, name := schema.SplitSubject(found)
	return asked == name && found != name
}

// uncontradicted reports whether a cached "latest" or list of versions may serve
// as a stale answer. An index that was lost since could have missed a newer
// version, and a bundle may have seen one.
func (s *sidecar) uncontradicted(v *view, r *request, a reply) bool {
	if r.route != routeLatest && (r.route != routeVersions || r.deleted) || len(r.extra) > 0 {
		return true
	}
	subject := a.about.Subject
	if subject == "" {
		subject = v.target(r.subject)
	}
	x, ok := s.index(subject)
	if !ok || x.Created > a.observed.UnixNano() {
		return false
	}
	record := v.set.Subject(subject)
	return record == nil || record.Observed.Before(a.observed) ||
		!slices.ContainsFunc(v.set.Versions(subject), func(held *bundle.Version) bool { return held.Version > x.Latest && !held.Deleted })
}
