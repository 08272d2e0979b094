package proxy

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/status"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/schema"
)

const (
	// Requests that got no answer have a limit of their own, so that a flood of them hides nothing real.
	maxAnswered, maxUnanswered = 10_000, 1000
	maxWantedName              = 512
)

// demand is what the pod has asked for. Together with the usage record, it says
// what a bundle for this application must hold.
type demand struct {
	mu         sync.Mutex
	wanted     map[want]bool
	unanswered int
	truncated  bool
}

// A want has a topic, a GUID, an ID with its context, or a subject with a version or 0.
type want struct {
	about
	Topic string `json:"topic,omitempty"`
	GUID  string `json:"guid,omitempty"`
}

// noteDemand leaves out what the registry itself says does not exist.
func (s *sidecar) noteDemand(r *request, a *reply) {
	if !a.ok() && a.status != http.StatusServiceUnavailable && s.upstream != nil && r.route != routeAssociations {
		return
	}
	if a.source == fromBundle && a.about.Version != 0 && (r.route == routeID || r.subject == a.about.Subject) {
		return // the usage record has it
	}
	var w want
	switch r.route {
	case routeAssociations:
		w.Topic = r.subject
	case routeID, routeHolders:
		w.Context, w.ID = cmp.Or(a.about.Context, r.context), r.id
	case routeGUID:
		w.GUID = r.path.at[2]
	case routeVersion, routeLatest, routeMetadata, routeLookup, routeRegister, routeVersions, routeConfig:
		w.Subject, w.Version = r.subject, max(0, a.about.Version, r.version)
	default:
		return
	}
	if s.demand.add(w, a.ok()) {
		s.unsaved.raise()
	}
}

// add reports whether the want is new.
func (d *demand) add(w want, answered bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.wanted[w] || len(w.Subject)+len(w.Context)+len(w.Topic)+len(w.GUID) > maxWantedName {
		return false
	}
	if !answered && d.unanswered >= maxUnanswered || len(d.wanted)-d.unanswered >= maxAnswered {
		d.truncated = true
		return false
	}
	if d.wanted == nil {
		d.wanted = map[want]bool{}
	}
	if !answered {
		d.unanswered++
	}
	w.Context = strings.Clone(w.Context) // it may be a slice of a bundle
	d.wanted[w] = true
	return true
}

func (d *demand) all() (wants []want, truncated bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.wanted)), d.truncated
}

// demandStatus returns all that was asked for, and the part that a new pod would lack in an outage.
func (s *sidecar) demandStatus(v *view) (used, unbundled status.Demand) {
	wants, truncated := s.demand.all()
	for _, total := range s.metrics.Usage.Totals() {
		if total.Version != 0 {
			wants = append(wants, want{about: about{Subject: total.Subject, Version: total.Version}})
		}
		truncated = truncated || total.Via == "" // the overflow series
	}
	return summarize(wants, truncated), summarize(slices.DeleteFunc(wants, v.satisfies), truncated)
}

func (v *view) satisfies(w want) bool {
	switch {
	case w.Topic != "":
		return v.set.Snapshot(registry.AssociationsURI(w.Topic, "value")) != nil
	case w.GUID != "":
		return v.set.ByGUID(w.GUID) != nil
	case w.Subject == "":
		return len(v.set.Holders(w.Context, w.ID)) > 0
	case w.Version == 0:
		return len(v.set.Versions(v.target(w.Subject))) > 0
	}
	return v.set.Version(v.target(w.Subject), w.Version) != nil
}

// holds reports whether a use's schema is bundled.
func (v *view) holds(use metrics.Use) bool {
	if use.Version == 0 {
		context, _ := schema.SplitSubject(use.Subject)
		return len(v.set.Holders(context, use.ID)) > 0
	}
	held := v.set.Version(use.Subject, use.Version)
	return held != nil && held.ID == use.ID
}

func summarize(wants []want, truncated bool) status.Demand {
	d := status.Demand{Subjects: []string{}, GUIDs: []string{}, Topics: []string{}, Truncated: truncated}
	var ids []about
	for _, w := range wants {
		switch {
		case w.Topic != "":
			d.Topics = append(d.Topics, w.Topic)
		case w.GUID != "":
			d.GUIDs = append(d.GUIDs, w.GUID)
		case w.Subject != "":
			d.Subjects = append(d.Subjects, w.Subject)
		default:
			ids = append(ids, w.about)
		}
	}
	for _, list := range []*[]string{&d.Subjects, &d.GUIDs, &d.Topics} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	d.IDs = statusIDs(sortedIDs(ids))
	return d
}

func statusIDs(ids []about) []status.ID {
	converted := make([]status.ID, len(ids))
	for i, id := range ids {
		converted[i] = status.ID{Context: id.Context, ID: id.ID}
	}
	return converted
}
