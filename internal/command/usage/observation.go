// Package usage turns sidecars' metrics, and what bundles declare, into who
// uses which version.
//
// It errs one way only. A version is called unused when sidecars report on its
// subject and nothing that they report could stand for that version.
package usage

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/common/model"

	"github.com/schemacar/schemacar/internal/registry/azure"
	"github.com/schemacar/schemacar/schema"
)

const (
	// useMetric has a series for each use, from its first lookup until its pod ends.
	useMetric = "schemacar_schema_last_used_timestamp_seconds"
	// sidecarMetric has exactly one series for each sidecar, used or not.
	sidecarMetric = "schemacar_drift"
	// uncountedMetric has a series for each way in which a pod has read schemas that no version is credited for.
	uncountedMetric = "schemacar_uncounted_reads"
	// overflowSubject stands for every use past a sidecar's cap on series.
	overflowSubject = "__overflow__"
)

// An Observation is what sidecars reported. The zero value means that none was asked.
type Observation struct {
	Source    string // for people to read; it holds no credentials
	At        time.Time
	Window    time.Duration // how far back it looks; 0 for the life of the running pods
	Sidecars  int
	Sightings []Sighting
	Warnings  []string
	// Doubts are the reasons why no version can be called unused.
	Doubts []string
	// uncounted holds the workloads that have a series of uncountedMetric, by its reason.
	uncounted map[string][]string
}

// noteUncounted takes one series of uncountedMetric.
func (o *Observation) noteUncounted(workload string, labels model.Metric) {
	if o.uncounted == nil {
		o.uncounted = map[string][]string{}
	}
	reason := string(cmp.Or(labels["exported_reason"], labels["reason"]))
	o.uncounted[reason] = append(o.uncounted[reason], workload)
}

// doubts returns every reason why no version can be called unused.
func (o Observation) doubts() []string {
	doubts := slices.Clone(o.Doubts)
	var overflowing []string
	for _, s := range o.Sightings {
		if s.isOverflow() {
			overflowing = append(overflowing, s.Workload)
		}
	}
	if len(overflowing) > 0 {
		doubts = append(doubts, "a sidecar of "+List(sortedSet(overflowing))+" has more uses than it can list (overflow)")
	}
	for reason, workloads := range o.uncounted {
		how := map[string]string{
			"other_registry": "with a target-sr-cluster that is not the sidecar's (give the sidecar that id as --target-sr-cluster)",
			"schema_list":    "through GET /schemas, which does not show the versions that it needs (make it ask by id or by subject)",
			"lost_record":    "that its sidecar has no record of (it could not read that record in its cache folder)",
		}[reason]
		doubts = append(doubts, List(sortedSet(workloads))+" read schemas "+cmp.Or(how, "in a way that its sidecar cannot count ("+reason+")"))
	}
	return sortedSet(doubts)
}

// A Sighting is one way in which one pod came by one version.
type Sighting struct {
	Workload, Pod string
	// Version is 0 if the sidecar could not attribute the ID. Subject is then
	// empty, or only a context.
	Subject  string
	Version  int
	ID       schema.ID
	Via      string
	Running  bool // the pod is still there
	LastSeen time.Time
}

// newSighting reads the labels of one series of useMetric.
func newSighting(labels model.Metric) (Sighting, error) {
	s := Sighting{Subject: string(labels["subject"]), ID: schema.ID(labels["id"]), Via: string(labels["via"])}
	var err error
	if s.Version, err = strconv.Atoi(string(cmp.Or(labels["version"], "0"))); err != nil || s.Version < 0 {
		return s, relabelled("version")
	}
	if s.ID != "" && s.ID.Number() < 0 && !azure.IsID(s.ID) {
		return s, relabelled("id")
	}
	// Prometheus moves a label aside when the target has one of the same name.
	for _, name := range useLabels() {
		if labels["exported_"+name] != "" {
			return s, relabelled(name)
		}
	}
	return s, nil
}

func useLabels() []model.LabelName { return []model.LabelName{"subject", "version", "id", "via"} }

func relabelled(name model.LabelName) error {
	return fmt.Errorf("the label %q of %s is not the sidecar's; give the scraped target no label of that name", name, useMetric)
}

func (s Sighting) isOverflow() bool { return s.Subject == overflowSubject && s.Version == 0 }

// mayBe reports whether an unattributed ID could be a version of the subject.
// The registry searches other contexts for a request that names none.
func (s Sighting) mayBe(subject string) bool {
	context, name := schema.SplitSubject(s.Subject)
	if name != "" {
		return s.Subject == subject
	}
	own, _ := schema.SplitSubject(subject)
	return s.Subject == "" || context == own
}
