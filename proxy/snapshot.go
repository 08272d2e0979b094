package proxy

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
)

// A snapshot is the bundles' record of an answer that may change.
type snapshot struct {
	reply
	uri string // the request that shows whether it still holds
}

// snapshot returns the bundles' answer to a request, unless a later fact overrules it.
func (v *view) snapshot(r *request) (found snapshot, ok bool) {
	switch r.route {
	case routeLatest:
		found, ok = v.latestSnapshot(r)
	case routeHolders:
		found, ok = v.holdersSnapshot(r)
	case routeAssociations:
		found, ok = v.associationsSnapshot(r)
	case routeVersions:
		list := *r
		list.subject = v.target(r.subject)
		found, ok = v.storedSnapshot(list.key())
		found.about.Subject = list.subject
	case routeConfig, routeList:
		found, ok = v.storedSnapshot(r.key())
	}
	changed := max(v.changedAt(r, found.about, found.body), v.facts.at(snapshotDiffers, found.uri, 0))
	return found, ok && (changed == 0 || changed < found.observed.UnixNano())
}

func (v *view) storedSnapshot(uri string) (snapshot, bool) {
	stored := v.set.Snapshot(uri)
	if stored == nil {
		return snapshot{}, false
	}
	return snapshot{reply{status: stored.Status, source: fromBundle, body: stored.Body, observed: stored.Observed, lifetime: forever}, uri}, true
}

func (v *view) latestSnapshot(r *request) (snapshot, bool) {
	subject := v.set.Subject(v.target(r.subject))
	if subject == nil || subject.Latest == 0 || len(r.extra) > 0 {
		return snapshot{}, false
	}
	held := v.set.Version(subject.Name, subject.Latest)
	a, ok := v.answerWith(held, held.Answer, r.format)
	a.observed = subject.Observed
	return snapshot{reply: a}, ok
}

func (v *view) holdersSnapshot(r *request) (snapshot, bool) {
	held, _ := v.holder(r)
	if held == nil || r.deleted || len(r.extra) > 0 {
		return snapshot{}, false
	}
	found := snapshot{
		reply{status: http.StatusOK, source: fromBundle, about: about{Context: r.context, ID: r.id}, lifetime: forever},
		idRequest(r.context, r.id, "/versions").uri,
	}
	for _, holder := range v.set.Holders(r.context, r.id) {
		if observed := v.set.Subject(holder.Subject).Observed; holder.Holders != "" && !observed.Before(found.observed) {
			found.body, found.observed = holder.Holders, observed
		}
	}
	if found.body != "" && r.path.at[3] == "subjects" {
		found.body = subjectsOf(found.body)
	}
	return found, found.body != ""
}

// associationsSnapshot answers for any Kafka cluster from the snapshot of "-",
// which stands for all of them, provided that it lists no other cluster's.
func (v *view) associationsSnapshot(r *request) (snapshot, bool) {
	part := r.parameter("associationType")
	if !slices.Equal(r.extra, []string{"associationType=" + part, "resourceType=topic"}) {
		return snapshot{}, false
	}
	found, ok := v.storedSnapshot(registry.AssociationsURI(r.subject, part))
	if namespace := r.path.at[2]; ok && namespace != "-" && found.ok() {
		for _, association := range gjson.Parse(found.body).Array() {
			ok = ok && association.Get("resourceNamespace").Str == namespace
		}
	}
	return found, ok
}

// changedAt returns when the answer to a request was last seen to change.
func (v *view) changedAt(r *request, found about, body string) int64 {
	f := v.facts
	switch r.route {
	case routeList, routeGUIDIDs:
		if r.path.is("schemas", "types") {
			return 0
		}
		return f.at(listsChanged, "", 0)
	case routeAssociations:
		return f.at(associationsChanged, "", 0)
	case routeConfig:
		if r.parameter("defaultToGlobal") == "" {
			return f.at(configChanged, r.subject, 0)
		}
		return max(f.at(configChanged, r.subject, 0), f.at(configChanged, "", 0))
	case routeHolders:
		at := f.at(holdersChanged, "", r.id)
		for _, holder := range holdersIn(r.context, body) {
			at = max(at, f.at(versionRemoved, holder.Subject, 0))
		}
		return at
	}
	at := max(f.at(versionsChanged, r.subject, 0), f.at(versionsChanged, found.Subject, 0))
	if found.Subject != "" && found.Subject != r.subject { // an alias, which a config can move
		at = max(at, f.at(configChanged, r.subject, 0))
	}
	return at
}

// holdersIn reads a list of an ID's versions, or of its subjects.
func holdersIn(context, list string) []schema.Version {
	var holders []schema.Version
	for _, item := range gjson.Parse(list).Array() {
		if subject := item.Get("subject").Str + item.Str; subject != "" {
			holders = append(holders, schema.Version{Subject: schema.Qualify(context, subject), Version: int(item.Get("version").Int())})
		}
	}
	return holders
}

// subjectsOf turns a list of an ID's versions into the list of its subjects.
func subjectsOf(versions string) string {
	var subjects []string
	for _, subject := range gjson.Get(versions, "#.subject").Array() {
		subjects = append(subjects, subject.Raw)
	}
	slices.Sort(subjects)
	return "[" + strings.Join(slices.Compact(subjects), ",") + "]"
}

// stale returns the newest answer known, if it is within --max-stale and nothing later contradicts it.
func (s *sidecar) stale(v *view, r *request) (reply, bool) {
	newest, ok := s.entry(v, r)
	ok = ok && s.uncontradicted(v, r, newest)
	if snapshot, has := v.snapshot(r); has && (!ok || snapshot.observed.After(newest.observed)) {
		newest, ok = snapshot.reply, true
	}
	// That a subject had no config, or a topic no association, is an answer. No other 404 is.
	ok = ok && (newest.ok() || r.route == routeConfig || r.route == routeAssociations)
	newest.source, newest.lifetime = fromStale, 0
	return newest, ok && time.Since(newest.observed) <= s.config.MaxStale
}

// sameAnswer compares two JSON answers, whatever the order of members and of a list's items.
func sameAnswer(a, b *reply) bool {
	if !a.ok() || !b.ok() {
		return a.status == b.status
	}
	normal := func(body string) []string {
		var items []string
		for _, item := range gjson.Parse(body).Array() {
			encoded, _ := json.Marshal(item.Value())
			items = append(items, string(encoded))
		}
		slices.Sort(items)
		return items
	}
	return slices.Equal(normal(a.body), normal(b.body))
}
