package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	maxReloadPeak = 96 << 20
	reloads       = 3
	hitEvery      = time.Millisecond
	// maxDelay is what the 99th percentile may gain, which is about its noise on a shared machine.
	maxDelay = time.Millisecond
)

// measureReload gives a sidecar new releases of the largest bundle, each of which retires a version, while a client goes on asking.
func measureReload(l *lab) error {
	n := slices.Max(sizes)
	first, err := l.bundle(n)
	if err != nil {
		return err
	}
	served := l.path("served.tar.gz")
	if err := os.Link(first, served); err != nil {
		return err
	}
	s, err := l.serve(anyCore, l.listen(l.registry).url, "--cache-dir", l.cacheDir(), "--bundle", served)
	if err != nil {
		return err
	}
	requests := l.inUse(n)
	if err := l.verify(s.url, "bundle", requests...); err != nil {
		return err
	}
	var before, during []time.Duration
	var loading time.Duration
	for i := range reloads {
		next, sequence := l.path("next.tar.gz"), fmt.Sprint(9_000_000_000_000+i)
		if _, err := l.output(l.binary, "bundle", "reissue", first, "--trust", l.path("release.pub"), "--key", l.path("release.key"),
			"--retire", fmt.Sprintf("%s:1", l.versions[i*versionsPerSubject].Subject), "--sequence", sequence, "--out", next); err != nil {
			return err
		}
		began := time.Now()
		calm, err := l.pace(s, requests, func() bool { return time.Since(began) > 2*time.Second })
		if err != nil {
			return err
		}
		if err := os.Rename(next, served); err != nil {
			return err
		}
		began = time.Now()
		busy, err := l.pace(s, requests, func() bool { return l.serves(s, sequence) || time.Since(began) > patience })
		if err != nil || !l.serves(s, sequence) {
			return fmt.Errorf("the release did not load (%w):\n%s", err, s.log())
		}
		before, during, loading = append(before, calm...), append(during, busy...), loading+time.Since(began)/reloads
	}
	used, err := s.footprint()
	if err != nil {
		return err
	}
	work := fmt.Sprintf("A new release of %s versions, ", count(n))
	l.report.judge(work+"peak memory", "at most "+mebibytes(maxReloadPeak), mebibytes(used.peak)+", with the program's pages", used.peak <= maxReloadPeak)
	calm, busy := percentile(before, 99), percentile(during, 99)
	l.report.judge(work+"p99 of the hits meanwhile", "none fails; at most 1 ms above the "+micros(calm)+" before", micros(busy), busy <= calm+maxDelay)
	t := l.report.detail(fmt.Sprintf("Hits around %d releases, which were served within %s on average", reloads, seconds(loading)), "When", "Hits", "Median", "p99", "Slowest")
	t.add("Before", count(len(before)), micros(percentile(before, 50)), micros(calm), micros(slices.Max(before)))
	t.add("While it loads", count(len(during)), micros(percentile(during, 50)), micros(busy), micros(slices.Max(during)))
	return nil
}

// pace sends the requests in turn, again and again until done, and then once more. Each answer must be right.
func (l *lab) pace(s *sidecar, requests []request, done func() bool) (took []time.Duration, _ error) {
	for last := false; ; last = done() {
		for _, r := range requests {
			began := time.Now()
			got, err := r.send(l.ctx, s.url)
			if took = append(took, time.Since(began)); err == nil {
				err = r.check(got, "bundle")
			}
			if err != nil {
				return nil, err
			}
			time.Sleep(hitEvery - time.Since(began))
		}
		if last {
			return took, nil
		}
	}
}

func (l *lab) serves(s *sidecar, sequence string) bool {
	status, _ := request{uri: "/status"}.send(l.ctx, s.admin) // a failure shows as a release that never loads
	return strings.Contains(gjson.Get(status.body, "bundles.#.sequence").Raw, sequence)
}

func percentile(times []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(times))[(len(times)-1)*p/100]
}
