// Package usage turns sidecars' metrics, and what bundles declare, into who
// uses which version.
//
// It errs one way only. A version is called unused when sidecars report on its
// subject and nothing that they report could stand for that version.
package usage

import (
	"fmt"
	"strconv"
	"time"

	"github.com/prometheus/common/model"

	"github.com/schemacar/schemacar/schema"
)

const (
	// useMetric has a series for each use, from its first lookup until its pod ends.
	useMetric = "schemacar_schema_last_used_timestamp_seconds"
	// sidecarMetric has exactly one series for each sidecar, used or not.
	sidecarMetric = "schemacar_drift"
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
	// Doubt, if set, is why no version can be called unused.
	Doubt string
}

// A Sighting is one way in which one pod came by one version.
type Sighting struct {
	Workload, Pod string
	// Version is 0 if the sidecar could not attribute the ID. Subject is then
	// empty, or only a context.
	Subject     string
	Version, ID int
	Via         string
	Running     bool // the pod is still there
	LastSeen    time.Time
}

// newSighting reads the labels of one series of useMetric.
func newSighting(labels model.Metric) (Sighting, error) {
	s := Sighting{Subject: string(labels["subject"]), Via: string(labels["via"])}
	for name, number := range map[model.LabelName]*int{"version": &s.Version, "id": &s.ID} {
		if labels[name] == "" {
			continue
		}
		var err error
		if *number, err = strconv.Atoi(string(labels[name])); err != nil || *number < 0 {
			return s, relabelled(name)
		}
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
