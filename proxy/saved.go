package proxy

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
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

// encode is json.Marshal, but use by use: at 10,000 of them, the buffers that
// Marshal grows and copies would raise the sidecar's memory by megabytes each minute.
func (u savedUsage) encode() string {
	const usual = 128 // bytes for one use
	var text strings.Builder
	text.Grow(usual * len(u.Uses))
	text.WriteString(`{"uses":[`)
	encoder := json.NewEncoder(&text)
	for i := range u.Uses {
		if i > 0 {
			text.WriteString(",")
		}
		_ = encoder.Encode(&u.Uses[i])
	}
	wants, _ := json.Marshal(u.Wants)
	fmt.Fprintf(&text, `],"wants":%s,"truncated":%t}`, wants, u.Truncated)
	return text.String()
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

// keepSaved stores a new use at once, and counts each minute and at the end. It
// also retries whatever a full disk refused.
func (s *sidecar) keepSaved() {
	if s.config.CacheDir == "" {
		return
	}
	type progress struct{ uses, wants, lookups int64 }
	var last progress
	for running := true; running; {
		running = s.sleep(time.Minute, s.unsaved)
		if s.factsUnsaved.Load() {
			s.record()
		}
		usage := savedUsage{Uses: s.metrics.Usage.Totals()}
		usage.Wants, usage.Truncated = s.demand.all()
		now := progress{wants: int64(len(usage.Wants))}
		for _, total := range usage.Uses {
			now.uses, now.lookups = now.uses+1+int64(total.Version), now.lookups+total.Lookups // a use may only have learned its version
		}
		if now == last {
			continue
		}
		if s.cache.SaveState(s.usageKey(), usage.encode()) {
			last = now
		}
		s.busy.raise()
		s.sleep(time.Duration(len(usage.Uses)+len(usage.Wants))*time.Millisecond, nil) // a long record must not keep a core busy
	}
}
