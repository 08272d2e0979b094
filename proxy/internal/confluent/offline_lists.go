package confluent

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// lists computes the lists of a registry that has just what the bundles have.
type lists struct{ whole }

func (l lists) answer(q query.Query) query.Answer {
	switch {
	case q.Options.Has("ruleType") || q.Options.Has("aliases") || q.Options.Has("resourceType"):
		return cannotCompute(q)
	case q.Kind == query.Versions:
		return l.numbers(q)
	case q.Kind == query.Holders:
		return l.holders(q)
	case q.Kind == query.GUIDIDs:
		return l.idsOfGUID(q)
	case q.Resource == types:
		return computed(q, []schema.Type{schema.JSON, schema.Protobuf, schema.Avro})
	case q.Resource == contexts:
		return l.contexts(q)
	case q.Resource == subjects:
		return page(q, slices.DeleteFunc(l.subjectsUnder(q), func(subject string) bool {
			return len(l.listed(q, subject)) == 0 || q.Options.Has("deletedOnly") && len(l.versions(subject, false)) > 0
		}))
	case q.Resource == schemas:
		return l.schemas(q)
	case q.Resource == referrers:
		return l.referrers(q)
	}
	return l.other(q)
}

// listed returns the versions of a subject that a list's parameters let through.
func (l lists) listed(q query.Query, subject string) []*bundle.Version {
	only := q.Options.Has("deletedOnly")
	return slices.DeleteFunc(l.versions(subject, q.Deleted || only), func(held *bundle.Version) bool { return only && !held.Deleted })
}

func (l lists) numbers(q query.Query) query.Answer {
	var numbers []int
	for _, held := range l.listed(q, l.Target(q.Subject)) {
		if held.Deleted && q.Options.Has("deletedAsNegative") {
			numbers = append(numbers, -held.Version)
		} else {
			numbers = append(numbers, held.Version)
		}
	}
	if len(numbers) == 0 {
		return l.NotBundled(q)
	}
	return page(q, numbers)
}

func (l lists) contexts(q query.Query) query.Answer {
	names := []string{schema.DefaultContext}
	for _, subject := range l.Set.Subjects() {
		context, _ := schema.SplitSubject(subject)
		names = append(names, context)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, q.Options.Get("contextPrefix")) })
	slices.Sort(names)
	return page(q, slices.Compact(names))
}

// subjectsUnder applies subjectPrefix, whose context may be the wildcard ":*:".
func (l lists) subjectsUnder(q query.Query) []string {
	prefix, everywhere := strings.CutPrefix(q.Options.Get("subjectPrefix"), ":*:")
	everywhere = everywhere || !q.Options.Has("subjectPrefix") && q.Context == schema.DefaultContext && q.Resource == subjects
	wanted, start := schema.SplitSubject(schema.Qualify(q.Context, prefix))
	return slices.DeleteFunc(l.Set.Subjects(), func(subject string) bool {
		context, name := schema.SplitSubject(subject)
		return !everywhere && context != wanted || !strings.HasPrefix(name, start)
	})
}

func (l lists) schemas(q query.Query) (a query.Answer) {
	// The list may be as long as the bundles.
	if err := q.Caller.MakeRoom(context.Background()); err != nil {
		return failure(err)
	}
	var all []*bundle.Version
	for _, subject := range l.subjectsUnder(q) {
		versions := l.listed(q, subject)
		if q.Options.Has("latestOnly") {
			versions = versions[max(0, len(versions)-1):]
		}
		all = append(all, versions...)
	}
	answers := []json.RawMessage{}
	for _, held := range paged(q, all) {
		bundled, ok := API{}.Bundled(held, query.ByNumber, "")
		if !ok {
			return failure(l.Set.Err())
		}
		answer := bodyOf(bundled).whole()
		if l.Abridges(q) {
			answer = registryjson.Abridged(answer, false)
		}
		answers = append(answers, json.RawMessage(answer))
	}
	return computed(q, answers)
}

func (l lists) holders(q query.Query) query.Answer {
	hinted := q
	for _, hinted.Subject = range l.searchOrder(q) {
		held := l.Holder(hinted)
		if held == nil {
			continue
		}
		var versions []query.Place
		var names []string
		for holder := range l.Holders(query.Place{Context: query.Of(q.Kind, held.Subject).Context, ID: q.ID}) {
			if l.Visible(&holder, q.Deleted) {
				versions, names = append(versions, query.Place{Subject: holder.Subject, Version: holder.Version}), append(names, holder.Subject)
			}
		}
		if q.Resource == subjectsOfID {
			slices.Sort(names)
			return page(q, slices.Compact(names))
		}
		return page(q, versions)
	}
	return l.NotBundled(q)
}

func (l lists) idsOfGUID(q query.Query) query.Answer {
	if l.Set.ByGUID(q.GUID) == nil {
		return l.NotBundled(q)
	}
	var ids []query.Place
	for held := range l.Set.EachWithGUID(q.GUID) {
		if context, _ := schema.SplitSubject(held.Subject); !held.Replaced {
			ids = append(ids, query.Place{Context: context, ID: query.Numbered(held.ID)})
		}
	}
	slices.SortFunc(ids, query.Place.Compare)
	return page(q, slices.Compact(ids))
}

func (l lists) referrers(q query.Query) query.Answer {
	target, number := l.Target(q.Subject), q.Version
	if live := l.versions(target, false); number == registry.Latest && len(live) > 0 {
		number = live[len(live)-1].Version
	}
	referred := l.Set.Version(target, number)
	if referred == nil {
		return l.NotBundled(q)
	}
	var ids []int
	for held := range l.Set.Referring() {
		whole, err := held.Load()
		if err != nil {
			return failure(err)
		}
		if l.Visible(whole, q.Deleted) && whole.RefersTo(referred) {
			ids = append(ids, held.ID)
		}
	}
	slices.Sort(ids)
	return page(q, slices.Compact(ids))
}

func page[T any](q query.Query, items []T) query.Answer {
	return computed(q, append([]T{}, paged(q, items)...))
}

// paged applies offset and limit.
func paged[T any](q query.Query, items []T) []T {
	offset, _ := strconv.Atoi(q.Options.Get("offset"))
	items = items[min(max(offset, 0), len(items)):]
	if limit, _ := strconv.Atoi(q.Options.Get("limit")); limit > 0 {
		items = items[:min(limit, len(items))]
	}
	return items
}
