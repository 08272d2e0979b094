package inuse

import (
	"cmp"
	"slices"
	"time"

	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/schema"
)

// The reasons why reads cannot be counted. Their text is the value of the reason label.
const (
	otherRegistry = "other_registry"
	schemaList    = "schema_list"
	lostRecord    = "lost_record"
)

// A Claim is a read by ID or GUID whose versions only the registry can name.
type Claim struct {
	use   Use    // what it is counted as meanwhile
	hint  string // leads the registry to the ID's context
	named string // the subject in the request, if any
	guid  string
}

// Note records a request, the question in it, and its answer. It returns the tallies of the versions that
// were counted, and a claim if the registry must still be asked which those are.
func (r *Record) Note(v *resolve.View, request Request, q query.Query, a query.Answer, at time.Time) (tallies []*Tally, claim *Claim) {
	r.remember(v, request, q, a)
	delivered := a.Outcome == query.Found || a.Outcome == query.Relayed && q.Unnamed // a long list streams through
	switch {
	case q.Caller.Foreign != "":
		if delivered && (q.Kind.GivesSchema() || q.Unnamed) {
			r.uncounted(otherRegistry)
		}
		return nil, nil
	case delivered && q.Unnamed:
		r.uncounted(schemaList)
	}
	if !delivered || !q.Kind.GivesSchema() {
		return nil, nil
	}
	uses, claim := usesOf(v, q, a)
	for _, use := range uses {
		tallies = append(tallies, r.count(Total{use, 1, at}))
	}
	return tallies, claim
}

// usesOf decides which versions an answer is credited to. By ID or GUID, those
// are the versions of the subject that the question names, else all that hold the ID.
func usesOf(v *resolve.View, q query.Query, a query.Answer) (uses []Use, _ *Claim) {
	via := cmp.Or(map[query.Kind]query.Kind{query.ByGUID: query.ByID, query.ByMetadata: query.Latest}[q.Kind], q.Kind)
	own, named := Use{Place: query.Place{Subject: a.Subject, Version: a.Version, ID: a.ID}, Via: via}, v.Target(q.Subject)
	if via != query.ByID || a.Version != 0 && (q.OneHolder || a.Subject == named) {
		return []Use{own}, nil
	}
	if a.Source == query.FromBundle {
		for held := range v.Holders(a.Place) {
			uses = append(uses, Use{Place: query.Place{Subject: held.Subject, Version: held.Version, ID: a.ID}, Via: via})
		}
		return uses, nil
	}
	c := Claim{use: own, hint: q.Subject, named: named}
	if a.Context != "" {
		c.hint = schema.Qualify(a.Context, "")
	}
	if a.Version == 0 {
		c.use.Subject = schema.Qualify(cmp.Or(a.Context, schema.DefaultContext), "")
	}
	if a.ID == "" {
		c.guid = q.GUID
	}
	if uses = c.holders(v.Cached); len(uses) > 0 {
		return uses, nil
	}
	return []Use{c.use}, &c
}

// holders returns the versions that a claim is about, from the registry's lists as far as list has them.
func (c Claim) holders(list func(query.Query) (query.Answer, bool)) (uses []Use) {
	byID := query.Of(query.Holders, c.hint)
	byID.ID = c.use.ID
	questions := []query.Query{byID}
	if c.guid != "" {
		ofGUID := query.Of(query.GUIDIDs, "")
		ofGUID.GUID = c.guid
		ids, _ := list(ofGUID)
		questions = nil
		for _, id := range ids.Places {
			questions = append(questions, query.OfID(query.Holders, id.Context, id.ID))
		}
	}
	for _, q := range questions {
		versions, ok := list(q)
		if ok && len(versions.Places) == 0 { // messages outlive a version's deletion
			q.Deleted = true
			versions, _ = list(q)
		}
		for _, place := range versions.Places {
			uses = append(uses, Use{Place: place, Via: c.use.Via})
		}
	}
	if own := slices.DeleteFunc(slices.Clone(uses), func(use Use) bool { return use.Subject != c.named }); len(own) > 0 {
		return own
	}
	return uses
}

// Settle asks the registry about a claim, and moves its lookups to the versions that
// turn out to hold the ID. It reports whether it found any, and whether the registry answered.
func (r *Record) Settle(c Claim, ask func(query.Query) query.Answer) (settled, answered bool) {
	answered = true
	uses := c.holders(func(q query.Query) (query.Answer, bool) {
		a := ask(q)
		answered = answered && a.Outcome != query.Failed
		return a, a.Outcome == query.Found
	})
	if !answered || len(uses) == 0 {
		return false, answered
	}
	lookups := int64(1)
	r.mu.Lock()
	if t := r.uses[c.use]; t != nil {
		lookups = t.lookups.Load()
	}
	r.mu.Unlock()
	for _, use := range uses {
		if use != c.use {
			r.count(Total{use, lookups, time.Now()})
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.uses[c.use] != nil && c.use.Version == 0 {
		delete(r.uses, c.use)
		r.series--
	}
	return true, true
}

// Claims returns those that a restart has left open.
func (r *Record) Claims() (claims []Claim) {
	totals, _ := r.Totals()
	for _, total := range totals {
		if total.Via != "" && total.Version == 0 && total.ID != "" {
			claims = append(claims, Claim{use: total.Use, hint: total.Subject})
		}
	}
	return claims
}
