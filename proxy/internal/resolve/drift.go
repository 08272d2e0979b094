package resolve

import (
	"cmp"

	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// compareWithBundle compares an answer that has a bundled ID with the bundle. Only a plain
// answer by ID can raise or clear drift, since routes and formats spell one schema
// differently. Any other that hints at either makes us ask for that one before the caller gets anything.
func (l *learner) compareWithBundle(v *View, q query.Query, a query.Answer) (failure query.Answer, ok bool) {
	holder := v.FirstHolder(a.Place)
	if holder == nil {
		return failure, true
	}
	ours, ok := v.api.Bundled(holder, q.Kind, q.Format)
	if !ok {
		failure, _ = v.Unread(q)
		return failure, false
	}
	same := v.Parser.same(ours.Body, a.Body) || a.GUID == "" && v.Parser.sameByID(ours.Body, a.Body)
	if isPlain(q) {
		l.setDrift(v, a, !same)
		return failure, true
	}
	if same && !v.Ambiguous(a.Place) {
		return failure, true
	}
	failure = l.ask(query.OfID(query.ByID, cmp.Or(a.Context, schema.DefaultContext), a.ID).For(q), nil, false).theirs
	if failure.Outcome == query.Found || failure.Outcome == query.Missing || failure.Reason == query.DataLost {
		return failure, true
	}
	failure = query.Refusal(query.FromUpstream, query.Unavailable,
		"The registry answered with id %s, which the bundle may bind to another schema, and then could not be asked about that id.", a.ID).Then(tryAgain)
	return failure, false
}

// isPlain reports whether a question is for an ID's schema as it is stored, with no subject that could lead to another context.
func isPlain(q query.Query) bool {
	_, name := schema.SplitSubject(q.Subject)
	return q.Kind == query.ByID && q.Fixed() && q.Format == "" && name == ""
}

func (l *learner) setDrift(v *View, theirs query.Answer, differs bool) {
	news := facts.OfID(facts.Drifted, theirs.Context, theirs.ID, theirs.At)
	if differs {
		news.Value = fingerprint(theirs.Body.Definition())
	}
	switch {
	case news.Value == v.facts.Get(news.Key).Value:
	case differs:
		l.log.Error("drift: the registry binds a bundled id to another schema, so that id is refused", "context", theirs.Context, "id", theirs.ID)
		l.rebound(v, theirs, news)
	default:
		l.log.Info("the registry and the bundle agree on an id again", "context", theirs.Context, "id", theirs.ID)
		v.facts.Record(news, facts.OfID(facts.Rebound, "", theirs.ID, theirs.At-1))
	}
}

// rebound records that an ID means another schema. Where one has moved, others have.
func (l *learner) rebound(v *View, theirs query.Answer, more ...facts.Fact) {
	v.facts.Record(append(more, facts.OfID(facts.Rebound, "", theirs.ID, theirs.At-1), facts.Of(facts.Rebuilt, "", theirs.At-1))...)
	l.onRebound()
}

// suspect reports whether a held answer is from before the registry was seen to rebind an ID.
// That the registry has since agreed on a bundled ID vouches for reads by that ID. It does not for
// its versions, nor for a read with a subject that may now lead to another context.
func (v *View) suspect(q query.Query, held query.Answer) bool {
	rebuilt := v.facts.At(facts.Rebuilt, "")
	if held.Source != query.FromBundle {
		return held.At <= rebuilt
	}
	_, name := schema.SplitSubject(q.Subject)
	stays := name == "" || q.Context != schema.DefaultContext || v.Set.SingleContext()
	agreed := q.Kind.Identifies() && stays && v.facts.Get(facts.OfID(facts.Agreed, held.Context, held.ID, 0).Key).At > rebuilt
	return rebuilt != 0 && (held.At <= rebuilt || len(v.Drift()) > 0) && !agreed
}
