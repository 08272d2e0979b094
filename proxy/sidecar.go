// Package proxy is the sidecar: an HTTP server that answers the schema registry's
// API from bundles, then from the cache, then from the registry, and else refuses.
//
// A request goes from handle to resolve. It is answered from one view, which is
// the bundles and the facts that overrule them at one moment.
package proxy

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/metrics"
)

type sidecar struct {
	config   Config
	registry string // the name that bundles and the cache carry
	log      *slog.Logger
	metrics  *metrics.Metrics
	started  time.Time
	lifetime context.Context // ends after the last request
	end      context.CancelFunc
	clock    atomic.Int64

	watcher      *bundle.Watcher
	view         atomic.Pointer[view]
	updating     sync.Mutex // held to replace the view
	factsUnsaved atomic.Bool
	cache        *cache.Cache

	client      *upstream.Client  // nil without an upstream
	upstream    *upstream.Breaker // likewise
	wasAway     atomic.Bool       // a call has failed other than by a 429, since the last recovery
	flights     singleflight.Group
	missing     missing
	credentials atomic.Pointer[http.Header]

	revalidator  *revalidator
	attributions *attributions
	demand       demand
	unsaved      signal // a use or a demand is new
	busy         signal // something other than a hit has happened

	refusalLog     *rate.Limiter
	foreignWarning sync.Once
}

// Run serves until ctx ends, and then finishes the requests in flight.
func Run(ctx context.Context, config Config) error {
	s, err := newSidecar(ctx, config)
	if err != nil {
		return err
	}
	var background sync.WaitGroup
	defer s.close(&background)
	background.Go(func() { s.watcher.Run(s.lifetime, config.Reload, s.release) })
	background.Go(s.keepSaved)
	background.Go(s.tidy)
	if s.upstream != nil {
		background.Go(func() { s.upstream.Watch(s.lifetime) })
		background.Go(s.revalidate)
		background.Go(s.attribute)
	}
	return s.serve(ctx)
}

func newSidecar(ctx context.Context, config Config) (*sidecar, error) {
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	s := &sidecar{
		config: config, registry: config.Registry, log: config.Log, started: time.Now(),
		revalidator: newRevalidator(config.Revalidate), attributions: newAttributions(),
		unsaved: newSignal(), busy: newSignal(), refusalLog: rate.NewLimiter(1, 20),
	}
	s.metrics = s.newMetrics()
	if len(config.Upstream.URLs) > 0 {
		config.Upstream.OnAttempt, config.Upstream.Log = s.attempted, s.log
		client, err := upstream.New(config.Upstream)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrConfig, err)
		}
		s.client, s.upstream = client, upstream.NewBreaker(client, s.upstreamChanged)
		s.registry = cmp.Or(s.registry, client.Name())
	}
	var err error
	s.watcher, err = bundle.NewWatcher(ctx, bundle.WatchConfig{
		Sources: config.Bundles, Optional: config.OptionalBundles, Trust: config.Trust, Registry: s.registry, MaxSize: config.MaxBundle, MinSequence: config.MinSequence,
		CacheDir: config.CacheDir, Poll: config.Poll, HasUpstream: s.upstream != nil, Log: s.log, OnAttempt: s.metrics.BundleLoad,
	})
	if err == nil {
		s.cache, err = cache.Open(cache.Config{Dir: config.CacheDir, Memory: config.CacheMemory - s.memoShare(), Disk: config.CacheDisk, Log: s.log})
	}
	if err != nil {
		if s.client != nil {
			s.client.Close()
		}
		return nil, err
	}
	if config.CacheDir == "" {
		s.log.Warn("there is no --cache-dir, so nothing persists: a restart forgets cached schemas, usage and the last good bundle")
	}
	s.lifetime, s.end = context.WithCancel(context.WithoutCancel(ctx))
	first := s.watcher.Status()
	s.registry = first.Registry
	s.restoreFacts()
	s.restoreUsage()
	s.release(first)
	return s, nil
}

func (s *sidecar) close(background *sync.WaitGroup) {
	s.end()
	if s.client != nil {
		s.client.Close()
	}
	background.Wait()
	s.cache.Close()
}

// release starts serving a set of bundles.
func (s *sidecar) release(status bundle.Status) {
	s.update(func(v *view) {
		v.set, v.incomplete = status.Set, status.Incomplete
		for _, b := range status.Set.Bundles() {
			if b.Supersede { // what was learned before it came from another registry
				v.facts = v.facts.with(v.superseded(min(b.Observed.UnixNano(), s.now())))
				s.factsUnsaved.Store(true)
				s.unsaved.raise()
			}
		}
	})
	for _, total := range s.metrics.Usage.Totals() {
		s.trackBundled(total.Use)
	}
	s.spotCheck()
	s.busy.raise()
}

func (s *sidecar) attempted(outcome string, isRetry bool) {
	s.metrics.UpstreamAttempt(outcome, isRetry)
	if outcome == upstream.Failed {
		s.wasAway.Store(true)
	}
}

func (s *sidecar) upstreamChanged(outage error) {
	if outage != nil {
		s.log.Warn("the registry is down; serving from bundles and the cache", "error", outage)
		return
	}
	s.log.Info("the registry answers again")
	if s.wasAway.Swap(false) { // it may have been rebuilt meanwhile; one that only throttled needs no more calls
		s.spotCheck()
	}
}

func (s *sidecar) newMetrics() *metrics.Metrics {
	config := metrics.Config{
		Sources: []string{fromBundle, fromMemory, fromDisk, fromUpstream, fromStale},
		Reasons: reasons[:], Outcomes: upstream.Outcomes(), State: s.state,
	}
	for _, route := range routes {
		config.Routes = append(config.Routes, string(route))
	}
	return metrics.New(config)
}

// A signal wakes one goroutine. Raising it never blocks.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// sleep waits for the time or the signal, which may be nil. It reports whether the sidecar still runs.
func (s *sidecar) sleep(d time.Duration, wake signal) bool {
	select {
	case <-s.lifetime.Done():
	case <-wake:
	case <-time.After(d):
	}
	return s.lifetime.Err() == nil
}
