package confluent

import (
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// Snapshot returns the bundles' record of a list, a config, a key or a topic's associations.
func (api API) Snapshot(set *bundle.Set, q query.Query) (a query.Answer, ok bool) {
	var found *bundle.Snapshot
	switch q.Kind {
	case query.Holders:
		found = holdersSnapshot(set, q)
	case query.Associations:
		found = associationsSnapshot(set, q)
	case query.Key:
		found = keySnapshot(set, q)
	default:
		found = set.Snapshot(api.Key(q))
	}
	if found == nil {
		return a, false
	}
	a = api.Decode(q, found.Status, found.Body, false)
	a.Source, a.Name, a.Observed, a.Reason = query.FromBundle, found.URI, found.Observed, ""
	if q.Kind == query.Holders {
		a.Context, a.ID = q.Context, q.ID
	}
	return a, true
}

func holdersSnapshot(set *bundle.Set, q query.Query) (found *bundle.Snapshot) {
	if q.Deleted || len(q.Options) > 0 {
		return nil
	}
	for _, holder := range set.Holders(q.Context, q.ID.Number()) {
		if holder.Holders != "" && (found == nil || !holder.Observed.Before(found.Observed)) {
			uri := registry.Holders(holder.ID, schema.Qualify(q.Context, "")).URI
			found = &bundle.Snapshot{URI: uri, Status: http.StatusOK, Body: holder.Holders, Observed: holder.Observed}
		}
	}
	if found != nil && q.Resource == subjectsOfID {
		var names []string
		seen := map[string]bool{}
		for _, subject := range gjson.Get(found.Body, "#.subject").Array() {
			if !seen[subject.Raw] {
				names, seen[subject.Raw] = append(names, subject.Raw), true
			}
		}
		found.Body = "[" + strings.Join(names, ",") + "]"
	}
	return found
}

// associationsSnapshot answers for one Kafka cluster from the snapshot of all of them.
func associationsSnapshot(set *bundle.Set, q query.Query) *bundle.Snapshot {
	cluster := q.Resource
	q.Resource = anyCluster
	all := set.Snapshot(API{}.Key(q))
	if all == nil { // a topic is in no context
		_, q.Subject = schema.SplitSubject(q.Subject)
		q.Context = schema.DefaultContext
		all = set.Snapshot(API{}.Key(q))
	}
	if all == nil || cluster == anyCluster || all.Status != http.StatusOK {
		return all
	}
	var own []string
	for _, association := range gjson.Parse(all.Body).Array() {
		if association.Get("resourceNamespace").Str == cluster {
			own = append(own, association.Raw)
		}
	}
	found := *all
	found.Body = "[" + strings.Join(own, ",") + "]"
	return &found
}

// keySnapshot lets a key that was read with deleted=true, and is live, answer without that too.
func keySnapshot(set *bundle.Set, q query.Query) *bundle.Snapshot {
	if found := set.Snapshot(API{}.Key(q)); found != nil || q.Deleted {
		return found
	}
	q.Deleted = true
	if found := set.Snapshot(API{}.Key(q)); found != nil && !gjson.Get(found.Body, "deleted").Bool() {
		return found
	}
	return nil
}
