package resolve

import (
	"slices"
	"time"

	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// write passes on a request that we keep no answer to. A write is never queued.
func (l *Live) write(v *View, q query.Query) query.Answer {
	if l.settings.ReadOnly && (q.Kind == query.Write || q.Kind == query.Register) {
		return readOnly(v, q)
	}
	if (q.Change.Adds || q.Change.AddsKey) && q.Caller.Foreign == "" { // it may take the next ID, or the place of a lost key
		if failure, doubted := l.learner.loss.check(v, q.Caller, 0); doubted {
			return failure
		}
	}
	a := l.learner.put(q, Asking{})
	// A delete or a config whose answer was lost may have happened. If not, the registry's next answers say so.
	if done := a.Outcome == query.Found || a.Sent && !q.Change.Adds; done && q.Caller.Foreign == "" {
		v.facts.Record(consequences(v, q, a, l.holdings.now())...)
		for _, read := range a.Reads { // whoever has made a key does not read it until its next start
			l.check(read.For(q), nil, true)
		}
	}
	return a
}

// register forwards a registration that may write.
func (l *Live) register(v *View, q query.Query) query.Answer {
	if l.settings.ReadOnly {
		return l.registerNothing(v, q)
	}
	sent := time.Now()
	a := l.write(v, q)
	if a.Outcome != query.Found {
		return a
	}
	// The answer never names its subject, which may be behind an alias, and an old registry's has no version or text either.
	if looked := l.learner.ask(q.AsLookup(), nil, false).theirs; looked.Outcome == query.Found && looked.ID == a.ID {
		a.Place = looked.Place
		l.confirmed.add(v, q, looked, looked.At, sent.Add(l.settings.TTL))
	}
	l.confirmed.add(v, q, a, a.At, sent.Add(l.settings.TTL))
	if a = l.learner.learn(v, q, a, false); a.Outcome == query.Found && !v.Ambiguous(a.Place) {
		refute(v, q, a)
	}
	return a
}

// registerNothing looks a registration up, since registering a schema that the subject holds is a read.
func (l *Live) registerNothing(v *View, q query.Query) query.Answer {
	if (matcher{v}).mayAddRules(v.Target(q.Subject)) {
		return readOnly(v, q)
	}
	a := l.miss(v, q.AsLookup())
	// A lookup may end in another context, where a registration would not look.
	if a.Outcome == query.Missing || a.Outcome == query.Found && a.Context != q.Context {
		return readOnly(v, q)
	}
	return a
}

// consequences returns what a write has changed.
func consequences(v *View, q query.Query, a query.Answer, now int64) (news []facts.Fact) {
	change := q.Change
	if change.Adds || change.Deletes {
		for _, subject := range slices.Compact([]string{q.Subject, v.Target(q.Subject), v.cached.Subject(q.Subject).Target}) {
			if subject != "" {
				news = append(news, versionChanges(v, q, subject, a, now)...)
			}
		}
	}
	if change.Configures {
		subject := q.Subject
		if _, name := schema.SplitSubject(subject); name == "" {
			subject = "" // a context's config is inherited like the global one
		}
		news = append(news, facts.Of(facts.ConfigChanged, subject, now))
		if change.AddsRules {
			news = append(news, facts.Of(facts.RulesConfigured, subject, now))
		}
		if change.Aliases && subject != "" {
			news = append(news, facts.Deleted(subject, 0, facts.Hard, now)...) // its numbers now mean the target's versions
		}
	}
	for _, read := range a.Reads {
		news = append(news, facts.Of(facts.KeyAdded, keyName(read), now))
	}
	if change.AltersKey {
		news = append(news, facts.Of(facts.KeyAltered, keyName(q), now))
	}
	if change.Associates {
		news = append(news, facts.Of(facts.AssociationsChanged, "", now))
	}
	if change.Associates || change.Lists {
		news = append(news, facts.Of(facts.ListsChanged, "", now))
	}
	return news
}

func versionChanges(v *View, q query.Query, subject string, a query.Answer, now int64) []facts.Fact {
	if q.Change.Adds { // a new version changes no older one, so those stay cached
		return []facts.Fact{facts.Of(facts.VersionsChanged, subject, now), facts.Of(facts.ListsChanged, "", now), facts.OfID(facts.HoldersChanged, "", a.ID, now)}
	}
	how := facts.Soft
	if q.Change.Purges {
		how = facts.Hard
	}
	number := q.Version
	if number < 0 { // "latest": the answer names it; if there is none, doubt them all
		number = highestIn(a)
	}
	news := deletion(v, subject, number, how, now)
	if number == 0 {
		news = append(news, facts.Of(facts.ConfigChanged, subject, now))
	}
	return news
}
