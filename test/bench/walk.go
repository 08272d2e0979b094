package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	walkIDs     = 100_000
	walkStage   = 5000 // IDs between two looks at the memory and the folder
	walkers     = 8
	cacheMemory = 16 << 20
	cacheDisk   = 256 << 20
)

func measureWalk(l *lab) error {
	requests, dir := requestsFor(l.corpus(walkIDs), byID), l.cacheDir()
	s, err := l.serve(l.serverCore, l.listen(l.registry).url, "--cache-dir", dir,
		"--cache-memory", strconv.Itoa(cacheMemory), "--cache-disk", strconv.Itoa(cacheDisk))
	if err != nil {
		return err
	}
	t := l.report.detail("The walk, with all of each answer checked", "IDs", "Time", "Private memory", "Cache folder")
	var largest footprint
	var folder int64
	walked, began := 0, time.Now()
	for stage := range slices.Chunk(requests, walkStage) {
		var walking errgroup.Group
		for part := range slices.Chunk(stage, walkStage/walkers) {
			walking.Go(func() error { return l.verify(s.url, "upstream", part...) })
		}
		if err := walking.Wait(); err != nil {
			return err
		}
		now, err := s.footprint()
		if err != nil {
			return err
		}
		if now.private > largest.private {
			largest = now
		}
		used, err := l.diskUse(dir)
		if err != nil {
			return err
		}
		folder = max(folder, used)
		if walked += len(stage); walked%(walkIDs/4) == 0 {
			t.add(count(walked), seconds(time.Since(began)), mebibytes(now.private), mebibytes(used))
		}
	}
	counted, err := l.metric(s, "schemacar_cache_bytes", `"memory"`)
	if err != nil {
		return err
	}
	work := fmt.Sprintf("A walk over %s unbundled IDs, ", count(walkIDs))
	l.report.judge(work+"cached in memory", "at most `--cache-memory`, "+mebibytes(cacheMemory), mebibytes(int64(counted)), counted <= cacheMemory)
	l.report.judgeMemory(work+"private memory", largest, maxPrivate+cacheMemory)
	l.report.judge(work+"cache folder", "at most `--cache-disk`, "+mebibytes(cacheDisk), mebibytes(folder), folder <= cacheDisk)
	return nil
}

// diskUse counts blocks, as a volume's limit does.
func (l *lab) diskUse(dir string) (int64, error) {
	output, _ := l.command(anyCore, "du", "-s", "-B1", dir).Output() // it fails if a file goes while it counts
	total, _, _ := strings.Cut(string(output), "\t")
	return strconv.ParseInt(total, 10, 64)
}
