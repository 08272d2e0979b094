package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Publisher is the metrics of `bundle publish`.
type Publisher struct {
	registry                          *prometheus.Registry
	reasons                           []string
	rounds                            *prometheus.CounterVec
	failing                           *prometheus.GaugeVec
	success, skipped, versions, bytes prometheus.Gauge
}

// A Round is how one ended.
type Round struct {
	Published                bool
	Failure                  string // one of the reasons, or empty
	Skipped, Versions, Bytes int
}

// NewPublisher takes the reasons for which a round may fail.
func NewPublisher(reasons []string) *Publisher {
	registry := prometheus.NewRegistry()
	in := promauto.With(registry)
	gauge := func(name, help string) prometheus.Gauge {
		return in.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	p := &Publisher{
		registry: registry, reasons: reasons,
		rounds:   in.NewCounterVec(prometheus.CounterOpts{Name: "schemacar_publish_rounds_total", Help: "Rounds, by how they ended."}, []string{"result"}),
		failing:  in.NewGaugeVec(prometheus.GaugeOpts{Name: "schemacar_publish_failing", Help: "1 for the reason why the last round failed."}, []string{"reason"}),
		success:  gauge("schemacar_publish_last_success_timestamp_seconds", "When a round last left the mirror current, or 0."),
		skipped:  gauge("schemacar_publish_skipped_subjects", "Subjects that could not be read, and may be out of date in the mirror."),
		versions: gauge("schemacar_publish_versions", "Versions in the mirror."),
		bytes:    gauge("schemacar_publish_bundle_bytes", "The size of the last release's file."),
	}
	for _, result := range []string{"published", "unchanged", "failed"} {
		p.rounds.WithLabelValues(result)
	}
	p.blame("")
	return p
}

// Handler serves the metrics.
func (p *Publisher) Handler() http.Handler {
	return promhttp.HandlerFor(p.registry, promhttp.HandlerOpts{})
}

// Count takes in a round.
func (p *Publisher) Count(r Round) {
	p.blame(r.Failure)
	p.skipped.Set(float64(r.Skipped))
	p.versions.Set(float64(r.Versions))
	p.bytes.Set(float64(r.Bytes))
	result := "failed"
	if r.Failure == "" {
		result = map[bool]string{true: "published", false: "unchanged"}[r.Published]
		p.success.SetToCurrentTime()
	}
	p.rounds.WithLabelValues(result).Inc()
}

func (p *Publisher) blame(failure string) {
	for _, reason := range p.reasons {
		p.failing.WithLabelValues(reason).Set(map[bool]float64{true: 1}[reason == failure])
	}
}
