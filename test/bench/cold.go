package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
)

const (
	lookupsPerPod = 20
	registryRate  = 75 // requests a second
	// These are multiples of the requests that the clients send by themselves.
	maxBundledLoad = 0.1
	maxCachingLoad = 1.5 // where a storm begins
	maxSlowdown    = 2   // of a rollout that confirms, against one that does not wait for that
	// aftermath is how long requests are still counted once all are served, so that none is hidden by being put off.
	aftermath   = 10 * time.Second
	giveUpAfter = 3 * time.Minute
)

// A rollout is all the pods starting at once.
type rollout struct {
	name    string
	sidecar bool
	flags   []string

	took, sidecarCPU    time.Duration
	upstream, throttled atomic.Int64 // requests at the registry, and those of them that got 429
	atStart, whenServed int64        // what upstream was once the sidecars had started, and once all were served
	refused             atomic.Int64 // at the applications
}

func measureColdStart(l *lab) error {
	file, err := l.bundle(hitVersions)
	if err != nil {
		return err
	}
	bundled := &rollout{name: "with bundles", sidecar: true, flags: []string{"--bundle", file}}
	unwaiting := &rollout{name: "with bundles and `--confirm-wait 0`", sidecar: true, flags: []string{"--bundle", file, "--confirm-wait", "0"}}
	caching := &rollout{name: "without bundles", sidecar: true}
	direct := &rollout{name: "without sidecars"}
	t := l.report.detail(fmt.Sprintf("Cold start: %d pods whose sidecars share one core, %d lookups each, a registry that allows %d requests a second", l.pods, lookupsPerPod, registryRate),
		"Pods", "All served after", "Requests to the registry", "Of those, at the sidecars' start", "After all were served", "429s from it", "Refusals that applications saw", "CPU time a sidecar")
	for _, r := range []*rollout{bundled, unwaiting, caching, direct} {
		if err := l.rollOut(r); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		l.stopAll()
		t.add(r.name, seconds(r.took), count(r.upstream.Load()), count(r.atStart), count(r.upstream.Load()-r.whenServed),
			count(r.throttled.Load()), count(r.refused.Load()), millis(r.sidecarCPU))
	}
	work := func(r *rollout) string { return fmt.Sprintf("Cold start of %d sidecars, %s", l.pods, r.name) }
	judgeLoad := func(r *rollout, most float64) {
		load := ratio(r.upstream.Load(), direct.upstream.Load())
		l.report.judge(work(r), fmt.Sprintf("at most %.1f times the requests of direct clients", most), fmt.Sprintf("%.3f times", load), load <= most)
	}
	l.report.judge(work(bundled), "no refusal", count(bundled.refused.Load()), bundled.refused.Load() == 0)
	judgeLoad(bundled, maxBundledLoad)
	slowdown := ratio(bundled.took, unwaiting.took)
	l.report.judge(work(bundled), fmt.Sprintf("at most %d times as long as with `--confirm-wait 0`", maxSlowdown), fmt.Sprintf("%.2f times", slowdown), slowdown <= maxSlowdown)
	judgeLoad(caching, maxCachingLoad)
	return nil
}

// rollOut starts the sidecars one by one, since real pods do not all share a
// core, and then every application at once. The slowest start is added to their time.
func (l *lab) rollOut(r *rollout) error {
	registry := l.listenLimited(r)
	urls := slices.Repeat([]string{registry}, l.pods)
	var sidecars []*sidecar
	for i := 0; r.sidecar && i < l.pods; i++ {
		s, err := l.serve(l.serverCore, registry, append([]string{"--cache-dir", l.cacheDir()}, r.flags...)...)
		if err != nil {
			return err
		}
		urls[i], sidecars, r.took = s.url, append(sidecars, s), max(r.took, s.toReady)
	}
	r.atStart = r.upstream.Load()
	// Each application reads some versions, and writes as many others.
	versions := l.corpus(hitVersions)
	lookups := append(requestsFor(versions[:lookupsPerPod/2], byID), requestsFor(versions[lookupsPerPod/2:lookupsPerPod], lookup)...)
	var applications errgroup.Group
	began := time.Now()
	for _, url := range urls {
		applications.Go(func() (err error) {
			for i := 0; err == nil && i < len(lookups); i++ {
				err = l.insist(r, lookups[i], url, began.Add(giveUpAfter))
			}
			return err
		})
	}
	err := applications.Wait()
	r.took += time.Since(began)
	r.whenServed = r.upstream.Load()
	if err != nil || !r.sidecar {
		return err
	}
	used, err := sidecars[len(sidecars)/2].footprint()
	r.sidecarCPU = used.cpu
	l.sleep(aftermath)
	return err
}

func (l *lab) listenLimited(r *rollout) (url string) {
	limit := rate.NewLimiter(registryRate, registryRate)
	return l.listen(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if r.upstream.Add(1); limit.Allow() {
			l.registry.ServeHTTP(w, req)
			return
		}
		r.throttled.Add(1)
		w.Header().Set("Retry-After", "1")
		registrytest.Refuse(http.StatusTooManyRequests)(w, req, nil)
	})).url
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
			return lookup.check(got, got.source)
		}
		r.refused.Add(1)
		l.sleep(rand.N(time.Second << (attempt % 3)))
	}
}
