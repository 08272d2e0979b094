package resolve

import (
	"context"
	"log/slog"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/proxy/internal/facts"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// OfNewPod returns the holdings of a sidecar that has just started with some bundles, an
// empty store and no facts. It takes turns with this one at parsing.
func (h *Holdings) OfNewPod(set *bundle.Set, incomplete bool, empty Store) *Holdings {
	fresh := &Holdings{api: h.api, store: empty, parser: h.parser, onChange: func() {}}
	fresh.facts = facts.Open(new(cache.Cache), "", fresh.tick, fresh.changed, slog.New(slog.DiscardHandler))
	fresh.Release(set, incomplete)
	return fresh
}

// InOutage returns the Source of a sidecar whose registry is down. It calls nobody.
func InOutage(holdings *Holdings, settings Settings) *Live {
	settings.Log, settings.OnRebound = slog.New(slog.DiscardHandler), func() {}
	return NewLive(context.Background(), holdings, down{}, settings)
}

// AsPage reports whether bundles can answer a question as a page, whether or not these do.
func (v *View) AsPage(q query.Query) (Page, bool) {
	if browser, ok := v.api.(Browser); ok {
		return browser.Page(v, q)
	}
	return Page{}, false
}

// down is a Registry that never answers.
type down struct{}

func (down) Up() bool { return false }

func (down) Probe(context.Context) query.Answer {
	return query.Answer{Outcome: query.Failed, Source: query.FromUpstream, Reason: query.Unavailable}
}

func (d down) Ask(ctx context.Context, _ query.Query, _ Asking) query.Answer { return d.Probe(ctx) }

func (d down) Anything(ctx context.Context, _ *query.Caller, _ string) query.Answer {
	return d.Probe(ctx)
}

func (d down) Explains(ctx context.Context, _ *query.Caller, _ string, _ []int) query.Answer {
	return d.Probe(ctx)
}
