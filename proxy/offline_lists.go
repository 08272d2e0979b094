package proxy

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/schema"
)

// offlineList computes a list from the bundles.
func (v *view) offlineList(r *request) reply {
	if r.parameter("ruleType") != "" || r.parameter("aliases") != "" || r.parameter("resourceType") != "" {
		return cannotCompute(r)
	}
	switch p := &r.path; {
	case r.route == routeVersions:
		var numbers []int
		for _, held := range v.listed(r, v.target(r.subject)) {
			if numbers = append(numbers, held.Version); held.Deleted && r.parameter("deletedAsNegative") != "" {
				numbers[len(numbers)-1] *= -1
			}
		}
		if len(numbers) == 0 {
			return v.notFound(r)
		}
		return page(r, numbers)
	case r.route == routeHolders:
		return v.offlineHolders(r)
	case r.route == routeGUIDIDs:
		return v.offlineGUIDIDs(r)
	case p.is("schemas", "types"):
		return offlineJSON([]schema.Type{schema.JSON, schema.Protobuf, schema.Avro})
	case p.is("contexts"):
		contexts := []string{schema.DefaultContext}
		for _, subject := range v.set.Subjects() {
			context, _ := schema.SplitSubject(subject)
			contexts = append(contexts, context)
		}
		contexts = slices.DeleteFunc(contexts, func(c string) bool { return !strings.HasPrefix(c, r.parameter("contextPrefix")) })
		return page(r, slices.Compact(slices.Sorted(slices.Values(contexts))))
	case p.is("subjects"):
		return page(r, slices.DeleteFunc(v.subjectsUnder(r), func(subject string) bool {
			return len(v.listed(r, subject)) == 0 || r.parameter("deletedOnly") != "" && len(v.liveVersions(subject, false)) > 0
		}))
	case p.is("schemas"):
		return v.offlineSchemas(r)
	}
	return v.offlineReferrers(r)
}

// listed returns the versions of a subject that a list's parameters let through.
func (v *view) listed(r *request, subject string) []*bundle.Version {
	only := r.parameter("deletedOnly") != ""
	return slices.DeleteFunc(v.liveVersions(subject, r.deleted || only), func(held *bundle.Version) bool { return only && !held.Deleted })
}

// subjectsUnder applies subjectPrefix, whose context may be the wildcard ":*:".
func (v *view) subjectsUnder(r *request) []string {
	prefix, everywhere := strings.CutPrefix(r.parameter("subjectPrefix"), ":*:")
	everywhere = everywhere || len(r.parameters("subjectPrefix")) == 0 && r.context == schema.DefaultContext && r.path.is("subjects")
	wanted, start := schema.SplitSubject(schema.Qualify(r.context, prefix))
	return slices.DeleteFunc(v.set.Subjects(), func(subject string) bool {
		context, name := schema.SplitSubject(subject)
		return !everywhere && context != wanted || !strings.HasPrefix(name, start)
	})
}

func (v *view) offlineSchemas(r *request) reply {
	var answers []json.RawMessage
	for _, subject := range v.subjectsUnder(r) {
		versions := v.listed(r, subject)
		if r.parameter("latestOnly") != "" {
			versions = versions[max(0, len(versions)-1):]
		}
		for _, held := range versions {
			answers = append(answers, json.RawMessage((&reply{body: held.Answer, text: held.Schema}).whole()))
		}
	}
	return page(r, answers)
}

func (v *view) offlineHolders(r *request) reply {
	type subjectVersion struct {
		Subject string `json:"subject"`
		Version int    `json:"version"`
	}
	hinted := *r
	for _, hinted.subject = range v.searchOrder(r) {
		if held, _ := v.holder(&hinted); held == nil {
			continue
		}
		context, _ := schema.SplitSubject(hinted.subject)
		var versions []subjectVersion
		var subjects []string
		for _, holder := range v.set.Holders(context, r.id) {
			if v.visible(holder, r.deleted) {
				versions, subjects = append(versions, subjectVersion{holder.Subject, holder.Version}), append(subjects, holder.Subject)
			}
		}
		if r.path.at[3] == "subjects" {
			return page(r, slices.Compact(slices.Sorted(slices.Values(subjects))))
		}
		return page(r, versions)
	}
	return v.notFound(r)
}

func (v *view) offlineGUIDIDs(r *request) reply {
	one := v.set.ByGUID(r.path.at[2])
	if one == nil {
		return v.notFound(r)
	}
	var ids []about
	for _, subject := range v.set.Subjects() {
		context, _ := schema.SplitSubject(subject)
		for _, held := range v.set.Versions(subject) {
			if held.GUID == one.GUID {
				ids = append(ids, about{Context: context, ID: held.ID})
			}
		}
	}
	return page(r, slices.Compact(sortedIDs(ids)))
}

func (v *view) offlineReferrers(r *request) reply {
	target, number := v.target(r.subject), r.version
	if live := v.liveVersions(target, false); number == latest && len(live) > 0 {
		number = live[len(live)-1].Version
	}
	if v.set.Version(target, number) == nil {
		return v.notFound(r)
	}
	var ids []int
	for _, subject := range v.set.Subjects() {
		context, _ := schema.SplitSubject(subject)
		for _, held := range v.liveVersions(subject, r.deleted) {
			var answer schema.Definition
			_ = json.Unmarshal([]byte(held.Answer), &answer) // what has no readable references refers to nothing
			if slices.ContainsFunc(answer.References, func(ref schema.Reference) bool {
				return schema.Qualify(context, ref.Subject) == target && ref.Version == number
			}) {
				ids = append(ids, held.ID)
			}
		}
	}
	return page(r, slices.Compact(slices.Sorted(slices.Values(ids))))
}

// page applies offset and limit.
func page[T any](r *request, items []T) reply {
	offset, _ := strconv.Atoi(r.parameter("offset"))
	items = items[min(max(offset, 0), len(items)):]
	if limit, _ := strconv.Atoi(r.parameter("limit")); limit > 0 {
		items = items[:min(limit, len(items))]
	}
	return offlineJSON(append([]T{}, items...))
}
