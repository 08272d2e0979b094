package usage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// maxScrape is several times what a sidecar writes at its cap on series.
const maxScrape = 64 << 20

// Sidecars reads running sidecars through their admin listeners.
type Sidecars []sidecar

type sidecar struct {
	workload string
	admin    *endpoint
}

// NewSidecars takes each admin listener as URL or WORKLOAD=URL. Without a
// name, the workload is called by its host and port.
func NewSidecars(targets []string) (Sidecars, error) {
	var all Sidecars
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
	return all, nil
}

// Observe returns every use that the sidecars hold. It fails unless all answer.
func (all Sidecars) Observe(ctx context.Context, _ []string) (Observation, error) {
	o := Observation{
		At: time.Now().UTC().Truncate(time.Second), Sidecars: len(all),
		Warnings: []string{"Only the pods named with --sidecar were asked; --prometheus sees the others."},
	}
	var addresses []string
	for _, s := range all {
		sightings, err := s.scrape(ctx, o.At)
		if err != nil {
			return Observation{}, s.admin.failure("the sidecar", err)
		}
		o.Sightings, addresses = append(o.Sightings, sightings...), append(addresses, s.admin.String())
	}
	o.Source = strings.Join(addresses, ", ")
	return o, nil
}

func (s sidecar) scrape(ctx context.Context, now time.Time) ([]Sighting, error) {
	const hint = "give the address of --admin-listen, which is port 9081 by default"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.admin.String()+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := s.admin.client().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("/metrics has status %d; %s", response.StatusCode, hint)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxScrape+1))
	if err != nil {
		return nil, err
	}
	if len(body) > maxScrape {
		return nil, fmt.Errorf("/metrics is longer than the limit of %d MiB", maxScrape>>20)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(body))
	if err != nil || families[sidecarMetric] == nil {
		return nil, errors.New("/metrics does not hold schemacar's metrics; " + hint)
	}
	var sightings []Sighting
	for _, series := range families[useMetric].GetMetric() {
		labels := model.Metric{}
		for _, label := range series.GetLabel() {
			labels[model.LabelName(label.GetName())] = model.LabelValue(label.GetValue())
		}
		sighting, err := newSighting(labels)
		if err != nil {
			return nil, err
		}
		sighting.Workload, sighting.Pod, sighting.Running, sighting.LastSeen = s.workload, s.admin.String(), true, now
		sightings = append(sightings, sighting)
	}
	return sightings, nil
}
