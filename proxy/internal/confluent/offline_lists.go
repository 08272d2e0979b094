package confluent

import (
	"context"
	"iter"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/schema"
)

// lists computes the lists of a registry that has just what the bundles have.
type lists struct {
	whole
	// covering is set if there is a registry, and this bundle has all of its list. What only earlier bundles have is gone.
	covering *bundle.Bundle
}

// maxCovered is the longest list of schemas that is made in an outage. The memory for long answers is sized for that.
const maxCovered = 16 << 20

// covered makes room first, since any list may be as long as the bundle.
func (l lists) covered(q query.Query) query.Answer {
	if err := q.Caller.MakeRoom(context.Background()); err != nil {
		return failure(err)
	}
	if q.Kind == query.Holders {
		if held := l.Holder(q); held == nil || query.Of(q.Kind, held.Subject).Context != q.Context {
			return query.Answer{Outcome: query.Missing}
		}
	}
	return l.answer(q)
}

func (l lists) has(held *bundle.Version, includeDeleted bool) bool {
	return l.Visible(held, includeDeleted) && (l.covering == nil || !held.Observed.Before(l.covering.Observed))
}

func (l lists) versions(subject string, includeDeleted bool) []*bundle.Version {
	return slices.DeleteFunc(l.Set.Versions(subject), func(held *bundle.Version) bool { return !l.has(held, includeDeleted) })
}

// listsApart reports whether each of the registry's lists stays within one context.
func listsApart(set *bundle.Set) bool {
	return slices.ContainsFunc(set.Bundles(), func(b *bundle.Bundle) bool { return b.Traits.Coverage.Apart })
}

func (l lists) apart() bool { return l.covering != nil && listsApart(l.Set) }

// spell returns a subject as the registry lists it.
func (l lists) spell(subject string) string {
	if l.apart() {
		_, subject = schema.SplitSubject(subject)
	}
	return subject
}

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
		names := l.names(q, scopeOf(q, l.apart()))
		for i := range names {
			names[i] = l.spell(names[i])
		}
		return page(q, names)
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
	if len(l.versions(l.Target(q.Subject), q.Deleted || q.Options.Has("deletedOnly"))) == 0 {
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
	return contextsAmong(q, names)
}

func contextsAmong(q query.Query, names []string) query.Answer {
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, q.Options.Get("contextPrefix")) })
	slices.Sort(names)
	return page(q, slices.Compact(names))
}

// scopeOf applies subjectPrefix, whose context may be the wildcard ":*:", or only the start of one.
func scopeOf(q query.Query, apart bool) resolve.Scope {
	prefix, everywhere := strings.CutPrefix(q.Options.Get("subjectPrefix"), ":*:")
	switch {
	case everywhere, !apart && !q.Options.Has("subjectPrefix") && q.Context == schema.DefaultContext && q.Resource == subjects:
		return resolve.Scope{Name: prefix}
	case len(prefix) > len(":.") && strings.HasPrefix(prefix, ":.") && strings.Count(prefix, ":") == 1:
		return resolve.Scope{Prefix: prefix}
	}
	return resolve.Scope{Prefix: bundle.FullName(schema.Qualify(q.Context, prefix))}
}

// names returns the subjects of a scope that a list's parameters let through.
func (l lists) names(q query.Query, scope resolve.Scope) []string {
	return slices.DeleteFunc(l.Set.Subjects(), func(subject string) bool {
		return !scope.Has(subject) || len(l.listed(q, subject)) == 0 || q.Options.Has("deletedOnly") && len(l.versions(subject, false)) > 0
	})
}

// schemasOf returns a page of the list of schemas, and holds only one subject's versions at a time.
func (l lists) schemasOf(q query.Query) iter.Seq[*bundle.Version] {
	return func(yield func(*bundle.Version) bool) {
		skip, left := paging(q)
		scope := scopeOf(q, l.apart())
		for _, subject := range slices.DeleteFunc(l.Set.Subjects(), func(subject string) bool { return !scope.Has(subject) }) {
			versions := l.listed(q, subject)
			if q.Options.Has("latestOnly") {
				versions = versions[max(0, len(versions)-1):]
			}
			for _, held := range versions[min(skip, len(versions)):] {
				if left--; left < 0 || !yield(held) {
					return
				}
			}
			skip = max(0, skip-len(versions))
		}
	}
}

func (l lists) schemas(q query.Query) query.Answer {
	if err := q.Caller.MakeRoom(context.Background()); err != nil {
		return failure(err)
	}
	var items []string
	size := 0
	for held := range l.schemasOf(q) {
		bundled, ok := API{}.Bundled(held, query.ByNumber, "")
		if !ok {
			return failure(l.Set.Err())
		}
		item := bodyOf(bundled).whole()
		if l.Abridges(q) {
			item = registryjson.Abridged(item, false)
		}
		if l.covering != nil && held.Dangling {
			return query.Refusal(query.FromBundle, query.Drift, "The list has %s, which is not given: it refers to a number that now means another schema.",
				query.Version(held.Subject, held.Version, "", true).Sought()).Then("Ask without deleted=true, or bring the registry back.")
		}
		if items, size = append(items, item), size+len(item); l.covering != nil && size > maxCovered {
			return query.Refusal(query.FromBundle, query.Limit, "The registry does not answer, and from a bundle the list of schemas is past the limit of %d bytes.", maxCovered).
				Then("Ask for a part of it, with subjectPrefix, latestOnly, or offset and limit.")
		}
	}
	if items == nil {
		return page(q, items)
	}
	items[0] = "[" + items[0]
	items[len(items)-1] += "]"
	a := API{}.Decode(q, http.StatusOK, strings.Join(items, ","), false)
	a.Source = query.FromBundle
	return a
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
			if name := l.spell(holder.Subject); l.has(&holder, q.Deleted) {
				versions, names = append(versions, query.Place{Subject: name, Version: holder.Version}), append(names, name)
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
	if referred == nil || l.covering != nil && !l.has(referred, true) {
		return l.NotBundled(q)
	}
	var ids []int
	for held := range l.Set.Referring() {
		if !l.Set.IsReferenced(target, number) { // which spares reading them all
			break
		}
		whole, err := held.Load()
		if err != nil {
			return failure(err)
		}
		if l.has(&held, q.Deleted) && whole.RefersTo(referred) {
			ids = append(ids, held.ID)
		}
	}
	slices.Sort(ids)
	return page(q, slices.Compact(ids))
}

func page[T any](q query.Query, items []T) query.Answer {
	offset, limit := paging(q)
	items = items[min(offset, len(items)):]
	return computed(q, append([]T{}, items[:min(limit, len(items))]...))
}

func paging(q query.Query) (offset, limit int) {
	offset, _ = strconv.Atoi(q.Options.Get("offset"))
	if limit, _ = strconv.Atoi(q.Options.Get("limit")); limit <= 0 {
		limit = math.MaxInt
	}
	return max(0, offset), limit
}
