package inuse

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/status"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/schema"
)

const maxExamples = 100

// A Result is the record at one moment, with how a new pod would fare.
type Result struct {
	view      *resolve.View
	totals    []Total
	truncated bool
	needs     []*need
	lacking   []*need // those that a new pod would not be answered
	readiness status.Readiness
}

// Run takes about so long at most. What it has not tried by then is left for the next call.
func (r *Rehearsal) Run(v *resolve.View, sources bundle.Afresh, within time.Duration) *Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	result := &Result{view: v, needs: r.Record.sortedNeeds()}
	result.totals, result.truncated = r.Record.Totals()
	r.run(result.needs, sources, v.Set, time.Now().Add(within))

	found := gaps
	add := func(c cause, example func() string) {
		if found[c].Count++; len(found[c].Examples) < maxExamples {
			found[c].Examples = append(found[c].Examples, example())
		}
	}
	for _, name := range sources.Fatal {
		add(badSource, func() string { return name })
	}
	now := status.Readiness{Verdict: status.Ready, Requests: len(result.needs), Since: r.Record.needs.since, Gaps: []status.Gap{}, Notes: r.notes(sources)}
	for _, n := range result.needs {
		switch until := time.Unix(n.finding.until, 0).UTC(); {
		case n.finding.round != r.round:
			add(pending, n.String)
		case n.finding.cause != none:
			add(n.finding.cause, n.String)
			if gaps[n.finding.cause].Verdict == status.NotReady {
				result.lacking = append(result.lacking, n)
			}
		case n.finding.until != 0 && (now.Until.IsZero() || until.Before(now.Until)):
			now.Until = until
		}
	}
	holds := [causes]bool{
		overflowed: result.truncated, nothingAsked: len(result.needs) == 0,
		recordLost: slices.ContainsFunc(result.totals, func(t Total) bool { return t.Uncounted == lostRecord }),
	}
	for c, gap := range found {
		if gap.Count == 0 && !holds[c] {
			continue
		}
		if now.Gaps = append(now.Gaps, gap); now.Verdict != status.NotReady {
			now.Verdict = gap.Verdict
		}
	}
	if len(sources.Bundles) > 0 && slices.ContainsFunc(now.Gaps, func(gap status.Gap) bool { return gap.Pullable }) {
		now.Notes = append(now.Notes, "If the present bundle has pins or states, add --keep OLD_BUNDLE to a pull that replaces it.")
	}
	if len(result.lacking) > 0 {
		now.Notes = append(now.Notes, "If a listed request is not the application's, replace this pod and check the new one.")
	}
	result.readiness = now
	return result
}

func (r *Rehearsal) notes(sources bundle.Afresh) []string {
	notes := []string{}
	for _, name := range sources.Remote {
		notes = append(notes, fmt.Sprintf("A new pod must be able to download %s during the outage.", name))
	}
	for _, name := range sources.Skipped {
		notes = append(notes, fmt.Sprintf("The last load of %s failed, so a new pod is taken to start without it.", name))
	}
	if r.Record.needs.sawUnknown.Load() {
		notes = append(notes, "The pod has also asked for what the registry does not have. That is not counted, but in an outage it gets 503 in place of 404.")
	}
	if !r.Persists {
		notes = append(notes, "There is no --cache-dir, so any request from before this sidecar started is forgotten.")
	}
	return notes
}

func (n *need) String() string {
	request := strings.ToValidUTF8(strings.TrimSpace(n.Method+" "+n.path()), "\uFFFD")
	if n.Answered && n.Version != 0 && n.Kind != query.ByNumber && n.Kind.GivesSchema() && !n.Kind.Identifies() {
		return fmt.Sprintf("%s (version %d)", request, n.Version)
	}
	return request
}

// unbundledByID returns the uses by an ID or a GUID that no bundle holds. Only they name the subjects of such a request.
func (r *Result) unbundledByID() []Total {
	return slices.DeleteFunc(slices.Clone(r.totals), func(t Total) bool {
		context, _ := schema.SplitSubject(t.Subject)
		return t.Via != query.ByID || r.view.FirstHolder(query.Place{Context: context, ID: t.ID}) != nil
	})
}

// Report fills in what a status says of the pod's requests.
func (r *Result) Report(s *status.Status) {
	s.Used, s.Unbundled = r.demand(r.totals, r.needs), r.demand(r.unbundledByID(), r.lacking)
	s.Readiness, s.LaggingPins, s.Spellings = r.readiness, r.laggingPins(), []bundle.Spelling{}
	listed := map[bundle.Spelling]bool{} // a registration and its lookup have one
	for _, n := range r.needs {
		if n.Spelling != nil && !listed[*n.Spelling] {
			s.Spellings, listed[*n.Spelling] = append(s.Spellings, *n.Spelling), true
		}
	}
}

// demand returns what a bundle must hold for some uses and needs.
func (r *Result) demand(totals []Total, needs []*need) status.Demand {
	d := status.Demand{Subjects: []string{}, IDs: []status.ID{}, GUIDs: []string{}, Topics: []string{}, Truncated: r.truncated}
	var ids []query.Place
	for _, t := range totals {
		if t.Version != 0 {
			d.Subjects = append(d.Subjects, t.Subject)
		}
	}
	addSubject := func(subject string) {
		if _, name := schema.SplitSubject(subject); name != "" {
			d.Subjects = append(d.Subjects, subject)
		}
	}
	for _, n := range needs {
		if n.Foreign != "" {
			continue
		}
		addSubject(n.Named)
		switch {
		case n.Kind == query.Associations:
			d.Topics = append(d.Topics, n.Subject)
		case n.GUID != "":
			d.GUIDs = append(d.GUIDs, n.GUID)
		case n.Kind == query.ByID || n.Kind == query.Holders:
			ids = append(ids, query.Place{Context: n.Context, ID: n.ID})
		default:
			addSubject(n.Subject)
		}
	}
	for _, names := range []*[]string{&d.Subjects, &d.GUIDs, &d.Topics} {
		slices.Sort(*names)
		*names = slices.Compact(*names)
	}
	slices.SortFunc(ids, query.Place.Compare)
	for _, id := range slices.Compact(ids) {
		d.IDs = append(d.IDs, status.ID{Context: id.Context, ID: id.ID})
	}
	return d
}

func (r *Result) laggingPins() []status.Pin {
	pins := []status.Pin{}
	for _, subject := range chosenFrom(r.totals) {
		if pin, latest := r.view.Pinned(subject); latest > pin {
			pins = append(pins, status.Pin{Subject: subject, Pinned: pin, Latest: latest})
		}
	}
	return pins
}

// chosenFrom returns the subjects whose latest version the pod has been given. It takes sorted totals.
func chosenFrom(totals []Total) (subjects []string) {
	for _, t := range totals {
		if t.Via == query.Latest {
			subjects = append(subjects, t.Subject)
		}
	}
	return slices.Compact(subjects)
}

func label(subject string) string { return strings.ToValidUTF8(subject, "\uFFFD") }

// Export adds the uses and the readiness to a scrape's state. No label comes from a request that got no schema.
func (r *Result) Export(state *metrics.State) {
	for _, t := range r.totals {
		if t.counted() {
			state.InUse = append(state.InUse, metrics.Use{Subject: label(t.Subject), Version: t.Version, ID: string(t.ID), Via: string(t.Via), Lookups: t.Lookups, LastUsed: t.LastUsed})
		} else {
			state.Uncounted = append(state.Uncounted, t.Uncounted)
		}
	}
	state.Unbundled = map[string]int{"": 0}
	versions := map[query.Place]bool{}
	for _, t := range r.unbundledByID() {
		versions[t.Place] = true
	}
	for _, n := range r.lacking {
		switch given := n.Answered && n.Kind.GivesSchema() && n.Foreign == ""; {
		case !given:
			state.Unbundled[""]++
		case !n.Kind.Identifies() || r.view.FirstHolder(n.Place) != nil:
			versions[query.Place{Subject: n.Subject, Version: n.Version, ID: n.ID}] = true
		}
	}
	for version := range versions {
		state.Unbundled[label(version.Subject)]++
	}
	state.Readiness, state.PinLags = map[string]bool{}, map[string]int{}
	for _, verdict := range []status.Verdict{status.Ready, status.NotReady, status.Unknown} {
		state.Readiness[string(verdict)] = verdict == r.readiness.Verdict
	}
	for _, pin := range r.laggingPins() {
		state.PinLags[label(pin.Subject)] = pin.Latest - pin.Pinned
	}
}
