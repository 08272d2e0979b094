package confluent

import (
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/schema"
)

// Page is that of a resolve.Browser.
func (API) Page(v *resolve.View, q query.Query) (page resolve.Page, ok bool) {
	known := []string{"offset", "limit"} // the parameters
	switch {
	case q.Kind == query.Other:
		return settingPage(v, q)
	case q.Kind == query.Versions && len(q.Options) > 0: // without them, these two have snapshots
		page.What, page.Prefix, known = q.Sought(), bundle.FullName(v.Target(q.Subject)), append(known, "deletedOnly")
	case q.Kind == query.Holders && (q.Deleted || len(q.Options) > 0):
		page.What, page.Prefix = q.Sought(), bundle.FullName(schema.Qualify(q.Context, ""))
	case q.Kind != query.List:
		return page, false
	case q.Resource == contexts && len(q.Options) > 0:
		return contextsPage(v, q), true
	case q.Resource == referrers: // a subject of any context may refer to it
		page.What = "the list of what refers to " + query.Named("subject", q.Subject)
	case q.Resource == subjects:
		page.What, page.NamesOnly, known = "the list of subjects", true, append(known, "subjectPrefix", "deletedOnly")
	case q.Resource == schemas:
		page.What, known = "the list of schemas", append(known, "subjectPrefix", "latestOnly")
	default:
		return page, false
	}
	apart := listsApart(v.Set)
	if q.Kind == query.List && q.Resource != referrers {
		page.Scope = scopeOf(q, apart)
	}
	page.Unknown = !understood(q, known...) || apart && strings.HasPrefix(q.Options.Get("subjectPrefix"), ":")
	page.List = func(b *bundle.Bundle) query.Answer { return lists{whole{v}, b}.covered(q) }
	return page, true
}

// understood reports whether a request has only known parameters, each once, and pages in a way that registries agree on.
func understood(q query.Query, known ...string) bool {
	for name, values := range q.Options {
		number, err := strconv.ParseInt(values[0], 10, 32)
		if !slices.Contains(known, name) || len(values) > 1 || (name == "offset" || name == "limit") && (err != nil || number < 0) {
			return false
		}
	}
	return q.Format == ""
}

// settingPage is for the routes that always go to the registry while it answers.
func settingPage(v *resolve.View, q query.Query) (page resolve.Page, ok bool) {
	s := spellingOf(q)
	var named query.Query
	isMode := s.path.is("mode") || s.path.read("mode/{subject}", &named)
	scope, inherited := schema.Qualify(q.Context, named.Subject), q.Options.Has("defaultToGlobal")
	switch {
	case s.method != http.MethodGet:
		return page, false
	case s.path.count == 0:
		page.What, page.Setting = "the root page", func() (query.Answer, bool) {
			a, all := computed(q, struct{}{}), v.Set.Bundles()
			a.Observed = all[len(all)-1].Observed
			return a, true
		}
	case s.path.is("config"):
		page.What, page.Like = "the config", query.Of(query.Config, "")
		page.Setting = func() (query.Answer, bool) {
			config := query.Of(query.Config, scope).For(q)
			config.Inherited = inherited && scope != ""
			a, ok := API{}.Snapshot(v.Set, config)
			return a, ok && (a.Outcome == query.Found || !inherited)
		}
	case isMode:
		page.What, page.Setting = "the mode", func() (query.Answer, bool) { return modeOf(v.Set, q, scope, inherited) }
		if named.Subject != "" {
			page.Like = query.Of(query.Config, scope) // a subject's delete takes both away
		}
	default:
		return page, false
	}
	if scope != "" && s.path.count > 0 {
		page.What += " of " + query.Named("subject", scope)
	}
	page.Unknown = !understood(q, "defaultToGlobal")
	return page, true
}

// allModes is the name under which they are refuted together, since one inherits from another.
var allModes = registry.ModeOf("", false).URI

// modeOf returns the bundled mode of a subject, a context or the whole registry.
func modeOf(set *bundle.Set, q query.Query, scope string, inherited bool) (a query.Answer, ok bool) {
	own, _ := set.Snapshot(registry.ModeOf(scope, false).URI).Load() // View.Unread tells of a failure
	if own != nil && inherited {
		above, _ := set.Snapshot(registry.ModeOf(schema.Beside(scope, ""), true).URI).Load()
		if above == nil || scope != "" && strings.Contains(above.Body, "OVERRIDE") {
			return a, false
		}
		if own.Status == http.StatusNotFound {
			own = &bundle.Snapshot{Status: above.Status, Body: above.Body, Observed: own.Observed}
		}
	}
	if own == nil {
		return a, false
	}
	a = API{}.Decode(q, own.Status, own.Body, false)
	a.Source, a.Name, a.Observed, a.Reason = query.FromBundle, allModes, own.Observed, ""
	return a, true
}

// Overrules is that of a resolve.Browser.
func (API) Overrules(q query.Query) string {
	if spellingOf(q).path.is("mode/…") {
		return allModes
	}
	return ""
}

// contextsPage filters the whole list of contexts.
func contextsPage(v *resolve.View, q query.Query) resolve.Page {
	plain := q
	plain.Options = nil
	return resolve.Page{What: "the list of contexts", Like: plain, Unknown: !understood(q, "offset", "limit", "contextPrefix"), Setting: func() (query.Answer, bool) {
		all, ok := API{}.Snapshot(v.Set, plain)
		var names []string
		for _, name := range gjson.Parse(bodyOf(all).json).Array() {
			names = append(names, name.Str)
		}
		a := contextsAmong(q, names)
		a.Name, a.Observed = all.Name, all.Observed
		return a, ok && all.Outcome == query.Found
	}}
}

// Differences is that of a resolve.Browser.
func (API) Differences(v *resolve.View, q query.Query, theirs query.Answer) iter.Seq[query.Place] {
	return func(yield func(query.Place) bool) {
		listed, last := map[string]bool{}, ""
		for _, item := range gjson.Parse(bodyOf(theirs).json).ForEach {
			p := query.Place{Subject: schema.Qualify(q.Context, item.Get("subject").Str+item.Str), Version: int(item.Get("version").Int())}
			lacked := false
			switch q.Resource {
			case subjects:
				p.Version, listed[p.Subject], last = -1, true, max(last, p.Subject)
				lacked = v.Lacks(p.Subject, p.Version)
			case schemas:
				lacked = p.Version > 0 && v.Lacks(p.Subject, p.Version)
			case referrers:
				p, lacked = query.Place{}, v.FirstHolder(query.Place{Context: q.Context, ID: query.Numbered(int(item.Int()))}) == nil
			}
			if p.Subject = strings.Clone(p.Subject); lacked && !yield(p) {
				return
			}
		}
		page, _ := API{}.Page(v, q)
		if q.Resource != subjects || page.Unknown || q.Options.Has("offset") || q.Options.Has("limit") {
			return
		}
		const mayBeCut = 1000 // a registry ends a long list without a sign
		for _, subject := range (lists{whole: whole{v}}).names(q, page.Scope) {
			if !listed[subject] && (len(listed) < mayBeCut || subject < last) && !yield(query.Place{Subject: subject}) {
				return
			}
		}
	}
}
