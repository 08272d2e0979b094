package publish

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/schemacar/schemacar/metrics"
)

// Run does a round in each period, and serves the probes and the metrics, until ctx ends.
// A target takes a release whole or not at all, so a round may be cut off at any point.
func (p *Publisher) Run(ctx context.Context, every time.Duration, admin net.Listener) error {
	counts := metrics.NewPublisher([]string{string(Unavailable), string(DataLost), string(Drift), string(AtTarget)})
	pages := http.NewServeMux()
	pages.Handle("GET /metrics", counts.Handler())
	for _, probe := range []string{"GET /healthz", "GET /readyz"} { // a restart mends neither the registry nor a target
		pages.HandleFunc(probe, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	}
	server := &http.Server{Handler: pages, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, MaxHeaderBytes: 16 << 10}
	defer server.Close()
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(admin) }()
	p.Log.Info("publishing", "admin", admin.Addr().String(), "every", every.String())

	tick, lastFailure := time.NewTicker(every), ""
	defer tick.Stop()
	for {
		// A sweep takes half of its period.
		published, err := p.round(ctx, 2*every.Seconds()/max(p.Sweep, every).Seconds())
		if ctx.Err() != nil {
			return nil
		}
		outcome := metrics.Round{Published: published, Skipped: len(p.skipped), Versions: len(p.mirror.Versions), Bytes: len(p.file)}
		if err != nil {
			if outcome.Failure = string(reasonOf(err)); err.Error() != lastFailure {
				p.Log.Error("the round failed, and the last release stays", "reason", outcome.Failure, "error", err)
			}
			lastFailure = err.Error()
		} else if lastFailure != "" {
			lastFailure = ""
			p.Log.Info("the mirror is current again")
		}
		counts.Count(outcome)
		select {
		case <-ctx.Done():
			return nil
		case err := <-ended:
			return errors.Join(errors.New("the admin listener has stopped"), err)
		case <-tick.C:
		}
	}
}
