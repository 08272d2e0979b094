package resolve

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// A learner asks the registry, compares its answers with what we hold, and keeps what they teach.
type learner struct {
	ctx       context.Context
	holdings  *Holdings
	registry  Registry
	loss      *loss
	log       *slog.Logger
	onRebound func()
	sawGUID   atomic.Bool
	givesAll  atomic.Bool // the registry was seen to treat all callers alike, which changes no answer and so is no fact
}

// ask puts a question to the registry. held is our own answer, or nil.
func (l *learner) ask(q query.Query, held *query.Answer, yield bool) verdict {
	if q.Kind == query.Register {
		return l.askAboutRegistration(q, *held, yield)
	}
	theirs := l.put(q, Asking{Yield: yield, Lags: lags(l.holdings.View(), q), Held: held})
	v := l.holdings.View()
	switch {
	case theirs.NoRoute && q.Kind == query.ByMetadata && (l.sawGUID.Load() || v.Set.HasGUIDs()): // such a registry has the route, so this is a gateway's
		return failed(query.Failure(errors.New("something before the registry answered 404, and not in the registry's words")))
	case theirs.Outcome == query.Relayed:
		return verdict{theirs: theirs}
	case theirs.Outcome != query.Found && theirs.Outcome != query.Missing:
		return failed(theirs)
	}
	defer q.Caller.Insist()()
	if held != nil && held.GUID != "" && theirs.Outcome == query.Found && theirs.GUID == "" && !q.Caller.IsTolerant() {
		if _, known := v.withholds(); !known {
			v.sawTrait(facts.Withholds, true, theirs.At)
		}
	}
	if failure, doubted := l.loss.doubts(v, q, held, theirs); doubted {
		if refusal, refused := l.secure(v, q, held); refused {
			return verdict{theirs: refusal}
		}
		return failed(failure)
	}
	lacking := held != nil && outlives(v, q, *held, theirs)
	agreed := lacking || held != nil && agrees(v, q, *held, theirs)
	known := agreed && held.Keeping == query.Firm && !v.suspect(q, *held) && !fuller(theirs, *held)
	if known && !lacking && !q.Deleted && held.Name != unrefuted && v.facts.At(facts.Rebuilt, "") == 0 && v.facts.RefutedAt(v.name(q, *held)) == 0 {
		return verdict{theirs: theirs, agreed: true} // as nearly always, there is nothing to learn
	}
	theirs = l.learn(v, q, theirs, known)
	if theirs.Outcome == query.Refused || v.Ambiguous(theirs.Place) && !agreed {
		return verdict{theirs: theirs}
	}
	refute(v, q, theirs)
	switch {
	case lacking:
		if refusal, refused := l.secure(v, q, held); refused {
			return verdict{theirs: refusal}
		}
	case held != nil && !agreed && q.Kind == query.Lookup:
		l.recheck(query.Version(held.Subject, held.Version, "", q.Deleted).For(q)) // it may have been deleted
	}
	// A GUID is the same in a rebuilt registry, and says nothing of the ID.
	if agreed && held.Source == query.FromBundle && q.Kind.GivesSchema() && q.Kind != query.ByGUID && v.suspect(query.Query{Kind: query.ByID}, *held) {
		v.facts.Record(facts.OfID(facts.Agreed, held.Context, held.ID, theirs.At))
	}
	return verdict{theirs: theirs, agreed: agreed}
}

// put calls the registry, and notes on its answer when that was and which schema it is about.
func (l *learner) put(q query.Query, how Asking) query.Answer {
	asked := l.holdings.now()
	var a query.Answer
	if how.Tolerant = q.Caller.IsTolerant(); q.Kind.GivesSchema() && q.Kind != query.Register && (q.Caller == nil || q.Caller.Foreign == "") {
		a = l.askWhole(q, how, asked)
	} else {
		a = l.registry.Ask(l.ctx, q, how)
	}
	if a.GUID != "" {
		l.sawGUID.Store(true)
	}
	a.At, a.Observed = asked, time.Unix(0, asked)
	if a.Outcome == query.Found && q.Kind.GivesSchema() {
		a.Place = identify(q, a.Place)
	}
	return a
}

func failed(theirs query.Answer) verdict {
	switch {
	case theirs.Outcome == query.Denied:
		return verdict{theirs: theirs, doubt: query.TurnedAway}
	case theirs.Outcome == query.Refused:
		return verdict{theirs: theirs}
	case theirs.Reason == query.DataLost:
		return verdict{theirs: theirs, doubt: query.Emptied}
	case theirs.Throttled:
		return verdict{theirs: theirs, doubt: query.Throttled}
	}
	return verdict{theirs: theirs, doubt: query.Down}
}

// recheck asks a question that an answer has raised, with what we hold for it.
func (l *learner) recheck(q query.Query) verdict {
	if held, ok := l.holdings.View().Find(q); ok {
		return l.ask(q, &held, true)
	}
	return l.ask(q, nil, false)
}

// askAboutRegistration confirms a registration without writing: the subject must hold the schema, and its config add nothing to it.
func (l *learner) askAboutRegistration(q query.Query, held query.Answer, yield bool) verdict {
	lookup := q.AsLookup()
	looked := l.ask(lookup, &held, yield)
	if looked.doubt == query.Emptied && !l.loss.lost.Load() {
		return verdict{} // a cache alone never keeps a registration from the registry
	}
	if looked.doubt != "" {
		return looked
	}
	config := l.recheck(query.ConfigOf(held.Subject).For(q))
	if config.doubt != "" && config.doubt != query.TurnedAway && looked.agreed {
		return config
	}
	v := l.holdings.View()
	// Where we may not read the config, only the registration itself can tell.
	looked.agreed = looked.agreed && config.doubt == "" && held.Context == q.Context
	if matched, ok := (matcher{v}).match(q); (matcher{v}).mayAddRules(held.Subject) {
		looked.agreed = looked.agreed && ok && matched.Place == held.Place
	}
	if !looked.agreed && config.doubt == "" {
		v.facts.Record(facts.Of(facts.Refuted, v.name(q, held), looked.theirs.At))
	}
	return looked
}

// secure makes sure of a schema that we are about to give though the registry
// lacks it: its ID must not mean another schema there, nor any of its references.
func (l *learner) secure(v *View, q query.Query, held *query.Answer) (refusal query.Answer, refused bool) {
	if held == nil || !q.Kind.GivesSchema() {
		return refusal, false
	}
	if !isPlain(q) && held.ID != "" && held.Context != "" {
		if byID := l.recheck(query.OfID(query.ByID, held.Context, held.ID).For(q)); !byID.agreed && byID.theirs.Outcome == query.Found {
			return query.Refusal(query.FromUpstream, query.Drift, "The registry lacks %s, and binds its %s to another schema.", q.Sought(), held.NamedID()).
				Then("%s", v.api.Remedy(query.Drift)), true
		}
		return v.BrokenReference(*held) // that question has looked at the references
	}
	for _, ref := range referencesOf(*held, held.Context) {
		if theirs := l.put(ref.For(q), Asking{Yield: true}); theirs.Outcome == query.Found {
			l.learn(v, ref.For(q), theirs, false)
		}
	}
	return v.BrokenReference(*held)
}

// refute records that we hold an answer which the registry has just contradicted, or that it now agrees with one that it had.
func refute(v *View, q query.Query, theirs query.Answer) {
	theirs.Deleted = false // a soft delete has a fact of its own, and leaves the schema as it was
	ours, ok := v.snapshot(q)
	if !ok || q.Kind == query.Latest {
		ours, ok = v.standing(q)
	}
	name := v.name(q, ours)
	refuted := v.facts.RefutedAt(name) >= max(ours.At, 1)
	if ok && refuted && agrees(v, q, ours, theirs) {
		v.facts.Record(facts.Withdrawal(name, theirs.At))
		return
	}
	if !ok || refuted {
		ours, ok = v.Find(q)
	}
	if ok && ours.At < theirs.At && !outlives(v, q, ours, theirs) && !agrees(v, q, ours, theirs) {
		v.facts.Record(facts.Of(facts.Refuted, v.name(q, ours), theirs.At-1))
	}
}
