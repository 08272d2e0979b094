//go:build external && linux

package faults

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/schemacar/schemacar/test/harness"
)

// A promise is named by the way in which it is broken.
type promise string

const (
	kept            promise = ""
	wrongAnswer     promise = "an answer that the registry never gave"
	contradicted    promise = "an answer that a healthy registry contradicts"
	overruled       promise = "a pin or a state that did not hold"
	withoutBundle   promise = "a version chosen before the bundle was loaded"
	false404        promise = "a 404 that the registry did not mean"
	needlessRefusal promise = "a refusal with no cause"
	bundledFailed   promise = "a failed lookup of an undisputed bundled schema"
	releasedLost    promise = "a 404 for a released id, or a version that it refers to"
	lostIDTaken     promise = "a registration that took a lost id"
	movedBack       promise = "an answer that moved back"
	revived         promise = "a version that outlived the sidecar's own DELETE"
	trustedStill    promise = "an unconfirmed answer after a rebound id was seen"
	outdated        promise = "an outdated answer that is not marked stale"
	noAnswer        promise = "no proper answer"
	badBundle       promise = "a bundle that was wrongly taken or refused"
	leak            promise = "a leak"
	newSeries       promise = "a metric series from a request"
)

// lateness is how long an answer may have been under way, on top of its time to live, in bad weather or a stall.
const lateness = 3 * time.Second

// A trial is one answer, with all that it is judged by.
type trial struct {
	*simulation
	q        *question
	began    time.Time
	response harness.Response
	gist     gist

	causes  map[cause]time.Time
	refused bool // the registry does not take the credentials that go with this request
	unheard bool // that, or the registry may not have answered in time
	lagging bool
	loss    bool

	memory            *memory
	known, rebindSeen int // from the memory, when the question was sent
}

// ask sends a question and judges the answer.
func (s *simulation) ask(c *sidecar, caller string, q *question) {
	t := &trial{simulation: s, q: q, memory: c.memory.Load()}
	t.known, t.rebindSeen = t.memory.raise(q.series, 0), t.memory.raise(rebindSeries, 0)
	oldest, loaded := s.shelf.oldest(), !c.unloaded.Load()
	t.began = time.Now()
	response, ok := s.send(c, caller, q.method(), q.uri, q.body)
	if !ok {
		return
	}
	t.response, t.gist = response, gistOf(q, response.Status, response.Body)
	t.weigh(c, caller)
	s.count(judged)

	// While a bundle is on its way, an answer may follow the old one or the new.
	releases := s.shelf.from(oldest)
	if c.cutOff.Load() {
		releases = nil
	}
	if !loaded {
		releases = append(releases, noRelease)
	}
	var broken promise
	for _, r := range releases {
		broken = t.verdict(r)
		if broken == kept || t.explainedByAlias(r, broken) {
			s.noteWrite(t.memory, q.subject, response)
			return
		}
	}
	last := releases[len(releases)-1]
	sort := fmt.Sprintf(" (%s, %d, excused: %v)", q.kind, response.Status, t.unheard)
	s.brokeIn(sort, broken, "%s, asked by %s at %s and known to have seen change %d, answered\n\t%s\nafter %v with %d from %s: %s\nExcuses: %v. The bundle is %s. The registry's last answers:%s",
		c.name, caller, t.began.Format(clockLayout), t.known, q, time.Since(t.began).Round(time.Millisecond), response.Status, response.Source, response.Body,
		slices.Sorted(maps.Keys(t.causes)), last, s.oracle.recent(q))
}

// weigh finds the excuses, and counts the answer under the widest.
func (t *trial) weigh(c *sidecar, caller string) {
	t.causes = t.diary.since(t.began)
	holds := func(c cause) bool { return !t.causes[c].IsZero() }
	t.refused = holds(refusalOf(c.credentials(caller)))
	t.unheard = t.refused || holds(badWeather) || holds(stall)
	t.lagging, t.loss = holds(laggingNode) && len(c.nodes) > 1, holds(dataLoss)
	if c.memory.Load() != t.memory {
		t.memory = nil
	}
	switch {
	case holds(badWeather):
		t.count("excused: " + string(badWeather))
	case t.refused:
		t.count("excused: refused credentials")
	case holds(stall):
		t.count("excused: " + string(stall))
	case t.loss:
		t.count("judged strictly, but for what the registry has lost")
	case t.lagging:
		t.count("judged strictly, but for what a lagging node still gives")
	default:
		t.count(judgedStrictly)
	}
}

// The names of two counts.
const (
	judged         = "answers judged"
	judgedStrictly = "judged strictly"
)

// fresh returns the registry's answers that need no excuse: those of the last --ttl.
func (t *trial) fresh() []period {
	moment := t.began
	if t.lagging && (t.gist.status != http.StatusNotFound || t.unheard) { // a 404 needs the other node to agree
		moment = t.causes[laggingNode]
	}
	if t.unheard {
		moment = moment.Add(-lateness)
	}
	return t.oracle.after(t.q, moment.Add(-ttl))
}

// credible returns the answers that the sidecar may still believe in.
func (t *trial) credible() []period {
	if t.unheard || t.loss {
		return t.oracle.since(t.q, 0)
	}
	return t.fresh()
}

func (t *trial) verdict(r *release) promise {
	switch {
	case r == noRelease && t.q.forWriting() && t.gist.status == http.StatusServiceUnavailable:
		return kept
	case r == noRelease && t.q.forWriting():
		return withoutBundle
	case t.gist.status == http.StatusOK:
		return t.judgeAnswer(r)
	}
	return t.judgeRefusal(r)
}

// explainedByAlias reports whether the answer is right for a subject that the
// sidecar may still take an alias to stand for. It learns of the two apart, so
// it may join them into an answer that the registry had at no one time.
func (t *trial) explainedByAlias(r *release, broken promise) bool {
	if !t.q.ofAlias() || broken == movedBack || broken == revived || broken == trustedStill {
		return false
	}
	credible := t.credible()
	return slices.ContainsFunc(credible, func(p period) bool {
		direct := *t
		direct.q, direct.memory = t.oracle.questions.renamed(t.q, p.target), nil
		moved := slices.ContainsFunc(credible, func(other period) bool { return other.target != p.target })
		return moved && direct.q != nil && direct.verdict(r) == kept
	})
}

func (t *trial) judgeAnswer(r *release) promise {
	fits := func(p period) bool { return r.allows(t.q, p, t.gist, t.unheard || t.loss) }
	fresh := t.fresh()
	if !slices.ContainsFunc(fresh, fits) {
		if broken := t.judgeOld(r, fresh, fits); broken != kept {
			return broken
		}
	}
	if pin, pinned := r.pin(t.q, t.q.subject); pinned {
		return t.judgePin(pin)
	}
	if t.q.kind == list || t.memory == nil || t.loss || t.q.kind.newest() && r.governs(t.q, fresh) {
		return kept
	}
	return t.judgeByMemory()
}

// judgeOld is for an answer that the registry has not had within --ttl.
func (t *trial) judgeOld(r *release, fresh []period, fits func(period) bool) promise {
	if ever := t.oracle.since(t.q, 0); !slices.ContainsFunc(ever, fits) {
		if _, pinned := r.pin(t.q, t.q.subject); pinned || slices.ContainsFunc(ever, t.same) {
			return overruled
		}
		return wrongAnswer
	}
	lacks := slices.ContainsFunc(fresh, func(p period) bool { return p.status != http.StatusOK })
	// The registry cannot parse a schema whose reference it has lost.
	unparsed := slices.ContainsFunc(fresh, func(p period) bool { return p.status == http.StatusUnprocessableEntity })
	// For a version that it has lost, it gives that of the same name in another context, if there is one.
	elsewhere := slices.ContainsFunc(fresh, func(p period) bool { return p.subject != p.target && bareName(p.subject) == p.target })
	switch {
	case lacks && (t.q.outlivesDeletes() || t.loss && t.q.kind.fixed()), unparsed, elsewhere && t.loss && t.q.kind.fixed() && t.q.kind != byID:
		return kept
	case !t.unheard && (!t.loss || t.q.kind.fixed()):
		return contradicted
	case t.q.kind == list && t.q.id != 0 && t.response.Source == "bundle": // the bundle's copy of an ID's versions keeps its source
		return kept
	case !t.q.kind.fixed() && t.response.Source != "stale" && !r.isPin(t.q, t.gist):
		return outdated
	}
	return kept
}

func (t *trial) same(p period) bool { return p.gist == t.gist }

// judgePin holds that a pin overrules the registry's latest, but not what its ID stands for.
func (t *trial) judgePin(pin answer) promise {
	ofID := t.plainID[contextOf(pin)]
	if t.unheard || ofID == nil {
		return kept
	}
	if slices.ContainsFunc(t.oracle.after(ofID, t.began.Add(-ttl)), func(p period) bool { return p.status != http.StatusOK || p.guid == pin.guid }) {
		return kept
	}
	return contradicted
}

func (t *trial) judgeByMemory() promise {
	notBehind := t.oracle.since(t.q, max(t.known, t.memory.floor))
	first := slices.IndexFunc(notBehind, t.same)
	if t.lagging {
		// The node may call a deleted version live, but a lower latest needs the other node to agree.
		now := notBehind[0]
		if first < 0 && t.q.kind == byLatest && !t.unheard && now.until == ongoing && slices.ContainsFunc(now.lower, func(a answer) bool { return a.gist == t.gist }) {
			return movedBack
		}
		if first < 0 {
			return kept
		}
	}
	if first < 0 {
		return movedBack
	}
	standing := func(p period) bool { return t.same(p) && !t.memory.endedByOwnDelete(p, t.began) }
	if t.q.kind.fixed() && !t.q.outlivesDeletes() && !t.lagging && !slices.ContainsFunc(notBehind, standing) {
		return revived
	}
	confirmable := func(p period) bool { return t.same(p) || p.status == http.StatusNotFound && t.q.outlivesDeletes() }
	if t.rebindSeen > 0 && !slices.ContainsFunc(t.oracle.since(t.q, t.rebindSeen), confirmable) {
		return trustedStill
	}
	if t.q.body == "" { // which of two versions with one schema a lookup finds is not promised
		t.memory.raise(t.q.series, notBehind[first].from)
	}
	return kept
}

func (t *trial) judgeRefusal(r *release) promise {
	status := t.gist.status
	if _, pinned := r.pin(t.q, t.q.subject); pinned && status != http.StatusServiceUnavailable && !t.refused {
		return overruled
	}
	if t.q.forWriting() && slices.ContainsFunc(t.credible(), func(p period) bool { return r.mayRefuse(t.q, p, status) }) {
		return kept
	}
	_, bundled := t.bundled(r)
	switch {
	case status == http.StatusNotFound && bundled && t.q.outlivesDeletes() && (t.q.kind != byNumber || r.refers):
		return releasedLost
	case status == http.StatusUnauthorized && t.refused && t.q.kind == registration: // it is forwarded if the subject's config cannot be read
		return kept
	case (t.unheard || t.loss) && t.owed(r):
		return bundledFailed
	case status == http.StatusUnauthorized && t.refused:
		return kept
	case status == http.StatusServiceUnavailable && t.unheard:
		return kept
	case status == http.StatusServiceUnavailable && (t.loss || t.disputed(r)):
		t.noteRebindSeen(r)
		return kept
	case status == http.StatusServiceUnavailable, status == http.StatusUnauthorized:
		return needlessRefusal
	case t.response.ErrorCode() == http.StatusNotFound && t.unheard && (t.q.uri == "/contexts" || t.q.id != 0 && t.q.kind == list):
		// Some registries lack these routes, and say so just as a gateway does.
		t.count("a gateway's 404, passed on for an optional route")
		return kept
	case status == http.StatusNotFound && bundled && t.oracle.lostBefore(t.began.Add(-ttl)) && !t.unheard:
		return false404
	case slices.ContainsFunc(t.fresh(), t.same):
		return kept
	case status == http.StatusNotFound:
		return false404
	}
	return needlessRefusal
}

// bundled returns the periods from the release on, and whether the release holds the first one's answer.
func (t *trial) bundled(r *release) ([]period, bool) {
	periods := t.oracle.since(t.q, r.change)
	return periods, r.holds(t.q, periods[0])
}

// owed reports whether the release holds the answer, and nothing has happened that could put it in doubt.
func (t *trial) owed(r *release) bool {
	if len(t.oracle.rebindsSince(r.epoch)) > 0 {
		return false
	}
	if _, pinned := r.pin(t.q, t.q.subject); pinned {
		return true
	}
	periods, bundled := t.bundled(r)
	released := periods[0].gist
	switch {
	case !bundled:
		return false
	case t.q.outlivesDeletes() && (t.q.kind != byNumber || r.refers):
		return !slices.ContainsFunc(periods, func(p period) bool { return p.gist != released && p.status != http.StatusNotFound })
	case t.q.body != "" && t.q.guid != periods[0].guid && (r.hasTwins(periods[0].answer) || t.oracle.versionsChanged(periods[0].target, r.change)):
		// It matches only by what it inherits from the latest version, which the sidecar may no longer know.
		return false
	case len(periods) > 1 || !t.causes[deleteIn(t.q.subject)].IsZero():
		return false
	}
	// A version that was once seen deleted stays refused in an outage, whatever a later bundle says.
	earlier := t.oracle.since(t.q, r.superseded)
	return slices.IndexFunc(earlier, func(p period) bool { return p.gist == released }) == len(earlier)-1
}

// disputed reports whether an answer would involve an ID that has had two schemas since the release.
func (t *trial) disputed(r *release) bool {
	ids := []int{1} // of the version that others refer to
	for _, p := range t.oracle.since(t.q, r.change) {
		ids = append(ids, p.id, r.idOf(p.guid))
		for _, lower := range p.lower {
			ids = append(ids, lower.id)
		}
		if pin, pinned := r.pin(t.q, p.target); pinned {
			ids = append(ids, pin.id)
		}
	}
	return slices.ContainsFunc(t.oracle.rebindsSince(r.epoch), func(b rebind) bool { return slices.Contains(ids, b.id) })
}

// noteRebindSeen is for a 503 while the registry answers. If that was for a
// bundled ID which the registry binds to another schema, the sidecar has seen it.
func (t *trial) noteRebindSeen(r *release) {
	periods, bundled := t.bundled(r)
	agrees := func(p period) bool { return p.status != http.StatusOK || p.guid == periods[0].guid }
	if rebinds := t.oracle.rebindsSince(r.epoch); len(rebinds) > 0 && bundled && t.q.kind == byID && t.q.subject == "" && !slices.ContainsFunc(t.fresh(), agrees) {
		t.memory.raise(rebindSeries, rebinds[0].change)
	}
}

// judgeLostID is for a registration that the registry gave a new ID while it had lost data.
func (s *simulation) judgeLostID(since time.Time, subject string) {
	// The sidecar may have checked, within --ttl, before the data was lost.
	allowed := ttl + timeout
	if s.diary.holds(since, stall) {
		allowed += lateness
	}
	if lost := time.Since(since); lost > allowed {
		s.broke(lostIDTaken, "%s, %v after the registry had lost data", subject, lost.Round(time.Millisecond))
	}
}
