package usage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/schemacar/schemacar/internal/upstream/credentials"
)

// DefaultWindow is how far back to look, unless the config says.
const DefaultWindow = 7 * 24 * time.Hour

// PrometheusConfig says where the sidecars' metrics are, and which to read.
type PrometheusConfig struct {
	URL   string // may hold a user and a password
	Token string // a bearer token, which takes their place
	// Headers are each "Name: value", such as Mimir's X-Scope-OrgID.
	Headers []string
	// Since is how far to look back. If it is set, a history that is shorter or has
	// a gap is a doubt. If it is 0, the window is DefaultWindow or as much as there is.
	Since time.Duration
	// WorkloadLabels name a pod's workload: the first that it has counts.
	WorkloadLabels []string
	// Labels are NAME=VALUE. A target must have one of the values given for each name.
	Labels []string
}

// A prometheus reads the sidecars that a Prometheus server has scraped.
type prometheus struct {
	config   PrometheusConfig
	server   *endpoint
	matchers []string
}

// NewPrometheus checks the config, and calls nobody.
func NewPrometheus(config PrometheusConfig) (Observer, error) {
	server, err := parseEndpoint(config.URL)
	if err != nil {
		return nil, fmt.Errorf("--prometheus: %w", err)
	}
	if config.Token != "" {
		server.header.Set("Authorization", "Bearer "+config.Token)
	}
	given, err := credentials.ParseHeaders(strings.Join(config.Headers, "\n"))
	if err != nil {
		return nil, fmt.Errorf("--prometheus-header: %w", err)
	}
	if given["Authorization"] != nil && server.header["Authorization"] != nil {
		return nil, errors.New("--prometheus-header: Authorization contradicts the token or the password; choose one")
	}
	maps.Copy(server.header, given)
	p := &prometheus{config: config, server: server}
	values := map[string][]string{}
	for _, label := range config.Labels {
		name, value, ok := strings.Cut(label, "=")
		// A choice among the uses themselves would hide some of them.
		if !ok || !isTargetLabel(name) {
			return nil, fmt.Errorf("--label %q is no label of a scraped target; give one such as namespace=prod", label)
		}
		values[name] = append(values[name], regexp.QuoteMeta(strings.ToValidUTF8(value, "\uFFFD")))
	}
	for name, choices := range values {
		p.matchers = append(p.matchers, labelName(name)+"=~"+quote(strings.Join(choices, "|")))
	}
	for _, name := range config.WorkloadLabels {
		if !isTargetLabel(name) {
			return nil, fmt.Errorf("--workload-label %q is no label of a scraped target; give one such as app", name)
		}
	}
	return p.Observe, nil
}

func isTargetLabel(name string) bool {
	return name != "" && !slices.Contains(useLabels(), model.LabelName(name))
}

// Observe returns every use by a pod that ran during the window.
func (p *prometheus) Observe(ctx context.Context, globs []string) (Observation, error) {
	o := Observation{Source: p.server.String(), Window: cmp.Or(p.config.Since, DefaultWindow)}
	if err := p.observe(ctx, globs, &o); err != nil {
		return Observation{}, p.server.failure("Prometheus", err)
	}
	return o, nil
}

func (p *prometheus) observe(ctx context.Context, globs []string, o *Observation) error {
	// Prometheus' own clock sets the time: were ours behind, the newest uses would be missed.
	now, err := query[clock](ctx, p, o, "time()")
	if err != nil {
		return err
	}
	o.At = model.Time(now).Time().UTC()
	sidecars := selector(sidecarMetric, p.matchers...)
	window := "[" + model.Duration(o.Window).String() + "]"

	ended, err := p.history(ctx, o, sidecars)
	if err != nil {
		return err
	}
	running, err := query[model.Vector](ctx, p, o, p.byPod(sidecars))
	if err != nil {
		return err
	}
	isRunning := map[string]bool{}
	for _, sample := range running {
		isRunning[p.pod(sample.Metric)] = true
	}
	var labels []string
	for _, name := range useLabels() {
		labels = append(labels, string(name), "exported_"+string(name))
	}
	uses, err := query[model.Vector](ctx, p, o,
		p.byPod("max_over_time("+selector(useMetric, withSubjects(p.matchers, globs)...)+window+")", labels...))
	if err != nil {
		return err
	}
	unnamed := map[string]bool{}
	for _, sample := range uses {
		s, err := newSighting(sample.Metric)
		if err != nil {
			return err
		}
		s.Workload, s.Pod = p.workload(sample.Metric), p.pod(sample.Metric)
		if s.Workload == "" {
			s.Workload, unnamed[s.Pod] = podName(sample.Metric), true
		}
		s.LastSeen = time.Unix(max(int64(sample.Value), ended[s.Pod].Unix()), 0).UTC()
		if s.Running = isRunning[s.Pod]; s.Running {
			s.LastSeen = o.At.Truncate(time.Second)
		}
		o.Sightings = append(o.Sightings, s)
	}
	if len(unnamed) > 0 {
		o.Warnings = append(o.Warnings, fmt.Sprintf("No label %s names the workload of %s, so each is listed by itself; see --workload-label.",
			strings.Join(p.config.WorkloadLabels, " or "), Count(len(unnamed), "pod")))
	}
	return p.findUnseen(ctx, o, sidecars, window)
}

// findUnseen notes the pods whose uses are not all in the metrics.
func (p *prometheus) findUnseen(ctx context.Context, o *Observation, sidecars, window string) error {
	uncounted, err := query[model.Vector](ctx, p, o, p.byPod("max_over_time("+selector(uncountedMetric, p.matchers...)+window+") > 0", "reason", "exported_reason"))
	if err != nil {
		return err
	}
	for _, sample := range uncounted {
		o.noteUncounted(cmp.Or(p.workload(sample.Metric), podName(sample.Metric)), sample.Metric)
	}
	down, err := query[model.Vector](ctx, p, o, selector("up", p.matchers...)+" == 0 and on (job) count by (job) (count_over_time("+sidecars+window+"))")
	if len(down) > 0 {
		o.Doubts = append(o.Doubts, fmt.Sprintf("Prometheus cannot scrape %s in the sidecars' jobs, such as %s (mend the scrape, or if that is no sidecar choose the targets with --label)",
			Count(len(down), "target"), podName(down[0].Metric)))
	}
	return err
}

// byPod drops the labels that tell neither pods nor workloads apart, such as a replica's.
func (p *prometheus) byPod(expression string, keep ...string) string {
	labels := append([]string{"namespace", "pod", "instance"}, keep...)
	for _, name := range p.config.WorkloadLabels {
		labels = append(labels, labelName(name))
	}
	return "max by (" + strings.Join(labels, ",") + ") (" + expression + ")"
}

func (p *prometheus) workload(labels model.Metric) string {
	for _, name := range p.config.WorkloadLabels {
		if value := labels[model.LabelName(name)]; value != "" {
			return string(value)
		}
	}
	return ""
}

// pod is a key for a pod. An address alone is not one: a later pod may get it.
func (p *prometheus) pod(labels model.Metric) string {
	return fmt.Sprintf("%q %q %q", p.workload(labels), labels["namespace"], podName(labels))
}

func podName(labels model.Metric) string {
	return string(cmp.Or(labels["pod"], labels["instance"], "unnamed"))
}
