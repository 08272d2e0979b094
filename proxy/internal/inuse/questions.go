package inuse

import (
	"slices"

	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/schema"
)

// Questions returns those whose answers the pod relies on, each once. The list of a pinned subject's versions shows whether the pin lags.
func (r *Record) Questions(v *resolve.View) map[Use][]query.Query {
	totals, _ := r.Totals()
	questions := map[Use][]query.Query{}
	for _, t := range totals {
		context, _ := schema.SplitSubject(t.Subject)
		if t.Via != "" && t.ID != "" {
			questions[Use{Place: query.Place{Context: context, ID: t.ID}}] = []query.Query{query.OfID(query.ByID, context, t.ID)}
		}
		if t.Via != "" && t.Via != query.ByID && t.Version != 0 {
			questions[Use{Place: query.Place{Subject: t.Subject, Version: t.Version}}] = []query.Query{query.Version(t.Subject, t.Version, "", false)}
		}
		if t.Via == query.Register {
			questions[Use{Place: query.Place{Subject: t.Subject}, Via: query.Config}] = []query.Query{query.ConfigOf(t.Subject)}
		}
	}
	for _, subject := range chosenFrom(totals) {
		if record := v.Set.Subject(subject); record != nil && record.Active != 0 {
			questions[Use{Place: query.Place{Subject: subject}, Via: query.Versions}] = []query.Query{query.Of(query.Versions, subject)}
		}
	}
	for _, n := range r.sortedNeeds() {
		if n.Kind == query.Associations && n.Foreign == "" {
			questions[Use{Place: query.Place{Subject: n.Subject}, Via: query.Associations}] = v.Associations(n.Subject)
		}
	}
	return questions
}

// Unanswered returns the reads that were refused, and that the registry has not answered since. It may not have
// what they ask for, as after a mistyped id in an outage, and then no bundle could ever close them.
func (r *Record) Unanswered() (requests []Request) {
	reads := []query.Kind{query.ByID, query.ByGUID, query.ByNumber, query.Latest, query.Versions}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, n := range r.needs.all {
		if !n.Answered && !n.retried && n.Foreign == "" && slices.Contains(reads, n.Kind) {
			requests = append(requests, n.Request)
		}
	}
	return requests
}

// Retry forgets one of those if the registry has no such thing. It reports whether the registry answered.
func (r *Record) Retry(request Request, ask func(query.Query) query.Answer) bool {
	n := r.need(request)
	if n == nil || n.Answered {
		return true
	}
	a := ask(n.plain())
	if a.Outcome == query.Missing && r.need(request) == n {
		r.forget(request)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	n.retried = a.Outcome != query.Failed
	return n.retried
}
