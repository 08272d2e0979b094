package resolve

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/schemacar/schemacar/proxy/internal/query"
)

// Settings are the flags of the same names.
type Settings struct {
	TTL, MaxStale, NegativeTTL, ConfirmWait time.Duration
	ReadOnly                                bool
	Log                                     *slog.Logger
	// OnRebound hears that an ID has come to mean another schema.
	OnRebound func()
}

// Live is the Source of a sidecar that has a registry. A client keeps an answer
// for life, so while the registry is up, it confirms what we hold before that goes out.
type Live struct {
	settings  Settings
	holdings  *Holdings
	registry  Registry
	learner   *learner
	calls     *calls
	confirmed *confirmations
	recent    recent
	refusal   refusal

	turnedAway turnedAway
}

// NewLive returns a source whose calls end with ctx.
func NewLive(ctx context.Context, holdings *Holdings, registry Registry, settings Settings) *Live {
	l := &Live{settings: settings, holdings: holdings, registry: registry, calls: newCalls(settings.Log), confirmed: newConfirmations()}
	lost := &loss{ctx: ctx, registry: registry, log: settings.Log, onChange: l.EndConfirmations}
	l.learner = &learner{ctx: ctx, holdings: holdings, registry: registry, loss: lost, log: settings.Log, onRebound: settings.OnRebound}
	return l
}

// Answer is that of a Source.
func (l *Live) Answer(v *View, q query.Query, patience *time.Duration) query.Answer {
	return l.explain(v, q, l.browse(v, q, patience))
}

// answer is the table of rules in docs/serving.md.
func (l *Live) answer(v *View, q query.Query, patience *time.Duration) query.Answer {
	if !q.Kind.Kept() || q.Caller.Foreign != "" {
		return l.write(v, q)
	}
	held, ok := v.Find(q)
	if !ok {
		return l.miss(v, q)
	}
	if held.Lifetime = l.confirmed.left(v, q, held); held.Lifetime > 0 {
		return held
	}
	_, unfit := l.unfit(v, q, held)
	// A client that gets a key without its plain part may never be able to use it, so it waits for a registry that is up.
	fit := !unfit && (!held.Plain || !l.registry.Up())
	if fit {
		if doubt := l.reasonNotToWait(v, q, held); doubt != "" {
			return l.unconfirmed(held, doubt)
		}
	}
	word := l.confirm(v, q, held, fit, patience)
	switch {
	case held.Plain && word.doubt == query.TurnedAway:
		return word.theirs
	case word.upholds(held):
		held.Lifetime = l.confirmed.left(v, q, held)
		return held
	case word.doubt == "" && q.Kind == query.Register:
		return l.register(v, q)
	case word.doubt == "":
		return l.unovertaken(v, q, word.theirs)
	}
	// The registry has given no word. On the way, it may still have taught us something.
	if still, ok := v.Find(q); !ok {
		return l.miss(v, q)
	} else if gistOf(q, still) != gistOf(q, held) {
		held = still
	}
	switch refusal, unfit := l.unfit(v, q, held); {
	case !unfit:
		return l.unconfirmed(held, word.doubt)
	case refusal.Outcome == query.Refused:
		return refusal
	case word.theirs.Source == "": // it has only just become too old
		return l.miss(v, q)
	}
	return word.theirs
}

// miss asks the registry, and waits for as long as a call may take.
func (l *Live) miss(v *View, q query.Query) query.Answer {
	if q.Kind == query.Register {
		return l.register(v, q)
	}
	return l.unovertaken(v, q, l.start(v, q, nil, false).result().theirs)
}

// unovertaken asks again for a "latest" that a newer answer has overtaken, which another caller may have seen by now.
func (l *Live) unovertaken(v *View, q query.Query, a query.Answer) query.Answer {
	if q.Kind == query.Latest && a.Outcome == query.Found && a.At <= changedAt(v.facts, q, a) {
		return l.start(v, q, nil, false).result().theirs
	}
	return a
}

// unfit reports whether a held answer must not go out unconfirmed. If there is more
// to say than that the registry has failed, it returns that refusal.
func (l *Live) unfit(v *View, q query.Query, held query.Answer) (refusal query.Answer, unfit bool) {
	if held.Keeping == query.Perishable && time.Since(held.Observed) > l.settings.MaxStale {
		return refusal, true
	}
	if q.Kind == query.Register && q.Posted.ID > 0 && l.learner.loss.lost.Load() { // an import, which must not seem to have restored anything
		return refusal, true
	}
	if v.suspect(q, held) && !v.Ambiguous(held.Place) && !l.confirmed.sinceRebind(v, q, held) {
		return query.Refusal(held.Source, query.Drift, "%s is in doubt: the registry was seen to bind an id to another schema, and cannot confirm this one now.", q.Sought()).
			Then("Bring the registry back. It has probably lost data. %s", v.api.Remedy(query.DataLost)), true
	}
	return v.BrokenReference(held)
}

// reasonNotToWait returns one if waiting for the registry is known to be in vain, or is not wanted. A call may then go on behind the answer.
func (l *Live) reasonNotToWait(v *View, q query.Query, held query.Answer) (doubt query.Doubt) {
	switch {
	case l.calls.pause() > 0:
		return query.Throttled
	case !l.registry.Up():
		doubt = query.Down // where a gateway lets no probe through, only a call finds the recovery
	case l.settings.ConfirmWait == 0 && held.Keeping == query.Firm:
		doubt = query.NotAwaited
	case l.settings.ConfirmWait != 0 && l.calls.slow():
		doubt = query.Slow
	default:
		return ""
	}
	l.startBehind(v, q, held)
	return doubt
}

// confirm puts the caller's question to the registry. If the held answer can do without, the caller waits only while its patience lasts.
func (l *Live) confirm(v *View, q query.Query, held query.Answer, fit bool, patience *time.Duration) verdict {
	if !fit || l.settings.ConfirmWait == 0 {
		return l.start(v, q, &held, false).result()
	}
	return l.calls.await(l.start(v, q, &held, true), patience)
}

// startBehind leaves it to the audit where the call would keep others from memory.
func (l *Live) startBehind(v *View, q query.Query, held query.Answer) {
	if !l.calls.crowded() && !q.Caller.Room.Scarce() {
		l.start(v, q, &held, true)
	}
}

func (l *Live) unconfirmed(held query.Answer, doubt query.Doubt) query.Answer {
	held.Doubt = doubt
	switch {
	case held.Keeping == query.Perishable:
		held.Source = query.FromStale
	case !l.registry.Up():
		held.Lifetime = l.settings.TTL // or until the recovery, which is a change
	case doubt == query.Throttled:
		held.Lifetime = l.calls.pause()
	}
	return held
}

// start begins a call, or joins the one that another caller of the same identity has
// begun. After a change it joins none from before, so a read sees the write that it follows.
func (l *Live) start(v *View, q query.Query, held *query.Answer, yield bool) *call {
	question := fmt.Sprint(l.holdings.changes.Load(), v.name(q, query.Answer{}))
	ofCaller := question + "\n" + identity(q)
	key := fmt.Sprint(ofCaller, "\n", yield)
	if held != nil {
		key += gistOf(q, *held).String()
	}
	return l.calls.start(key, q.Caller, func() verdict {
		remembered := question // a 404 is the same for all callers, and a refusal is not
		if held != nil {
			remembered = ofCaller
		}
		if result, ok := l.recent.get(remembered); ok && q.Caller != nil {
			return result
		}
		// An earlier call may have ended since this caller looked.
		if held != nil && q.Caller != nil && l.confirmed.left(v, q, *held) > 0 {
			return verdict{theirs: *held, agreed: true}
		} else if held == nil && q.Caller != nil {
			if now, ok := v.Find(q); ok && l.confirmed.left(v, q, now) > 0 {
				return verdict{theirs: now}
			}
		}
		result := l.check(q, held, yield)
		// Whoever finds no key makes one, and if another was quicker, reads that at once.
		if held == nil && result.theirs.Outcome == query.Missing && q.Kind != query.Key || held != nil && result.doubt == query.TurnedAway {
			l.recent.put(remembered, result, l.settings.NegativeTTL)
		}
		return result
	})
}

// check asks the registry, and notes what it has confirmed.
func (l *Live) check(q query.Query, held *query.Answer, yield bool) verdict {
	sent := time.Now()
	result := l.learner.ask(q, held, yield)
	switch theirs := result.theirs; {
	case theirs.Plain: // what we keep of it is less
	case held != nil && result.upholds(*held):
		l.confirmed.add(l.holdings.View(), q, *held, theirs.At, sent.Add(l.settings.TTL))
	case theirs.Outcome == query.Found && q.Kind != query.Register:
		l.confirmed.add(l.holdings.View(), q, theirs, theirs.At, sent.Add(l.settings.TTL))
	case theirs.Outcome == query.Missing && !q.Kind.GivesSchema():
		l.confirmed.add(l.holdings.View(), q, theirs, theirs.At, sent.Add(l.settings.NegativeTTL))
	}
	if held != nil {
		l.refusal.note(q, l.holdings.api.Key(q), result)
	}
	return result
}

func identity(q query.Query) string {
	if q.Caller == nil {
		return "background"
	}
	return q.Caller.Identity
}

// EndConfirmations is for when an outage begins or ends: the registry that comes back may be another.
func (l *Live) EndConfirmations() {
	l.confirmed.end(l.holdings.now())
	l.holdings.changed()
}
