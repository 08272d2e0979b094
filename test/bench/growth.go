package main

import (
	"fmt"
	"strconv"
	"strings"
)

// A size is what was measured with one bundle.
type size struct {
	versions int
	payload  int64
	starts   []start
	hits     *contender // asked for every version of the bundle
}

func measureGrowth(l *lab) error {
	sizes := []*size{{versions: 1000}, {versions: 10_000}, {versions: 100_000}}
	for range l.starts {
		for _, s := range sizes {
			started, err := l.timeStart(s.versions)
			if err != nil {
				return err
			}
			s.starts = append(s.starts, started)
		}
	}
	var contenders []*contender
	for _, s := range sizes {
		if err := l.serveSize(s); err != nil {
			return err
		}
		contenders = append(contenders, s.hits)
	}
	// This one tells the cost of a large bundle from that of the CPU's cache misses.
	few := *sizes[len(sizes)-1].hits
	few.name, few.requests = count(hitVersions)+" of "+few.name, few.requests[:hitVersions]
	contenders = append(contenders, &few)
	if err := l.race(contenders...); err != nil {
		return err
	}

	t := l.report.detail("Growth", "Versions", "Payload", "Start to ready", "Private when ready", "Private under load", "Peak, with the program's pages")
	for i, s := range sizes {
		loaded := s.hits.largest()
		t.add(count(s.versions), mebibytes(s.payload), millis(medianTime(s.starts)),
			mebibytes(median(s.starts, func(s start) int64 { return s.private })), mebibytes(loaded.private), mebibytes(loaded.peak))
		if i == 0 {
			continue
		}
		last := sizes[i-1]
		step := fmt.Sprintf("From %s to %s versions, ", count(last.versions), count(s.versions))
		slower, more := ratio(medianTime(s.starts), medianTime(last.starts)), ratio(s.payload, last.payload)
		l.report.judge(step+"start time", fmt.Sprintf("at most %.1f times, as the payload", more), fmt.Sprintf("%.1f times", slower), slower <= more)
		grown := ratio(loaded.private-last.hits.largest().private, s.payload-last.payload)
		l.report.judge(step+"private memory under load", "grows by at most 1.5 times the payload", fmt.Sprintf("%.2f times", grown), grown <= 1.5)
		l.report.compare("GET hit, "+s.hits.name, s.hits, sizes[0].hits, 0.9)
	}
	l.report.describeRace("Hits by the bundle's size, with the versions in random order", contenders...)
	return nil
}

func (l *lab) serveSize(s *size) error {
	file := l.bundles[s.versions]
	bytes, err := l.output("bash", "-o", "pipefail", "-c", `tar -xzOf "$0" schemas.jsonl | wc -c`, file)
	if err != nil {
		return err
	}
	if s.payload, err = strconv.ParseInt(strings.TrimSpace(bytes), 10, 64); err != nil {
		return err
	}
	// Confirming 100,000 versions takes about as long as the default --ttl, so with that the registry would be what is timed.
	running, err := l.serve(l.serverCore, l.listen(l.registry).url, "--ttl", "24h", "--cache-dir", l.cacheDir(), "--bundle", file)
	if err != nil {
		return err
	}
	requests := requestsFor(l.corpus(s.versions), byID)
	s.hits = l.sidecarContender(count(s.versions)+" versions", running, "id", "bundle", requests)
	return l.verify(running.url, "bundle", requests...) // a first use costs more than a hit
}
