package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// State is what a sidecar looks like at one scrape.
type State struct {
	HasUpstream                    bool
	UpstreamUp, DataLost, Refusing bool
	Bundles                        []Bundle
	CertificateExpires             time.Time // of the listener; zero for plain HTTP
	FailingSources                 int
	Drift                          int
	MemoryBytes, DiskBytes         int64
	InUse                          []Use
	Unbundled                      map[string]int  // how many versions in use, of each subject, a new pod would lack
	Uncounted                      []string        // why some reads are in none of those
	Readiness                      map[string]bool // true for the one verdict that holds
	PinLags                        map[string]int  // by subject
}

// A Bundle is one bundle that is being served.
type Bundle struct {
	Name, Registry, Digest, Signer string
	Sequence                       int64
	Observed                       time.Time
	Expires                        time.Time // zero if it never does
}

// A Use is one series of the usage metrics. What is not known is zero.
type Use struct {
	Subject, ID, Via string
	Version          int
	Lookups          int64
	LastUsed         time.Time
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("schemacar_"+name, help, labels, nil)
}

var (
	useLabels = []string{"id", "subject", "version", "via"}

	inUse     = describe("schema_in_use", "1 from a version's first lookup until the pod ends.", useLabels...)
	lastUsed  = describe("schema_last_used_timestamp_seconds", "When a version was last looked up.", useLabels...)
	lookups   = describe("schema_lookups_total", "Lookups of a version. Clients cache, so this counts cold starts, not messages.", useLabels...)
	uncounted = describe("uncounted_reads", "1 once the pod has read schemas that no version is credited for.", "reason")
	unbundled = describe("unbundled_in_use", "Versions in use that a new pod would not get in an outage. With no subject, other such requests.", "subject")
	readiness = describe("outage_readiness", "1 for the verdict on whether a new pod would start in an outage: ready, not_ready or unknown.", "verdict")
	pinLag    = describe("pin_lag_versions", "How far the registry's latest version is above a pin that the pod uses.", "subject")
	up        = describe("upstream_up", "0 from a call that finds the registry down, or without its data, until it is well again.")
	dataLost  = describe("upstream_data_lost", "1 while the registry lacks bundled IDs in a way that no delete explains.")
	refusing  = describe("upstream_refusing", "1 while the registry turns away the credentials that held answers are confirmed with.")
	info      = describe("bundle_info", "A bundle that is being served.", "name", "registry", "sequence", "digest", "signer")
	expiry    = describe("bundle_expiry_timestamp_seconds", "When a bundle expires. It is still served after that.", "name")
	observed  = describe("bundle_observed_timestamp_seconds", "When the registry was read for a bundle. Its age counts from then.", "name")
	failing   = describe("bundle_failing_sources", "Bundle sources and key files whose last attempt failed.")
	drift     = describe("drift", "Bundled IDs that the registry binds to another schema. Each is refused.")
	certEnd   = describe("listener_certificate_expiry_timestamp_seconds", "When the certificate of a TLS listener expires.")
	cache     = describe("cache_bytes", "Bytes in the cache.", "tier")
)

type stateCollector func() State

// Describe names no metric, since which ones exist depends on the state.
func (stateCollector) Describe(chan<- *prometheus.Desc) {}

func (c stateCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	state := c()
	for _, use := range state.InUse {
		labels := []string{use.ID, use.Subject, "", use.Via}
		if use.Version != 0 {
			labels[2] = strconv.Itoa(use.Version)
		}
		gauge(inUse, 1, labels...)
		gauge(lastUsed, use.LastUsed.Unix(), labels...)
		out <- prometheus.MustNewConstMetric(lookups, prometheus.CounterValue, float64(use.Lookups), labels...)
	}
	for _, reason := range state.Uncounted {
		gauge(uncounted, 1, reason)
	}
	for subject, versions := range state.Unbundled {
		gauge(unbundled, int64(versions), subject)
	}
	oneIf := map[bool]int64{true: 1}
	for verdict, holds := range state.Readiness {
		gauge(readiness, oneIf[holds], verdict)
	}
	for subject, versions := range state.PinLags {
		gauge(pinLag, int64(versions), subject)
	}
	if state.HasUpstream {
		gauge(up, oneIf[state.UpstreamUp])
		gauge(dataLost, oneIf[state.DataLost])
		gauge(refusing, oneIf[state.Refusing])
	}
	for _, b := range state.Bundles {
		gauge(info, 1, b.Name, b.Registry, strconv.FormatInt(b.Sequence, 10), b.Digest, b.Signer)
		gauge(observed, b.Observed.Unix(), b.Name)
		if !b.Expires.IsZero() {
			gauge(expiry, b.Expires.Unix(), b.Name)
		}
	}
	if !state.CertificateExpires.IsZero() {
		gauge(certEnd, state.CertificateExpires.Unix())
	}
	gauge(failing, int64(state.FailingSources))
	gauge(drift, int64(state.Drift))
	gauge(cache, state.MemoryBytes, "memory")
	gauge(cache, state.DiskBytes, "disk")
}
