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
		found = api.read(set, q)
	}
	if found == nil {
		return a, false
	}
	a = api.Decode(q, found.Status, found.Body, false)
	a.Source, a.Name, a.Observed, a.Reason = query.FromBundle, strings.Clone(found.URI), found.Observed, ""
	if q.Kind == query.Holders {
		a.Context, a.ID = q.Context, q.ID
	}
	return a, true
}

// read returns the whole snapshot for a question. It is nil too if that cannot be read, which View.Unread tells.
func (api API) read(set *bundle.Set, q query.Query) *bundle.Snapshot {
	found := set.Snapshot(api.Key(q))
	if found == nil || !q.Caller.MayRead(found.LoadSize()) {
		return nil
	}
	found, _ = found.Load()
	return found
}

func holdersSnapshot(set *bundle.Set, q query.Query) *bundle.Snapshot {
	if q.Deleted || len(q.Options) > 0 {
		return nil
	}
	lister := set.HoldersLister(q.Context, q.ID.Number())
	if lister == nil || !q.Caller.MayRead(lister.LoadSize()) {
		return nil
	}
	lister, err := lister.Load()
	if err != nil {
		return nil
	}
	uri := registry.Holders(lister.ID, schema.Qualify(q.Context, "")).URI
	found := &bundle.Snapshot{URI: uri, Status: http.StatusOK, Body: lister.Holders, Observed: lister.Observed}
	if q.Resource == subjectsOfID {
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
	all := (API{}).read(set, q)
	if all == nil { // a topic is in no context
		_, q.Subject = schema.SplitSubject(q.Subject)
		q.Context = schema.DefaultContext
		all = (API{}).read(set, q)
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
	if found := (API{}).read(set, q); found != nil || q.Deleted {
		return found
	}
	q.Deleted = true
	if found := (API{}).read(set, q); found != nil && !gjson.Get(found.Body, "deleted").Bool() {
		return found
	}
	return nil
}
