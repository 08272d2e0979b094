package proxy

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/proxy/internal/audit"
	"github.com/schemacar/schemacar/proxy/internal/httpapi"
	"github.com/schemacar/schemacar/proxy/internal/inuse"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/proxy/internal/stored"
)

// A backend is what stands behind the bundles: a registry, or nothing.
type backend interface {
	// name is the registry's default name, or empty for that of the bundles.
	name() string
	// open is called once, before all that follows.
	open(registry string, folder *cache.Cache, record *inuse.Record, memos *memos) (*resolve.Holdings, resolve.Source)
	// run does the background work, and returns when ctx has ended and no call is under way.
	run(ctx context.Context)
	// isOurs reports whether the logical registry that a request names is the sidecar's.
	isOurs(cluster string) bool
	identity(http.Header) string
	// released hears of each release after the first.
	released()
	// served hears of an answer that has gone out, with its claim if it has one.
	served(query.Answer, *inuse.Claim)
	health() (_ resolve.Health, hasUpstream bool)
}

// bundlesOnly is the backend of a sidecar with no --upstream.
type bundlesOnly struct {
	config   Config
	registry string
}

func (b *bundlesOnly) open(registry string, folder *cache.Cache, _ *inuse.Record, memos *memos) (*resolve.Holdings, resolve.Source) {
	b.registry = registry
	return resolve.NewHoldings(b.config.protocol(), stored.None{}, folder, registry, memos.reset, b.config.Log), b.config.protocol().Alone(registry)
}

func (b *bundlesOnly) isOurs(cluster string) bool {
	return cluster == b.config.Upstream.Cluster || strings.HasSuffix(b.registry, "#"+cluster)
}

func (*bundlesOnly) name() string                         { return "" }
func (*bundlesOnly) run(context.Context)                  {}
func (*bundlesOnly) identity(http.Header) string          { return "" }
func (*bundlesOnly) released()                            {}
func (*bundlesOnly) served(query.Answer, *inuse.Claim)    {}
func (*bundlesOnly) health() (_ resolve.Health, has bool) { return resolve.Health{}, false }

// remote is the backend of a sidecar with a registry.
type remote struct {
	config   Config
	lifetime context.Context
	client   *upstream.Client
	breaker  *upstream.Breaker
	live     *resolve.Live
	auditor  *audit.Auditor
	wasAway  atomic.Bool // a call has failed other than by a 429, since the last recovery
}

func newRemote(lifetime context.Context, config Config, counts *metrics.Metrics) (_ *remote, err error) {
	r := &remote{config: config, lifetime: lifetime}
	config.Upstream.Log = config.Log
	config.Upstream.OnAttempt = func(outcome string, isRetry bool) {
		counts.UpstreamAttempt(outcome, isRetry)
		if outcome == upstream.Failed {
			r.wasAway.Store(true)
		}
	}
	if r.client, err = upstream.New(config.Upstream); err != nil {
		return nil, err
	}
	context.AfterFunc(lifetime, r.client.Close)
	r.breaker = upstream.NewBreaker(r.client, r.changed)
	return r, nil
}

func (r *remote) open(registry string, folder *cache.Cache, record *inuse.Record, memos *memos) (*resolve.Holdings, resolve.Source) {
	c, api := r.config, r.config.protocol()
	store := &stored.Answers{Cache: folder, Codec: api, Registry: registry}
	holdings := resolve.NewHoldings(api, store, folder, registry, memos.reset, c.Log)
	store.OnDisk = holdings.Sync
	r.live = resolve.NewLive(r.lifetime, holdings, api.Remote(httpapi.NewUpstream(r.client, r.breaker)), resolve.Settings{
		TTL: c.TTL, MaxStale: c.MaxStale, NegativeTTL: c.NegativeTTL, ConfirmWait: c.ConfirmWait, ReadOnly: c.ReadOnly,
		Log: c.Log, OnRebound: func() { r.auditor.Alarm() },
	})
	r.auditor = audit.New(audit.Config{Live: r.live, View: holdings.View, Record: record, Period: c.Revalidate, Throttled: r.client.Throttled, OnSettled: memos.forget})
	return holdings, api.Around(r.live)
}

func (r *remote) run(ctx context.Context) {
	var work sync.WaitGroup
	work.Go(func() { r.breaker.Watch(ctx) })
	work.Go(func() { r.auditor.Run(ctx) })
	work.Wait()
	r.live.Wait()
}

func (r *remote) changed(outage error) {
	r.live.EndConfirmations()
	if outage != nil {
		r.config.Log.Warn("the registry is down; serving from bundles and the cache", "error", outage)
		return
	}
	r.config.Log.Info("the registry answers again")
	if r.wasAway.Swap(false) { // it may have been rebuilt meanwhile; one that only throttled needs no more calls
		r.auditor.SpotCheck()
	}
}

func (r *remote) served(a query.Answer, claim *inuse.Claim) {
	if claim != nil {
		r.auditor.Name(*claim)
	}
	if a.Doubt != "" {
		r.auditor.Unconfirmed(a.Place)
	}
}

func (r *remote) name() string                         { return r.client.Name() }
func (r *remote) isOurs(cluster string) bool           { return cluster == r.config.Upstream.Cluster }
func (r *remote) identity(header http.Header) string   { return r.client.Identity(header) }
func (r *remote) released()                            { r.auditor.SpotCheck() }
func (r *remote) health() (_ resolve.Health, has bool) { return r.live.Health(), true }
