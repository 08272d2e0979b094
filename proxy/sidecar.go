// Package proxy is the sidecar: an HTTP server that answers the schema registry's
// API from bundles, then from the cache, then from the registry, and else refuses.
//
// This package has the listeners and the wiring. docs/architecture.md follows a request through the packages below it.
package proxy

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/proxy/internal/inuse"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/stored"
)

// A sidecar is the parts of one, wired together.
type sidecar struct {
	config  Config
	watcher *bundle.Watcher
	cache   *cache.Cache
	backend backend
	usage   *inuse.File
	api     *handler
	admin   *admin
}

// Run serves until ctx ends, and then finishes the requests in flight.
func Run(ctx context.Context, config Config) error {
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx)) // it ends after the last request
	defer end()
	s, err := newSidecar(ctx, lifetime, config)
	if err != nil {
		return err
	}
	var background sync.WaitGroup
	defer s.cache.Close()
	defer background.Wait()
	defer end()
	background.Go(func() { s.watcher.Run(lifetime, config.Reload, s.release) })
	background.Go(func() { s.backend.run(lifetime) })
	background.Go(func() { s.api.tidier.run(lifetime, s.api.memos) })
	if config.CacheDir != "" {
		background.Go(func() {
			s.usage.Keep(lifetime, func() {
				s.api.holdings.Sync()
				s.api.tidier.note()
			})
		})
	}
	return s.serve(ctx)
}

// newSidecar loads the first bundles, unless ctx ends. The registry is called only until lifetime ends.
func newSidecar(ctx, lifetime context.Context, config Config) (_ *sidecar, err error) {
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	s := &sidecar{config: config, admin: &admin{turn: make(chan struct{}, 1)}}
	counts := metrics.New(metrics.Config{
		Routes: labels(query.Kinds()), Sources: labels(query.Sources()), Reasons: labels(query.Reasons()), Doubts: labels(query.Doubts()),
		Outcomes: upstream.Outcomes(), State: s.admin.state,
	})
	s.backend = &bundlesOnly{config: config}
	if len(config.Upstream.URLs) > 0 {
		if s.backend, err = newRemote(lifetime, config, counts); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrConfig, err)
		}
	}
	s.watcher, err = bundle.NewWatcher(ctx, bundle.WatchConfig{
		Sources: config.Bundles, Optional: config.OptionalBundles, Trust: config.Trust, Registry: cmp.Or(config.Registry, s.backend.name()), API: config.Upstream.API,
		MaxSize: config.MaxBundle, MinSequence: config.MinSequence, CacheDir: config.CacheDir, Poll: config.Poll, CAFile: config.BundleCAFile,
		HasUpstream: len(config.Upstream.URLs) > 0, Log: config.Log, OnAttempt: counts.BundleLoad,
	})
	if err != nil {
		return nil, err
	}
	s.cache, err = cache.Open(cache.Config{
		Dir: config.CacheDir, Memory: config.CacheMemory * 3 / 4, Disk: config.CacheDisk, Log: config.Log,
		Secret: func(value string) bool { return registryjson.Sensitive(stored.Body(value)) },
	})
	if err != nil {
		return nil, err
	}
	if config.CacheDir == "" {
		config.Log.Warn("there is no --cache-dir, so nothing persists: a restart forgets cached schemas, usage and the last good bundle")
	}
	first := s.watcher.Status()
	s.api = newHandler(config, s.backend, counts, newMemos(func() int64 {
		cached, _ := s.cache.Bytes()
		return config.CacheMemory - cached
	}))
	s.api.holdings, s.api.resolver.Source = s.backend.open(first.Registry, s.cache, s.api.record, s.api.memos)
	s.usage = inuse.OpenFile(s.api.record, s.cache, first.Registry, config.Log)
	s.admin.rehearsal = newRehearsal(config, first.Registry, s.api)
	s.admin.registry, s.admin.api, s.admin.watcher, s.admin.cache = first.Registry, s.api, s.watcher, s.cache
	s.api.holdings.Release(first.Set, first.Incomplete)
	s.api.tidier.note()
	return s, nil
}

// release starts serving a set of bundles.
func (s *sidecar) release(status bundle.Status) {
	s.api.holdings.Release(status.Set, status.Incomplete)
	s.backend.released()
	s.api.tidier.note()
}

func labels[T ~string](values []T) (texts []string) {
	for _, value := range values {
		texts = append(texts, string(value))
	}
	return texts
}
