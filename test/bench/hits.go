package main

import (
	"fmt"
	"os"
	"slices"
	"time"
)

const (
	hitVersions = 1000
	maxPrivate  = 20 << 20
	idleTime    = 2 * time.Minute // spans all periodic work: the saving of usage, and Go's forced collection
	maxIdleCPU  = 0.001           // of one core, which is Kubernetes' smallest request
)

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
	file, err := l.bundle(hitVersions)
	if err != nil {
		return err
	}
	upstream := l.listen(l.registry).url
	bundled, err := l.serve(l.serverCore, upstream, "--cache-dir", l.cacheDir(), "--bundle", file)
	if err != nil {
		return err
	}
	caching, err := l.serve(l.serverCore, upstream, "--cache-dir", l.cacheDir())
	if err != nil {
		return err
	}
	if err := l.verify(caching.url, "upstream", gets...); err != nil {
		return err
	}
	fromBundle := l.sidecarContender("GET from a bundle", bundled, "id", "bundle", gets)
	fromMemory := l.sidecarContender("GET from memory", caching, "id", "memory", gets)
	posts := l.sidecarContender("lookup POST", bundled, "lookup", "bundle", requestsFor(versions, lookup))
	all := slices.Concat([]*contender{fromBundle, fromMemory, posts}, peers)
	if err := l.race(all...); err != nil {
		return err
	}

	r, ceiling, rival := l.report, peers[0], peers[1]
	for _, c := range []*contender{fromBundle, fromMemory} {
		r.compare(c.name, c, ceiling, 0.92)
		r.compare(c.name, c, rival, 1.1)
		r.judge(c.name+", p99", "at most nginx's "+micros(rival.p99()), micros(c.p99()), c.p99() <= rival.p99())
	}
	r.compare("Repeated lookup POST", posts, fromBundle, 0.8)
	r.judgeMemory("Private memory, GETs from a bundle", fromBundle.largest(), maxPrivate)
	r.judgeMemory("Private memory, lookup POSTs", posts.largest(), maxPrivate)
	r.judgeMemory("Private memory, GETs from memory", fromMemory.largest(), maxPrivate)
	r.describeRace(fmt.Sprintf("Hits: %s versions, %d connections, medians of %d rounds of %d s; nginx %s, Varnish %s, wrk %s",
		count(hitVersions), connections, l.rounds, l.seconds, l.versionOf("nginx", "-v"), l.versionOf("varnishd", "-V"), l.versionOf("wrk", "-v")), all...)
	if l.chart != "" {
		if err := os.WriteFile(l.chart, []byte(chart(all)), 0o644); err != nil {
			return err
		}
	}
	return l.measureIdle(bundled)
}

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
