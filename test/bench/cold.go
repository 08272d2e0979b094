package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/schemacar/schemacar/internal/registrytest"
)

const (
	pods          = 200
	lookupsPerPod = 20
	registryRate  = 75 // requests a second
	// maxExtraLoad is where a storm begins, as a multiple of the requests that the clients send by themselves.
	maxExtraLoad = 1.5
	giveUpAfter  = 4 * time.Minute
)

// A rollout is all the pods starting at once.
type rollout struct {
	took                    time.Duration
	upstream, throttled     atomic.Int64 // requests at the registry, and those of them that got 429
	refused, answeredBundle atomic.Int64 // at the applications
}

func measureColdStart(l *lab) error {
	file, err := l.bundle(hitVersions)
	if err != nil {
		return err
	}
	sidecars := func(flags ...string) func(string) (string, error) {
		return func(registry string) (string, error) {
			s, err := l.serve(anyCore, registry, append([]string{"--cache-dir", l.cacheDir()}, flags...)...)
			if err != nil {
				return "", err
			}
			return s.url, nil
		}
	}
	var bundled, caching, direct rollout
	t := l.report.detail(fmt.Sprintf("Cold start: %d pods on this one machine, %d lookups each, a registry that allows %d requests a second", pods, lookupsPerPod, registryRate),
		"Pods", "All served after", "Requests to the registry", "429s from it", "Refusals that applications saw")
	for _, way := range []struct {
		name     string
		result   *rollout
		startPod func(registry string) (url string, err error)
	}{
		{"with bundles", &bundled, sidecars("--bundle", file)},
		{"without bundles", &caching, sidecars()},
		{"without sidecars", &direct, func(registry string) (string, error) { return registry, nil }},
	} {
		r := way.result
		if err := l.rollOut(r, way.startPod); err != nil {
			return fmt.Errorf("%s: %w", way.name, err)
		}
		t.add(way.name, seconds(r.took), count(r.upstream.Load()), count(r.throttled.Load()), count(r.refused.Load()))
		l.stopAll()
	}
	work := fmt.Sprintf("Cold start of %d sidecars, ", pods)
	times := func(r *rollout) string {
		return fmt.Sprintf("all served in %s, direct in %s", seconds(r.took), seconds(direct.took))
	}
	waited := pods*lookupsPerPod - bundled.answeredBundle.Load() + bundled.refused.Load()
	l.report.judge(work+"with bundles", "no lookup waits for the registry", fmt.Sprintf("%s waited; %s", count(waited), times(&bundled)), waited == 0)
	extra := ratio(caching.upstream.Load(), direct.upstream.Load())
	l.report.judge(work+"without", fmt.Sprintf("no storm: at most %.1f times the requests of direct clients", maxExtraLoad),
		fmt.Sprintf("%.2f times; %s", extra, times(&caching)), extra <= maxExtraLoad)
	return nil
}

// rollOut times the pods from before their sidecars start.
func (l *lab) rollOut(r *rollout, startPod func(registry string) (url string, err error)) error {
	limit := rate.NewLimiter(registryRate, registryRate)
	registry := l.listen(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if r.upstream.Add(1); limit.Allow() {
			l.registry.ServeHTTP(w, req)
			return
		}
		r.throttled.Add(1)
		w.Header().Set("Retry-After", "1")
		registrytest.Refuse(http.StatusTooManyRequests)(w, req, nil)
	}))
	// Each application reads some versions, and writes as many others.
	versions := l.corpus(hitVersions)
	lookups := append(requestsFor(versions[:lookupsPerPod/2], byID), requestsFor(versions[lookupsPerPod/2:lookupsPerPod], lookup)...)
	var all errgroup.Group
	began := time.Now()
	for range pods {
		all.Go(func() error {
			url, err := startPod(registry.url)
			for i := 0; err == nil && i < len(lookups); i++ {
				err = l.insist(r, lookups[i], url, began.Add(giveUpAfter))
			}
			return err
		})
	}
	err := all.Wait()
	r.took = time.Since(began)
	return err
}

// insist retries as Confluent's clients do, after a random part of 1, 2 and 4
// seconds. Where they give up, it begins again, as an application must.
func (l *lab) insist(r *rollout, lookup request, url string, deadline time.Time) error {
	for attempt := 0; ; attempt++ {
		got, err := lookup.send(l.ctx, url)
		if err != nil {
			return err
		}
		if got.status != http.StatusTooManyRequests && got.status != http.StatusServiceUnavailable || time.Now().After(deadline) {
			if got.source == "bundle" {
				r.answeredBundle.Add(1)
			}
			return lookup.check(got, got.source)
		}
		r.refused.Add(1)
		l.sleep(rand.N(time.Second << (attempt % 3)))
	}
}
