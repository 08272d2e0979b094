package main

import (
	"fmt"
	"time"
)

// restTime is longer than the default --ttl.
const restTime = 35 * time.Second

var maxAtRest = map[int]int64{1000: 12 << 20, 20_000: 20 << 20, 100_000: 40 << 20}

// measureRest has each sidecar serve what is in use once, as it does for a real client, and then leaves it alone.
func measureRest(l *lab) error {
	type resting struct {
		*sidecar
		versions int
		folder   bool
		used     footprint
	}
	var all []resting
	for _, n := range sizes {
		all = append(all, resting{versions: n, folder: true}, resting{versions: n})
	}
	upstream := l.listen(l.registry).url
	for i := range all {
		r := &all[i]
		var err error
		if r.folder {
			r.sidecar, err = l.serveBundle(anyCore, upstream, r.versions)
		} else {
			r.sidecar, err = l.serveWithNoFolder(upstream, r.versions)
		}
		if err != nil {
			return err
		}
		if err := l.verify(r.url, "bundle", l.inUse(r.versions)...); err != nil {
			return err
		}
		if _, err := l.metric(r.sidecar, "schemacar_requests_total"); err != nil {
			return err
		}
		if r.used, err = r.footprint(); err != nil {
			return err
		}
	}
	l.sleep(restTime)
	t := l.report.detail(fmt.Sprintf("Private memory with %s versions in use", count(hitVersions)), "Versions", "A writable folder", "After the last request", "At rest", "Peak, with the program's pages")
	for _, r := range all {
		rested, err := r.footprint()
		if err != nil {
			return err
		}
		t.add(count(r.versions), fmt.Sprint(r.folder), mebibytes(r.used.private), mebibytes(rested.private), mebibytes(rested.peak))
		if r.folder {
			l.report.judgeMemory(fmt.Sprintf("Private memory at rest, %s versions", count(r.versions)), rested, maxAtRest[r.versions])
		}
	}
	return nil
}

// serveWithNoFolder gives a sidecar no --cache-dir, and a temporary folder that does not exist.
func (l *lab) serveWithNoFolder(upstream string, n int) (*sidecar, error) {
	file, err := l.bundle(n)
	if err != nil {
		return nil, err
	}
	l.env = []string{"TMPDIR=" + l.path("absent")}
	defer func() { l.env = nil }()
	return l.serve(anyCore, upstream, "--bundle", file)
}
