package inuse

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/schemacar/schemacar/cache"
)

// A File keeps a record in the cache folder. A restarted sidecar must still report
// what it has served, since its application goes on using those schemas.
type File struct {
	record *Record
	folder *cache.Cache
	key    string
	log    *slog.Logger

	last   string  // what we last read or wrote
	others []Total // of other sidecars on this host that share the folder
}

// saved is the stored form. Counted uses and wishes may be in either list.
type saved struct {
	Uses      []Total `json:"uses"`
	Wants     []Total `json:"wants,omitempty"`
	Truncated bool    `json:"truncated,omitempty"`
}

// OpenFile fills a record from the folder. Its key has the host's name, which is the
// pod's, so that a folder which outlives its pod does not pass that pod's usage on to the next.
func OpenFile(record *Record, folder *cache.Cache, registry string, log *slog.Logger) *File {
	host, _ := os.Hostname()
	f := &File{record: record, folder: folder, key: "usage " + host + " " + registry, log: log}
	stored := f.load()
	for _, total := range stored.Uses {
		if total.counted() {
			record.count(total)
		} else {
			record.wish(total.Use, true)
		}
	}
	record.truncated = stored.Truncated
	return f
}

// load returns nothing if the file is as we left it.
func (f *File) load() (stored saved) {
	text, err := f.folder.LoadState(f.key)
	if err == nil && text != f.last && text != "" {
		err = json.Unmarshal([]byte(text), &stored)
	}
	if err != nil {
		f.log.Warn("cannot read the record of versions in use, so those looked up before this start are not reported", "error", err)
		stored.Uses = append(stored.Uses, Total{Use: Use{Uncounted: lostRecord}})
	}
	f.last, stored.Uses, stored.Wants = text, append(stored.Uses, stored.Wants...), nil
	return stored
}

// Keep stores a new use at once, and the counts each minute and when ctx ends. Each time it also calls also.
func (f *File) Keep(ctx context.Context, also func()) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-f.record.news:
		case <-time.After(time.Minute):
		}
		also()
		// A long record must not keep a core busy.
		select {
		case <-ctx.Done():
		case <-time.After(time.Duration(f.save()) * time.Millisecond):
		}
	}
	f.save()
}

// save returns the record's length. We cannot tell which sidecar of a host will restart, so the file has the uses of all.
func (f *File) save() int {
	defer f.folder.LockState()()
	totals, truncated := f.record.Totals()
	stored := f.load()
	if len(stored.Uses) > 0 {
		known := map[Use]bool{}
		for _, total := range slices.Concat(totals, f.others) {
			known[total.Use] = true
		}
		f.others = append(f.others, slices.DeleteFunc(stored.Uses, func(t Total) bool { return known[t.Use] })...)
	}
	var text strings.Builder
	_ = json.NewEncoder(&text).Encode(saved{Uses: append(totals, f.others...), Truncated: truncated || stored.Truncated}) // these types always encode
	if text.String() != f.last && len(totals) > 0 && f.folder.SaveState(f.key, text.String()) {
		f.last = text.String()
	}
	return len(totals)
}
