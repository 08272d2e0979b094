package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// State is what a sidecar looks like at one scrape.
type State struct {
	HasUpstream, UpstreamUp bool
	Bundles                 []Bundle
	FailingSources          int
	Drift                   int
	MemoryBytes, DiskBytes  int64
	// Bundled reports whether a new pod would have this use's schema in an outage.
	Bundled func(Use) bool
}

// A Bundle is one bundle that is being served.
type Bundle struct {
	Name, Registry, Digest, Signer string
	Sequence                       int64
	Expires                        time.Time // zero if it never does
}

type stateCollector struct {
	usage *Usage
	state func() State
	descs []*prometheus.Desc

	unbundled, up, info, expiry, failing, drift, cache *prometheus.Desc
}

func newStateCollector(usage *Usage, state func() State) *stateCollector {
	c := &stateCollector{usage: usage, state: state}
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		c.descs = append(c.descs, prometheus.NewDesc(name, help, labels, nil))
		return c.descs[len(c.descs)-1]
	}
	c.unbundled = desc("schemacar_unbundled_in_use", "Versions in use that no bundle holds: what a new pod would lack in an outage.", "subject")
	c.up = desc("schemacar_upstream_up", "0 from a call that finds the registry down until it answers again.")
	c.info = desc("schemacar_bundle_info", "A bundle that is being served.", "name", "registry", "sequence", "digest", "signer")
	c.expiry = desc("schemacar_bundle_expiry_timestamp_seconds", "When a bundle expires. It is still served after that.", "name")
	c.failing = desc("schemacar_bundle_failing_sources", "Bundle sources and key files whose last attempt failed.")
	c.drift = desc("schemacar_drift", "Bundled IDs that the registry binds to another schema. Each is refused.")
	c.cache = desc("schemacar_cache_bytes", "Bytes in the cache.", "tier")
	return c
}

func (c *stateCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		descs <- desc
	}
}

func (c *stateCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	state := c.state()
	unbundled, counted := map[string]int64{}, map[Use]bool{}
	for _, total := range c.usage.Totals() {
		if total.Via = ""; total.Use != overflow && !counted[total.Use] && !state.Bundled(total.Use) {
			counted[total.Use] = true
			unbundled[validText(total.Subject)]++
		}
	}
	for subject, versions := range unbundled {
		gauge(c.unbundled, versions, subject)
	}
	if state.HasUpstream {
		gauge(c.up, map[bool]int64{true: 1}[state.UpstreamUp])
	}
	for _, b := range state.Bundles {
		gauge(c.info, 1, b.Name, b.Registry, strconv.FormatInt(b.Sequence, 10), b.Digest, b.Signer)
		if !b.Expires.IsZero() {
			gauge(c.expiry, b.Expires.Unix(), b.Name)
		}
	}
	gauge(c.failing, int64(state.FailingSources))
	gauge(c.drift, int64(state.Drift))
	gauge(c.cache, state.MemoryBytes, "memory")
	gauge(c.cache, state.DiskBytes, "disk")
}
