package proxy

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/schema"
)

// checkAgainstBundle compares an answer that has a bundled ID with the bundle.
// Only a plain answer by ID can raise or clear drift, since routes and formats
// spell one schema differently. Any other that differs makes us ask for that
// one before the caller gets anything.
func (s *sidecar) checkAgainstBundle(r *request, e entry, got schema.Version) (refusal reply, refused bool) {
	v, context := s.view.Load(), cmp.Or(e.Context, schema.DefaultContext)
	holders := v.set.Holders(context, e.ID)
	if len(holders) == 0 {
		return reply{}, false
	}
	ours := definitionByID(holders[0])
	if r.route == routeID && r.fixed() && r.format == "" && e.Context != "" {
		s.setDrift(v, e, !schema.Same(ours, got.Definition), got.Definition)
		return reply{}, false
	}
	sameText := got.Text != "" && (got.Text == ours.Text || got.Text == gjson.Parse(holders[0].Serialized).Str)
	if sameText && slices.Equal(got.References, ours.References) {
		return reply{}, false
	}
	byID := idRequest(context, e.ID, "")
	byID.header = r.header
	if a := s.ask(byID); !a.ok() && a.status != http.StatusNotFound {
		return refuse(fromUpstream, reasonUnavailable, schema.CodeUnavailable,
			"The registry answered with id %d, which the bundle may bind to another schema, and then could not be asked about that id.", e.ID), true
	}
	return reply{}, false
}

func (s *sidecar) setDrift(v *view, e entry, differs bool, theirs schema.Definition) {
	news := newFact(drifted, e.Context, e.ID, e.Observed)
	if differs {
		news.Value = fingerprint(theirs)
	}
	if news.Value == v.facts[news.factKey].Value {
		return
	}
	if !differs {
		s.log.Info("the registry and the bundle agree on an id again", "context", e.Context, "id", e.ID)
		s.record(news)
		return
	}
	s.log.Error("drift: the registry binds a bundled id to another schema, so that id is refused", "context", e.Context, "id", e.ID)
	s.record(news, newFact(idRebound, "", e.ID, e.Observed-1))
	s.revalidator.hurry() // where one ID has moved, others have
}

// superseded ends what was learned before a time: the cache, and the drift of
// every ID but those that a bundle of before that time still holds.
func (v *view) superseded(at int64) []fact {
	news := []fact{newFact(cacheDoubted, "", 0, at)}
	newer := func(held *bundle.Version) bool { return held.Observed.UnixNano() >= at }
	for key := range v.facts {
		if holders := v.set.Holders(key.Name, key.Number); key.Kind == drifted && (len(holders) == 0 || slices.ContainsFunc(holders, newer)) {
			news = append(news, fact{factKey: key, At: at})
		}
	}
	return news
}

func sortedIDs(ids []about) []about {
	slices.SortFunc(ids, func(a, b about) int { return cmp.Or(cmp.Compare(a.Context, b.Context), a.ID-b.ID) })
	return ids
}
