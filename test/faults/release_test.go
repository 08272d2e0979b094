//go:build external && linux

package faults

import (
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/schema"
)

// A release is a bundle of the registry as it was after one change, with pins and states.
type release struct {
	*bundle.Bundle
	file          []byte
	set           *bundle.Set
	change, epoch int
	superseded    int                   // the change of the last release with --supersede, which may be this one
	pins          map[pinnedForm]answer // what latest must be
	barred        []answer              // the candidate and retired versions
	refers        bool                  // one of its schemas refers to another
}

type pinnedForm struct{ subject, form string }

// noRelease is what a sidecar has before its bundle is loaded.
var noRelease = func() *release {
	set, _ := bundle.NewSet()
	return &release{Bundle: &bundle.Bundle{}, set: set}
}()

func (r *release) String() string {
	text := fmt.Sprintf("sequence %d, of change %d", r.Sequence, r.change)
	for _, s := range r.Subjects {
		if s.Active != 0 {
			text += fmt.Sprintf(", %s:%d active", s.Name, s.Active)
		}
	}
	for _, a := range r.barred {
		text += fmt.Sprintf(", %s:%d barred", a.subject, a.number)
	}
	return text
}

func contextOf(a answer) contextID {
	context, _ := schema.SplitSubject(a.subject)
	return contextID{context, a.id}
}

// holds reports whether the bundle has what the registry answered, under the name that the question gives.
func (r *release) holds(q *question, p period) bool {
	switch {
	case p.status != http.StatusOK || !q.kind.fixed():
		return false
	case q.kind == byGUID:
		return r.set.ByGUID(p.guid) != nil
	}
	v := r.set.Version(p.subject, p.number)
	return v != nil && v.GUID == p.guid && (bareName(q.subject) == "" || q.subject == p.subject)
}

// hasTwins reports whether another version of the subject has the same text, with
// other metadata or rules. Which of them a lookup finds is left to the registry.
func (r *release) hasTwins(a answer) bool {
	own := r.set.Version(a.subject, a.number)
	return slices.ContainsFunc(r.set.Versions(a.subject), func(v *bundle.Version) bool { return v.GUID != own.GUID && v.Schema == own.Schema })
}

// idOf returns the ID that the bundle has for a GUID, or 0.
func (r *release) idOf(guid string) int {
	if v := r.set.ByGUID(guid); v != nil {
		return v.ID
	}
	return 0
}

// pin returns what a question must get if it asks for the latest of a subject.
func (r *release) pin(q *question, subject string) (answer, bool) {
	pin, pinned := r.pins[pinnedForm{subject, q.form}]
	return pin, pinned && q.kind == byLatest
}

func (r *release) isPin(q *question, g gist) bool {
	return slices.ContainsFunc(r.Subjects, func(s bundle.Subject) bool {
		pin, pinned := r.pin(q, s.Name)
		return pinned && pin.gist == g
	})
}

// bars reports whether a version is a candidate or retired, or is found by its
// metadata and lies above the pin. If the registry has since given a barred number
// to another schema, or a barred schema another number, a sidecar may take it either way.
func (r *release) bars(q *question, a answer) (surely, perhaps bool) {
	if pin, pinned := r.pins[pinnedForm{subject: a.subject}]; pinned && q.kind == byMetadata && a.number > pin.number {
		return true, true
	}
	for _, b := range r.barred {
		if b.subject == a.subject {
			surely = surely || b.number == a.number && b.id == a.id && b.guid == a.guid
			perhaps = perhaps || b.number == a.number || b.id == a.id || b.guid == a.guid || b.text == a.text
		}
	}
	return surely, perhaps
}

// governs reports whether pins or states have a say in the answer to a question.
func (r *release) governs(q *question, periods []period) bool {
	return q.ofAlias() && len(r.pins)+len(r.barred) > 0 || slices.ContainsFunc(periods, func(p period) bool {
		_, pinned := r.pins[pinnedForm{subject: p.subject}]
		return pinned || slices.ContainsFunc(r.barred, func(b answer) bool { return b.subject == p.subject || b.subject == p.target })
	})
}

// allows reports whether an answer is right for a period, once pins and states
// are applied. A sidecar that is cut off may not know the highest writable version.
func (r *release) allows(q *question, p period, g gist, cutOff bool) bool {
	if !q.forWriting() {
		return p.gist == g
	}
	if pin, pinned := r.pin(q, p.target); pinned {
		return pin.gist == g
	}
	if pin, pinned := r.pin(q, p.subject); pinned && pin.gist == g { // found in another context
		return true
	}
	for i, a := range append([]answer{p.answer}, p.lower...) {
		surely, perhaps := r.bars(q, a)
		if a.gist == g && !surely {
			return true
		}
		if !perhaps && (i == 0 || !cutOff) {
			break
		}
	}
	return false
}

// mayRefuse reports whether a state explains a refusal.
func (r *release) mayRefuse(q *question, p period, status int) bool {
	barred := func(a answer) bool {
		_, perhaps := r.bars(q, a)
		return perhaps
	}
	switch {
	case !q.kind.newest():
		return status == http.StatusUnprocessableEntity && (barred(p.answer) || barred(answer{subject: p.target, text: q.text}))
	case status == http.StatusNotFound:
		return barred(p.answer) && !slices.ContainsFunc(p.lower, func(a answer) bool { return !barred(a) })
	}
	return barred(p.answer) && (status == http.StatusUnprocessableEntity || status == http.StatusServiceUnavailable)
}

// A shelf holds the good releases, in the order that they were offered.
type shelf struct {
	mu       sync.Mutex
	releases []*release
	taken    int // the last one that both sidecars have loaded
}

func (s *shelf) offer(r *release) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releases = append(s.releases, r)
}

func (s *shelf) takeLast() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken = len(s.releases) - 1
}

func (s *shelf) oldest() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.taken
}

func (s *shelf) from(oldest int) []*release {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.releases[oldest:])
}

func (s *shelf) released() *release { return s.from(s.oldest())[0] }
