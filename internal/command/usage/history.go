package usage

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/prometheus/common/model"
)

// The window is cut into steps to find when each pod ended. A step is
// longer than any scrape interval, so an empty one is a real gap.
const (
	maxSteps = 168
	minStep  = 5 * time.Minute
)

// history returns the end of the last step in which each pod was scraped, and
// notes in o how much of the window has data.
func (p *prometheus) history(ctx context.Context, o *Observation, sidecars string) (map[string]model.Time, error) {
	steps := min(max(o.Window/minStep, 1), maxSteps)
	step := (o.Window + steps*time.Second - 1) / (steps * time.Second) * time.Second
	scraped := p.byPod("count_over_time(" + sidecars + "[" + model.Duration(step).String() + "])")
	matrix, err := call[model.Matrix](ctx, p, o, "query_range", url.Values{
		"query": {scraped}, "start": {timestamp(o.At.Add(-step * (steps - 1)))}, "end": {timestamp(o.At)}, "step": {model.Duration(step).String()},
	})
	if err != nil {
		return nil, err
	}
	// Thanos and Mimir may move a range back to a whole multiple of the step, which leaves out the newest data.
	newest, err := query[model.Vector](ctx, p, o, scraped)
	if err != nil {
		return nil, err
	}
	now := model.TimeFromUnixNano(o.At.UnixNano())
	ended, filled := map[string]model.Time{}, map[model.Time]bool{}
	note := func(labels model.Metric, at model.Time) {
		at, pod := min(at, now), p.pod(labels)
		filled[at], ended[pod] = true, max(ended[pod], at)
	}
	for _, series := range matrix {
		for _, point := range series.Values {
			note(series.Metric, point.Timestamp)
		}
	}
	for _, sample := range newest {
		note(sample.Metric, now)
	}
	if o.Sidecars = len(ended); o.Sidecars == 0 {
		o.Doubts = append(o.Doubts, "Prometheus has scraped no sidecar in the last "+Span(o.Window))
		return ended, nil
	}
	ends := slices.Sorted(maps.Keys(filled))
	covered := min(now.Sub(ends[0])+step, step*steps)
	if covered < step*steps {
		p.missed(o, fmt.Sprintf("Prometheus has sidecars' data for at most the last %s of %s", Span(covered), Span(o.Window)))
	}
	if gaps := emptySteps(append(ends, now.Add(step)), step); gaps > 0 {
		p.missed(o, "Prometheus scraped no sidecar for about "+Span(gaps)+" of the last "+Span(covered))
	}
	return ended, nil
}

// emptySteps adds up the steps that lie between those with these ends. The last two may overlap.
func emptySteps(ends []model.Time, step time.Duration) (sum time.Duration) {
	for i := 1; i < len(ends); i++ {
		sum += (ends[i].Sub(ends[i-1]) - 1).Truncate(step)
	}
	return sum
}

// missed notes a part of the window that has no data.
func (p *prometheus) missed(o *Observation, part string) {
	if p.config.Since == 0 {
		o.Warnings = append(o.Warnings, part+": a pod that ran only outside that data is not seen.")
	} else {
		o.Doubts = append(o.Doubts, part+" (wait, or give a --since that it covers)")
	}
}
