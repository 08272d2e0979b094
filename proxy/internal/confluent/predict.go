package confluent

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/schema"
)

// Predicting is a source that, when the registry fails to check a schema against one version, predicts
// the verdict: some producers do not start without it. It gives only a yes, and leaves any no to the registry.
type Predicting struct{ resolve.Source }

// Answer reads the version first, which shows within patience whether the registry is worth waiting for.
func (p Predicting) Answer(v *resolve.View, q query.Query, patience *time.Duration) query.Answer {
	var named query.Query
	if q.Kind != query.Check || q.Caller.Foreign != "" || v.Incomplete ||
		!spellingOf(q).path.read("compatibility/subjects/*/versions/{version}", &named) || named.Version == 0 {
		return p.Source.Answer(v, q, patience)
	}
	read := query.Version(q.Subject, named.Version, "", false).For(q)
	if named.Version == registry.Latest {
		read.Kind = query.Latest
	}
	older := p.held(v, read, patience)
	if read.Kind == query.Latest && older.Outcome == query.Found && older.Keeping == query.Firm { // a pin, of which the registry knows nothing
		list := p.held(v, query.Of(query.Versions, older.Subject).For(q), patience)
		if len(list.Numbers) == 0 || slices.Max(list.Numbers) != older.Version {
			older = query.Answer{}
		}
	}
	if older.Doubt == query.Slow || older.Doubt == query.Down {
		if yes, ok := passes(v, q, older); ok {
			return yes
		}
	}
	a := p.Source.Answer(v, q, patience)
	if a.Outcome == query.Failed {
		if yes, ok := passes(v, q, older); ok {
			return yes
		}
	}
	return a
}

// held answers only what does not have to wait for the registry.
func (p Predicting) held(v *resolve.View, q query.Query, patience *time.Duration) (a query.Answer) {
	if _, held := v.Find(q); held {
		a = p.Source.Answer(v, q, patience)
	}
	return a
}

func passes(v *resolve.View, q query.Query, older query.Answer) (yes query.Answer, ok bool) {
	if older.Outcome != query.Found || older.Subject != v.Target(q.Subject) {
		return yes, false
	}
	// What passes in both directions passes in any mode.
	config, _ := v.ConfigOf(older.Subject)
	mode := cmp.Or(gjson.GetBytes(config.Config, "compatibilityLevel").Str, string(compat.Full))
	result, err := predict(v, q, []query.Answer{older}, compat.Mode(mode))
	if err != nil || result.Registry.Unknown || !result.Registry.Compatible {
		return yes, false
	}
	yes = verdictOf(q, result)
	yes.Source, yes.Observed = query.FromStale, older.Observed
	return yes, true
}

// predict gives the registry's verdict on a posted schema.
func predict(v *resolve.View, q query.Query, versions []query.Answer, mode compat.Mode) (result compat.Result, err error) {
	if q.Posted.Unreadable != nil || q.Posted.Echoes != nil {
		return result, cmp.Or(q.Posted.Unreadable, errUnknownField)
	}
	subject := v.Target(q.Subject)
	record := cmp.Or(v.Set.Subject(subject), &bundle.Subject{})
	config, _ := v.ConfigOf(subject)
	options := compat.Options{
		Mode: mode, RegistryOnly: true, Dialect: record.Dialect, AssertFormat: record.AssertFormat,
		Lenient: gjson.GetBytes(config.Config, "compatibilityPolicy").Str == "LENIENT",
	}
	v.Parser.Run(func() {
		var candidate schema.Source
		candidate, err = schema.Resolve(subject, q.Posted.Definition, v.Definition)
		older := make([]schema.Source, len(versions))
		for i := 0; i < len(versions) && err == nil; i++ {
			older[i], err = schema.Resolve(subject, versions[i].Body.Definition(), v.Definition)
			older[i].Version = versions[i].Version
		}
		if err == nil {
			result, err = compat.Check(candidate, older, options)
		}
	})
	return result, err
}

func verdictOf(q query.Query, result compat.Result) query.Answer {
	answer := struct {
		Compatible bool     `json:"is_compatible"`
		Messages   []string `json:"messages,omitzero"`
	}{Compatible: result.Registry.Compatible}
	if q.Options.Has("verbose") {
		answer.Messages = append([]string{}, result.Messages()...)
	}
	return computed(q, answer)
}
