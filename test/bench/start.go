package main

import (
	"fmt"
	"slices"
	"time"
)

// versionsPerRound gives a smaller bundle more starts, since each is over within one swing of the machine's speed.
const versionsPerRound = 10_000

// A start is the cost of getting ready once.
type start struct {
	took time.Duration
	footprint
}

func medianTime(starts []start) time.Duration {
	return median(starts, func(s start) time.Duration { return s.took })
}

// timeStart starts a sidecar on a bundle of n versions, sees it serve the last, and stops it.
func (l *lab) timeStart(n int, flags ...string) (start, error) {
	file, err := l.bundle(n)
	if err != nil {
		return start{}, err
	}
	s, err := l.serve(l.serverCore, l.listen(l.registry).url, append(flags, "--bundle", file)...)
	if err != nil {
		return start{}, err
	}
	defer s.stop()
	used, err := s.footprint()
	if err != nil {
		return start{}, err
	}
	return start{s.toReady, used}, l.verify(s.url, "bundle", byID(l.versions[n-1]))
}

// timeUnpack is the least that any loader must do, on the same one core.
func (l *lab) timeUnpack(n int) (start, error) {
	file, err := l.bundle(n)
	if err != nil {
		return start{}, err
	}
	pipe := l.command(l.serverCore, "bash", "-o", "pipefail", "-c", `tar -xzOf "$0" | sha256sum`, file)
	began := time.Now()
	if output, err := pipe.CombinedOutput(); err != nil {
		return start{}, fmt.Errorf("%s: %w\n%s", pipe, err, output)
	}
	return start{time.Since(began), footprint{cpu: pipe.ProcessState.UserTime() + pipe.ProcessState.SystemTime()}}, nil
}

func measureStart(l *lab) error {
	t := l.report.detail("Start to ready: one core, medians", "Versions", "Way", "Time", "CPU time")
	for _, n := range sizes {
		if err := l.measureStartWith(n, t); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) measureStartWith(n int, t *table) error {
	var cacheDir string
	ways := []struct {
		name string
		time func() (start, error)
	}{
		{"`tar -xzO` piped to `sha256sum`", func() (start, error) { return l.timeUnpack(n) }},
		{"no `--cache-dir`", func() (start, error) { return l.timeStart(n) }},
		{"an empty `--cache-dir`", func() (start, error) {
			cacheDir = l.cacheDir()
			return l.timeStart(n, "--cache-dir", cacheDir)
		}},
		{"a used `--cache-dir`", func() (start, error) { return l.timeStart(n, "--cache-dir", cacheDir) }},
	}
	starts := make([][]start, len(ways))
	for range l.starts * max(1, versionsPerRound/n) {
		for i, way := range ways {
			s, err := way.time()
			if err != nil {
				return err
			}
			starts[i] = append(starts[i], s)
		}
	}
	for i, way := range ways {
		took := medianTime(starts[i])
		t.add(count(n), way.name, millis(took), millis(median(starts[i], func(s start) time.Duration { return s.cpu })))
		if i > 0 {
			var ratios []float64
			for round, s := range starts[i] {
				ratios = append(ratios, ratio(s.took, starts[0][round].took))
			}
			times := estimateOf(slices.Sorted(slices.Values(ratios)))
			l.report.judge(fmt.Sprintf("Start to ready, %s versions, %s", count(n), way.name), "at most 1.2 times "+ways[0].name, fmt.Sprintf("%s times (%s)", times, millis(took)), times.median <= 1.2)
		}
	}
	return nil
}
