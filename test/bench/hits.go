package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"
)

const (
	hitVersions = 1000 // are in use, whatever the size of the bundle
	maxPrivate  = 20 << 20
	idleTime    = 2 * time.Minute // spans all periodic work: the saving of usage, and Go's forced collection
	maxIdleCPU  = 0.001           // of one core, which is Kubernetes' smallest request
)

// sizes are the numbers of versions in the bundles that are measured.
var sizes = []int{1000, 20_000, 100_000}

func measureHits(l *lab) error {
	versions := l.corpus(hitVersions)
	gets := requestsFor(versions, byID)
	var peers []*contender
	for _, p := range []peer{bare, nginx, varnish} {
		c, err := l.startPeer(p, gets)
		if err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		peers = append(peers, c)
	}
	upstream := l.listen(l.registry).url
	var timed []*contender
	var smallest *sidecar
	for _, n := range sizes {
		s, err := l.serveBundle(l.serverCore, upstream, n)
		if err != nil {
			return err
		}
		smallest = cmp.Or(smallest, s)
		timed = append(timed, l.sidecarContender("GET, bundle of "+count(n), s, "id", "bundle", l.inUse(n)))
	}
	caching, err := l.serve(l.serverCore, upstream, "--cache-dir", l.cacheDir())
	if err != nil {
		return err
	}
	if err := l.verify(caching.url, "upstream", gets...); err != nil {
		return err
	}
	fromBundle, fromMemory := timed[0], l.sidecarContender("GET from memory", caching, "id", "memory", gets)
	posts := l.sidecarContender("lookup POST", smallest, "lookup", "bundle", requestsFor(versions, lookup))
	all := slices.Concat(timed, peers[:1], []*contender{fromMemory, posts}, peers[1:])
	if err := l.race(all...); err != nil {
		return err
	}

	r, ceiling, rival := l.report, peers[0], peers[1]
	for _, c := range append(timed, fromMemory) {
		r.compare(c.name, c, ceiling, 0.95)
		r.compare(c.name, c, rival, 1.25)
		r.judge(c.name+", p99", "at most nginx's "+micros(rival.p99()), micros(c.p99()), c.p99() <= rival.p99())
	}
	r.compare("Repeated lookup POST", posts, fromBundle, 0.8)
	r.judgeMemory("Private memory, GETs from a bundle", fromBundle.largest(), maxPrivate)
	r.judgeMemory("Private memory, lookup POSTs", posts.largest(), maxPrivate)
	r.judgeMemory("Private memory, GETs from memory", fromMemory.largest(), maxPrivate)
	r.describeRace(fmt.Sprintf("Hits: %s versions in use, %d connections, medians of %d rounds; nginx %s, Varnish %s",
		count(hitVersions), connections, l.rounds, l.versionOf("nginx", "-v"), l.versionOf("varnishd", "-V")), all...)
	if l.chart != "" {
		if err := os.WriteFile(l.chart, []byte(chart(all)), 0o644); err != nil {
			return err
		}
	}
	return l.measureIdle(smallest)
}

// inUse returns the reads of a pod that has a bundle of n versions.
func (l *lab) inUse(n int) []request { return requestsFor(l.corpus(n)[:hitVersions], byID) }

func (r *report) judgeMemory(work string, f footprint, most int64) {
	r.judge(work, "at most "+mebibytes(most), mebibytes(f.private), f.private <= most)
}

func (l *lab) measureIdle(s *sidecar) error {
	l.sleep(2 * time.Second) // the last scrape leaves garbage to collect
	before, err := s.footprint()
	if err != nil {
		return err
	}
	l.sleep(idleTime)
	after, err := s.footprint()
	if err != nil {
		return err
	}
	share := ratio(after.cpu-before.cpu, idleTime)
	l.report.judge("Idle CPU, after that load", fmt.Sprintf("at most %.1f%% of a core", 100*maxIdleCPU), fmt.Sprintf("%.3f%%", 100*share), share <= maxIdleCPU)
	return nil
}

func (l *lab) sleep(d time.Duration) {
	select {
	case <-l.ctx.Done():
	case <-time.After(d):
	}
}
