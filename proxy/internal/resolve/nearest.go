package resolve

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

const (
	// finalists is how many versions are parsed and compared: those whose words are most like the request's.
	finalists = 3
	// All searches together read at most searchBurst bytes at once, and searchRate in a second, beyond each one's first finalists.
	searchBurst, searchRate = 16 << 20, 256 << 10
	// versionCost is what it takes to fetch a version, as so many bytes of its text.
	versionCost = 1 << 10
	// maxNear results are remembered, each for nearLifetime.
	maxNear, nearLifetime = 256, time.Minute
)

// A near is the held version that is most like a posted schema. It only explains a refusal, and never answers.
type near struct {
	subject  string // quoted
	number   int    // 0 if there is none
	deleted  bool
	state    bundle.State
	places   query.Text // where the posted schema differs, or empty
	among    int        // how many of the newest versions were searched, if not all
	unparsed error
}

func (n near) differs() bool { return n.places.Full != "" }

// lack offers the version's own schema only if that would get an answer.
func (n near) lack() (l lack) {
	which := "the nearest held"
	if n.among > 0 {
		which = fmt.Sprintf("the nearest of the newest %d", n.among)
	}
	switch {
	case n.deleted:
		which += ", deleted"
	case n.state != "":
		which += ", " + string(n.state)
	default:
		l.instead = fmt.Sprintf("use exactly version %d's schema", n.number)
	}
	l.cause = query.Say("The schema differs from version %d of %s (%s): it %s.", n.number, n.subject, which, n.places)
	return l
}

// nearMisses bounds the searches of one release. One runs at a time, and a client that repeats a request causes no other.
type nearMisses struct {
	mu     sync.Mutex
	budget *rate.Limiter
	known  map[digest]near
	since  time.Time
}

func newNearMisses() *nearMisses {
	return &nearMisses{budget: rate.NewLimiter(searchRate, searchBurst)}
}

// nearest finds none unless the question posts a schema to one of our subjects.
func (v *View) nearest(q query.Query) near {
	if v.nearMisses == nil || q.Posted == nil || q.Posted.Unreadable != nil || q.Kind == query.Check || q.Caller != nil && q.Caller.Foreign != "" {
		return near{}
	}
	subject := v.Target(q.Subject)
	cached := v.cached.Subject(subject).Versions
	if len(cached)+v.Set.Count(subject) == 0 {
		return near{}
	}
	key := digestOf(fmt.Sprintln(v.api.Key(q), len(cached), v.facts.Latest()))
	n := v.nearMisses
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.since) > nearLifetime || len(n.known) >= maxNear {
		n.known, n.since = map[digest]near{}, time.Now()
	}
	found, ok := n.known[key]
	if !ok {
		found = v.search(q, subject)
		n.known[key] = found
	}
	return found
}

// A finalist is a version with its distance from the posted schema.
type finalist struct {
	schema.Version
	place    query.Place
	distance int
}

var errTooLong = fmt.Errorf("the search for a near version ends at schemas of %d KiB", schema.MaxCompared>>10)

func (v *View) search(q query.Query, subject string) near {
	if q.Posted.Size() > schema.MaxCompared {
		return near{unparsed: errTooLong}
	}
	config, _ := v.ConfigOf(subject)
	lookup := v.lookupOf(q, subject, config)
	if latest, ok := v.given(subject, matcher{v}.latestNumber(subject)); ok && latest.Body.Size() <= schema.MaxCompared {
		lookup.Latest = new(latest.Body.Definition())
	}
	found := near{subject: query.Named("subject", subject)}
	candidates := v.shortlist(subject, q.Posted.Words(), &found)
	var least schema.Differences
	for _, c := range candidates {
		var differences schema.Differences
		var err error
		v.Parser.Run(func() { differences, err = lookup.Differences(c.Version) })
		if err != nil {
			found.unparsed = fmt.Errorf("%.200s", err.Error())
		} else if found.number == 0 || differences.Size() < least.Size() {
			least, found.number, found.state = differences, c.place.Version, v.state(c.place)
		}
	}
	if found.number != 0 {
		found.places, found.unparsed = query.Text{Full: least.Named(), Public: least.Unnamed()}, nil
		found.deleted = len(v.versionsAt(subject, found.number, false)) == 0
	}
	return found
}

// shortlist reads a subject from its newest version down, without parsing. It notes in found what it leaves out.
func (v *View) shortlist(subject string, asked schema.Words, found *near) (best []finalist) {
	numbers := v.heldNumbers(subject, func(bundle.Version) bool { return true })
	slices.Reverse(numbers)
	for i, number := range numbers {
		a, ok := v.given(subject, number)
		cost := versionCost
		if a.Body != nil {
			cost += a.Body.Size()
		}
		if cost > schema.MaxCompared {
			found.unparsed = errTooLong
		} else if ok {
			held := schema.Version{Subject: subject, Version: number, Definition: a.Body.Definition()}
			best = append(best, finalist{held, a.Place, asked.Distance(held.Words())})
			slices.SortStableFunc(best, func(a, b finalist) int { return cmp.Compare(a.distance, b.distance) })
			best = best[:min(len(best), finalists)]
		}
		if read := i + 1; !v.nearMisses.budget.AllowN(time.Now(), cost) && read >= finalists && read < len(numbers) {
			found.among = read
			break
		}
	}
	return best
}

// given returns a subject's own version, deleted or not, if any caller could read it in an outage.
func (v *View) given(subject string, number int) (query.Answer, bool) {
	for _, format := range formats {
		q := query.Version(subject, number, format, true)
		if a, ok := v.Find(q); ok {
			return a, a.Subject == subject && v.undoubted(q, a)
		}
	}
	return query.Answer{}, false
}

// undoubted reports whether no drift stands in the way of a held answer.
func (v *View) undoubted(q query.Query, a query.Answer) bool {
	_, broken := v.BrokenReference(a)
	return !broken && !v.Ambiguous(a.Place) && !v.suspect(q, a)
}

// gives reports whether a question would be answered in an outage of any length.
func (v *View) gives(q query.Query) bool {
	a, ok := v.Find(q)
	return ok && v.undoubted(q, a)
}
