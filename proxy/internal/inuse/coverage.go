package inuse

import (
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/status"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/schema"
)

// Bundled reports whether a new pod with this release would have a use in an outage.
func (u Use) Bundled(v *resolve.View) bool {
	context, _ := schema.SplitSubject(u.Subject)
	switch {
	case u.Topic != "":
		return v.HasTopic(u.Topic)
	case u.GUID != "":
		return v.Set.ByGUID(u.GUID) != nil
	case u.Context != "":
		return v.FirstHolder(u.Place) != nil
	case u.Version == 0 && u.counted():
		return v.FirstHolder(query.Place{Context: context, ID: u.ID}) != nil
	case u.Version == 0:
		return v.Set.Count(v.Target(u.Subject)) > 0
	}
	held := v.Set.Version(v.Target(u.Subject), u.Version)
	return held != nil && (u.ID == "" || u.ID == query.Numbered(held.ID))
}

// Demand returns all that was asked for, and the part that a new pod would lack in an outage.
func (r *Record) Demand(v *resolve.View) (used, unbundled status.Demand) {
	totals, truncated := r.Totals()
	totals = slices.DeleteFunc(totals, func(t Total) bool { return t.counted() && t.Version == 0 || t.Uncounted != "" })
	used = summarize(totals, truncated)
	return used, summarize(slices.DeleteFunc(totals, func(t Total) bool { return t.Bundled(v) }), truncated)
}

// summarize takes sorted totals.
func summarize(totals []Total, truncated bool) status.Demand {
	d := status.Demand{Subjects: []string{}, IDs: []status.ID{}, GUIDs: []string{}, Topics: []string{}, Truncated: truncated}
	for _, t := range totals {
		switch {
		case t.Topic != "":
			d.Topics = append(d.Topics, t.Topic)
		case t.GUID != "":
			d.GUIDs = append(d.GUIDs, t.GUID)
		case t.Subject != "":
			d.Subjects = append(d.Subjects, t.Subject)
		default:
			d.IDs = append(d.IDs, status.ID{Context: t.Context, ID: t.ID.Number()})
		}
	}
	d.Subjects = slices.Compact(d.Subjects)
	return d
}

// Export adds the uses to a scrape's state.
func (r *Record) Export(v *resolve.View, state *metrics.State) {
	totals, _ := r.Totals()
	state.Unbundled = map[string]int{}
	var last query.Place
	for _, t := range totals {
		if t.Uncounted != "" {
			state.Uncounted = append(state.Uncounted, t.Uncounted)
		}
		if !t.counted() {
			continue
		}
		subject := strings.ToValidUTF8(t.Subject, "\uFFFD")
		state.InUse = append(state.InUse, metrics.Use{Subject: subject, Version: t.Version, ID: string(t.ID), Via: string(t.Via), Lookups: t.Lookups, LastUsed: t.LastUsed})
		if isRepeat := t.Place == last && len(state.InUse) > 1; t.Use != overflow && !isRepeat && !t.Bundled(v) {
			state.Unbundled[subject]++
		}
		last = t.Place
	}
}

// Questions returns those whose answers the pod relies on, each once.
func (r *Record) Questions(v *resolve.View) map[Use][]query.Query {
	totals, _ := r.Totals()
	questions := map[Use][]query.Query{}
	for _, t := range totals {
		context, _ := schema.SplitSubject(t.Subject)
		if t.Topic != "" {
			questions[t.Use] = v.Associations(t.Topic)
		}
		if t.Via != "" && t.ID != "" {
			questions[Use{Place: query.Place{Context: context, ID: t.ID}}] = []query.Query{query.OfID(query.ByID, context, t.ID)}
		}
		if t.Via != "" && t.Via != query.ByID && t.Version != 0 {
			questions[Use{Place: query.Place{Subject: t.Subject, Version: t.Version}}] = []query.Query{query.Version(t.Subject, t.Version, "", false)}
		}
		if t.Via == query.Register {
			questions[Use{Place: query.Place{Subject: t.Subject}}] = []query.Query{query.ConfigOf(t.Subject)}
		}
	}
	return questions
}
