package usage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// maxScrape is several times what a sidecar writes at its cap on series.
const maxScrape = 64 << 20

type sidecar struct {
	workload string
	admin    *endpoint
}

// NewSidecars reads running sidecars through their admin listeners, each given as URL
// or WORKLOAD=URL. Without a name, the workload is called by its host and port.
func NewSidecars(targets []string) (Observer, error) {
	var all []sidecar
	for _, target := range targets {
		workload, address, named := strings.Cut(target, "=")
		if !named || strings.Contains(workload, ":") {
			workload, address = "", target
		}
		admin, err := parseEndpoint(address)
		if err != nil {
			return nil, fmt.Errorf("--sidecar: %w", err)
		}
		admin.url.Path = strings.TrimSuffix(admin.url.Path, "/metrics")
		all = append(all, sidecar{cmp.Or(workload, admin.url.Host), admin})
	}
	return func(ctx context.Context, _ []string) (Observation, error) { return scrapeAll(ctx, all) }, nil
}

// scrapeAll returns every use that the sidecars hold. It fails unless all answer.
func scrapeAll(ctx context.Context, all []sidecar) (Observation, error) {
	o := Observation{
		At: time.Now().UTC().Truncate(time.Second), Sidecars: len(all),
		Warnings: []string{"Only the pods named with --sidecar were asked; --prometheus sees the others."},
	}
	var addresses []string
	for _, s := range all {
		if err := s.scrape(ctx, &o); err != nil {
			return Observation{}, s.admin.failure("the sidecar", err)
		}
		addresses = append(addresses, s.admin.String())
	}
	o.Source = strings.Join(addresses, ", ")
	return o, nil
}

func (s sidecar) scrape(ctx context.Context, o *Observation) error {
	const hint = "give the address of --admin-listen, which is port 9081 by default"
	status, body, err := s.admin.fetch(ctx, "/metrics", nil, maxScrape)
	if err != nil {
		return err
	}
	if status != http.StatusOK {
		return fmt.Errorf("/metrics has status %d; %s", status, hint)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(body))
	if err != nil || families[sidecarMetric] == nil {
		return errors.New("/metrics does not hold schemacar's metrics; " + hint)
	}
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	for _, sample := range samples {
		switch sample.Metric[model.MetricNameLabel] {
		case uncountedMetric:
			if sample.Value > 0 {
				o.noteUncounted(s.workload, sample.Metric)
			}
		case useMetric:
			sighting, err := newSighting(sample.Metric)
			if err != nil {
				return err
			}
			sighting.Workload, sighting.Pod, sighting.Running, sighting.LastSeen = s.workload, s.admin.String(), true, o.At
			o.Sightings = append(o.Sightings, sighting)
		}
	}
	return err
}
