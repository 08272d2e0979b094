package proxy

import (
	"encoding/json"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/schemacar/schemacar/metrics"
)

// savedUsage is what a restarted sidecar must still report, since its
// application keeps using the schemas that it looked up before.
type savedUsage struct {
	Uses      []metrics.Total `json:"uses"`
	Wants     []want          `json:"wants"`
	Truncated bool            `json:"truncated,omitempty"`
}

// usageKey has the host name, which is the pod's, so that a cache folder which
// outlives its pod does not pass that pod's usage on to the next.
func (s *sidecar) usageKey() string {
	host, _ := os.Hostname()
	return "usage " + host + " " + s.registry
}

func (s *sidecar) restoreUsage() {
	var saved savedUsage
	text, err := s.cache.LoadState(s.usageKey())
	if err == nil && text != "" {
		err = json.Unmarshal([]byte(text), &saved)
	}
	if err != nil {
		s.log.Warn("cannot read the record of versions in use, so those looked up before this start are not reported", "error", err)
	}
	for _, total := range saved.Uses {
		if s.metrics.Usage.Add(total); total.Version == 0 && total.ID != 0 {
			s.attributions.add(claim{use: total.Use, hint: total.Subject})
		}
	}
	for _, w := range saved.Wants {
		s.demand.add(w, true)
	}
	s.demand.truncated = saved.Truncated
}

// manyUses is where the garbage of looking schemas up and saving their record reaches megabytes.
const manyUses = 500

// keepSaved stores a new use at once, and counts each minute and at the end. It
// also retries whatever a full disk refused.
func (s *sidecar) keepSaved() {
	if s.config.CacheDir == "" {
		return
	}
	var last savedUsage
	for running := true; running; {
		running = s.sleep(time.Minute, s.unsaved)
		began := time.Now()
		if s.factsUnsaved.Load() {
			s.record()
		}
		next := savedUsage{Uses: s.metrics.Usage.Totals()}
		next.Wants, next.Truncated = s.demand.all()
		if slices.Equal(next.Uses, last.Uses) && len(next.Wants) == len(last.Wants) {
			continue
		}
		if encoded, _ := json.Marshal(next); s.cache.SaveState(s.usageKey(), string(encoded)) {
			last = next
		}
		s.sleep(min(20*time.Since(began), time.Second), nil) // a burst of new uses must not keep a core busy
		if len(next.Uses) >= manyUses && len(s.unsaved) == 0 {
			debug.FreeOSMemory() // the burst is over, and hits allocate nothing, so no collection would come
		}
	}
}
