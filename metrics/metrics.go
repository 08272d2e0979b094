// Package metrics exports what a sidecar does, and which schema versions its
// pod uses, in Prometheus' text format. No label's value comes from a request.
package metrics

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"
)

// Config lists the label values that are known ahead, so their series start at zero.
type Config struct {
	Routes, Sources, Reasons, Doubts, Outcomes []string
	// State is called at each scrape.
	State func() State
}

// Metrics is one sidecar's collectors. It is safe for concurrent use.
type Metrics struct {
	registry    *prometheus.Registry
	requests    *prometheus.CounterVec
	common      map[requestKind]*Series // read-only
	durations   *prometheus.HistogramVec
	rejections  *prometheus.CounterVec
	unconfirmed *prometheus.CounterVec
	attempts    *prometheus.CounterVec
	retries     prometheus.Counter
	loads       *prometheus.CounterVec
}

type requestKind struct {
	route, source string
	status        int
}

// A Series counts the answers of one route, source and status.
type Series struct {
	count    prometheus.Counter
	duration prometheus.Observer
}

// New returns metrics with a registry of their own.
func New(config Config) *Metrics {
	registry := prometheus.NewRegistry()
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		registry.MustRegister(vec)
		return vec
	}
	m := &Metrics{
		registry: registry, common: map[requestKind]*Series{},
		requests:    counter("schemacar_requests_total", "Requests answered.", "route", "source", "code"),
		rejections:  counter("schemacar_rejections_total", "Requests refused, by the reason.", "reason"),
		unconfirmed: counter("schemacar_unconfirmed_total", "Held answers that went out without the registry's word, by the reason.", "reason"),
		attempts:    counter("schemacar_upstream_requests_total", "Attempts to call the registry, retries and probes included.", "outcome"),
		retries:     counter("schemacar_upstream_retries_total", "Attempts that repeated a failed one.").WithLabelValues(),
		loads:       counter("schemacar_bundle_loads_total", "Attempts to load a bundle source that had changed.", "result"),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "schemacar_request_duration_seconds", Help: "Time from a parsed request to its answer.",
			Buckets: []float64{.0001, .001, .01, .05, .25, 1, 2.5, 5},
		}, []string{"source"}),
	}
	registry.MustRegister(m.durations, stateCollector(config.State),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	for _, route := range config.Routes {
		kinds := []requestKind{{route, "upstream", http.StatusServiceUnavailable}}
		for _, source := range config.Sources {
			kinds = append(kinds, requestKind{route, source, http.StatusOK})
		}
		for _, source := range []string{"bundle", "memory", "upstream"} {
			kinds = append(kinds, requestKind{route, source, http.StatusNotFound})
		}
		for _, kind := range kinds {
			m.common[kind] = m.series(kind)
		}
	}
	for vec, values := range map[*prometheus.CounterVec][]string{m.rejections: config.Reasons, m.unconfirmed: config.Doubts, m.attempts: config.Outcomes, m.loads: {"loaded", "refused"}} {
		for _, value := range values {
			vec.WithLabelValues(value)
		}
	}
	return m
}

func (m *Metrics) series(kind requestKind) *Series {
	return &Series{m.requests.WithLabelValues(kind.route, kind.source, strconv.Itoa(kind.status)), m.durations.WithLabelValues(kind.source)}
}

// Series returns where to count answers of one kind.
func (m *Metrics) Series(route, source string, status int) *Series {
	kind := requestKind{route, source, status}
	if series := m.common[kind]; series != nil {
		return series
	}
	return m.series(kind)
}

// Observe counts an answer.
func (s *Series) Observe(took time.Duration) {
	s.count.Inc()
	s.duration.Observe(took.Seconds())
}

// Rejection counts a refusal.
func (m *Metrics) Rejection(reason string) { m.rejections.WithLabelValues(reason).Inc() }

// Unconfirmed returns where to count the answers that go out unconfirmed for a reason.
func (m *Metrics) Unconfirmed(reason string) prometheus.Counter {
	return m.unconfirmed.WithLabelValues(reason)
}

// UpstreamAttempt counts one attempt to call the registry.
func (m *Metrics) UpstreamAttempt(outcome string, isRetry bool) {
	m.attempts.WithLabelValues(outcome).Inc()
	if isRetry {
		m.retries.Inc()
	}
}

// BundleLoad counts an attempt to load a bundle source, which failed unless err is nil.
func (m *Metrics) BundleLoad(err error) {
	result := "loaded"
	if err != nil {
		result = "refused"
	}
	m.loads.WithLabelValues(result).Inc()
}

// Write writes every series in Prometheus' text format.
func (m *Metrics) Write(w io.Writer) error {
	families, err := m.registry.Gather()
	for _, family := range families {
		if err == nil {
			_, err = expfmt.MetricFamilyToText(w, family)
		}
	}
	return err
}
