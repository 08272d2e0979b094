package inuse

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// A File keeps a record in the cache folder. A restarted sidecar must still report
// what it has served, since its application goes on using those schemas.
type File struct {
	record *Record
	folder *cache.Cache
	key    string
	log    *slog.Logger

	last      uint64 // a hash of what we last read or wrote
	written   stamp  // of the record that is in that
	others    saved  // of other sidecars on this host that share the folder
	bodyBytes int
}

// saved is the stored form. Format 1 has no number, and no requests: see fromFormat1.
type saved struct {
	Format     int       `json:"format"`
	Since      time.Time `json:"since,omitzero"`
	Uses       []Total   `json:"uses"`
	Requests   []*need   `json:"requests,omitempty"`
	BodyBytes  int       `json:"bodyBytes,omitempty"`
	SawUnknown bool      `json:"sawUnknown,omitempty"`
	Truncated  bool      `json:"truncated,omitempty"`
}

// OpenFile fills a record from the folder. Its key has the host's name, which is the pod's, so that a folder which
// outlives its pod does not pass that pod's usage on to the next.
func OpenFile(record *Record, folder *cache.Cache, registry string, log *slog.Logger) *File {
	host, _ := os.Hostname()
	f := &File{record: record, folder: folder, key: "usage " + host + " " + registry, log: log}
	stored := f.load()
	for _, total := range stored.Uses {
		if total.counted() {
			record.count(total)
		} else {
			record.uncounted(total.Uncounted)
		}
	}
	needs := &record.needs
	needs.truncated, needs.since, needs.bodies.folder, f.bodyBytes = stored.Truncated, cmp.Or(stored.Since, needs.since), folder, stored.BodyBytes
	needs.sawUnknown.Store(stored.SawUnknown)
	for _, n := range stored.Requests {
		needs.add(*n)
	}
	return f
}

// load returns nothing if the file is as we left it.
func (f *File) load() (stored saved) {
	text, err := f.folder.LoadState(f.key)
	hash := maphash.String(seed, text)
	if err == nil && hash != f.last && text != "" {
		if err = json.Unmarshal([]byte(text), &stored); err == nil && stored.Format == 0 {
			stored.Uses, stored.Requests, err = fromFormat1(text)
		}
	}
	if err != nil {
		f.log.Warn("cannot read the record of versions in use, so those looked up before this start are not reported", "error", err)
		stored = saved{Uses: []Total{{Use: Use{Uncounted: lostRecord}}}}
	}
	f.last = hash
	return stored
}

// fromFormat1 reads a record that names what was asked for, and not in which request. Its needs have no method.
func fromFormat1(text string) (uses []Total, requests []*need, err error) {
	var old struct {
		Uses, Wants []struct {
			Total
			Topic, GUID string
		}
	}
	err = json.Unmarshal([]byte(text), &old)
	for _, item := range slices.Concat(old.Uses, old.Wants) {
		if item.counted() || item.Uncounted != "" {
			uses = append(uses, item.Total)
		}
		n := &need{Place: item.Place, GUID: item.GUID, Answered: item.counted()}
		switch {
		case item.Uncounted != "" || item.Use == overflow:
			continue
		case item.Topic != "":
			n.Kind, n.Subject, n.URI = query.Associations, item.Topic, "topic "+item.Topic
		case item.GUID != "":
			n.Kind, n.URI = query.ByGUID, "GUID "+item.GUID
		case item.Version == 0 && item.ID != "":
			n.Kind, n.Context = query.ByID, cmp.Or(item.Context, query.Of(query.ByID, item.Subject).Context)
			n.URI = fmt.Sprintf("id %s of context %s", item.ID, n.Context)
		case item.Via == query.Latest:
			n.Kind, n.URI = query.Latest, "the latest version of "+item.Subject
		case item.Version == 0:
			n.Kind, n.URI = query.Versions, "subject "+item.Subject
		default:
			n.Kind, n.URI = query.ByNumber, fmt.Sprintf("version %d of %s", item.Version, item.Subject)
		}
		requests = append(requests, n)
	}
	return uses, requests, err
}

// Keep stores what is new at once, and the counts each minute and when ctx ends. Each time it also calls also.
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
	defer f.storeBodies()
	defer f.folder.LockState()()
	now, last := f.record.stamp(), f.last
	now.bodyBytes = f.bodyBytes
	stored := f.load()
	if now == f.written && f.last == last {
		return 0
	}
	totals, truncated := f.record.Totals()
	requests := f.record.sortedNeeds()
	f.others.Uses = notIn(totals, append(stored.Uses, f.others.Uses...), func(t Total) Use { return t.Use })
	f.others.Requests = notIn(requests, append(stored.Requests, f.others.Requests...), (*need).key)
	f.others.Truncated = f.others.Truncated || stored.Truncated
	var text strings.Builder
	_ = json.NewEncoder(&text).Encode(saved{ // these types always encode
		Format: 2, Since: f.record.needs.since, BodyBytes: f.bodyBytes, SawUnknown: f.record.needs.sawUnknown.Load(), Truncated: truncated || f.others.Truncated,
		Uses: append(totals, f.others.Uses...), Requests: append(requests, f.others.Requests...),
	})
	hash, length := maphash.String(seed, text.String()), len(totals)+len(requests)
	if f.written = (stamp{}); hash == f.last || (length > 0 || f.last != maphash.String(seed, "")) && f.folder.SaveState(f.key, text.String()) {
		f.last, f.written = hash, now
	}
	return length
}

// notIn returns, once each, those of some items that are not our own.
func notIn[T any, K comparable](own, items []T, key func(T) K) []T {
	if len(items) == 0 {
		return nil
	}
	known := map[K]bool{}
	for _, item := range own {
		known[key(item)] = true
	}
	return slices.DeleteFunc(items, func(item T) bool {
		was := known[key(item)]
		known[key(item)] = true
		return was
	})
}
