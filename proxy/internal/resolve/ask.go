package resolve

import (
	"context"
	"log/slog"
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
}

// ask puts a question to the registry. held is our own answer, or nil.
func (l *learner) ask(q query.Query, held *query.Answer, yield bool) verdict {
	if q.Kind == query.Register {
		return l.askAboutRegistration(q, *held, yield)
	}
	theirs := l.put(q, Asking{Yield: yield, AtLeast: atLeast(l.holdings.View(), q)})
	v := l.holdings.View()
	switch {
	case theirs.Outcome == query.Relayed || theirs.Outcome == query.Refused:
		return verdict{theirs: theirs}
	case theirs.Outcome != query.Found && theirs.Outcome != query.Missing:
		return failed(theirs)
	case l.loss.explains(v, q, held, theirs):
		l.secure(v, q, held)
		return verdict{theirs: dataLost(), doubt: query.Emptied}
	}
	lacking := held != nil && outlives(v, q, *held, theirs)
	agreed := lacking || held != nil && agrees(v, q, *held, theirs)
	l.refute(v, q, held, theirs, agreed)
	if theirs = l.learn(v, q, theirs, agreed && held.Keeping == query.Firm && !v.suspect(*held)); theirs.Outcome == query.Refused {
		return verdict{theirs: theirs}
	}
	switch {
	case lacking:
		if refusal, refused := l.secure(v, q, held); refused {
			return verdict{theirs: refusal}
		}
	case held != nil && !agreed && q.Kind == query.Lookup:
		l.recheck(query.Version(held.Subject, held.Version, "", q.Deleted).For(q)) // it may have been deleted
	}
	if agreed && held.Source == query.FromBundle && held.ID != "" && q.Kind.GivesSchema() && v.suspect(*held) {
		v.facts.Record(facts.OfID(facts.Agreed, held.Context, held.ID, theirs.At))
	}
	return verdict{theirs: theirs, agreed: agreed}
}

// put calls the registry, and notes on its answer when that was and which schema it is about.
func (l *learner) put(q query.Query, how Asking) query.Answer {
	asked := l.holdings.now()
	a := l.registry.Ask(l.ctx, q, how)
	a.At, a.Observed = asked, time.Unix(0, asked)
	if a.Outcome == query.Found && q.Kind.GivesSchema() {
		a.Place = identify(l.holdings.View(), q, a.Place)
	}
	return a
}

func failed(theirs query.Answer) verdict {
	switch {
	case theirs.Outcome == query.Denied:
		return verdict{theirs: theirs, doubt: query.TurnedAway}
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
	if q.Kind != query.ByID && held.ID != "" && held.Context != "" {
		if byID := l.recheck(query.OfID(query.ByID, held.Context, held.ID).For(q)); !byID.agreed && byID.theirs.Outcome == query.Found {
			return query.Refusal(query.FromUpstream, query.Drift, "The registry lacks this version, and binds its id, %s, to another schema.", held.ID), true
		}
	}
	if !q.Kind.Identifies() {
		return refusal, false // the question by ID has seen to the references
	}
	for _, ref := range referencesOf(*held, held.Context) {
		if theirs := l.put(ref.For(q), Asking{Yield: true}); theirs.Outcome == query.Found {
			l.learn(v, ref.For(q), theirs, false)
		}
	}
	return v.brokenReference(*held)
}

// refute records that an answer which is not the registry's own no longer stands, or does again.
func (l *learner) refute(v *View, q query.Query, held *query.Answer, theirs query.Answer, agreed bool) {
	ours, isSnapshot := v.snapshot(q)
	name := v.name(q, ours)
	refuted := v.facts.RefutedAt(name) >= max(ours.At, 1)
	switch {
	case isSnapshot && q.Kind != query.Latest:
		agreed = agrees(v, q, ours, theirs)
	case held != nil && !agreed && (q.Fixed() || held.Source == query.FromBundle):
		refuted = false // whatever we hold may be newer than the last refutation
	case refuted:
		ours, isSnapshot = v.standing(q)
		agreed = isSnapshot && agrees(v, q, ours, theirs)
	default:
		return
	}
	if agreed && refuted {
		v.facts.Record(facts.Withdrawal(name, theirs.At))
	} else if !agreed && !refuted && ours.At < theirs.At {
		v.facts.Record(facts.Of(facts.Refuted, name, theirs.At-1))
	}
}
