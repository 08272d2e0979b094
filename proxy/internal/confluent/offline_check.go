package confluent

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// checkCompatibility predicts the registry's answer to POST /compatibility/… from the bundles.
func (w whole) checkCompatibility(q query.Query) query.Answer {
	path, subject := &spellingOf(q).path, w.Target(q.Subject)
	versions := w.versions(subject, false)
	switch {
	case path.is("compatibility/subjects/*/versions"):
	case !path.read("compatibility/subjects/*/versions/{version}", &q):
		return w.other(q)
	case q.Version == 0:
		return invalidVersion(path.at[4])
	case q.Version == registry.Latest:
		versions = versions[max(0, len(versions)-1):]
	default:
		versions = slices.DeleteFunc(versions, func(held *bundle.Version) bool { return held.Version != q.Version })
		if len(versions) == 0 {
			return w.notFound(q)
		}
	}
	var result compat.Result
	options, err := w.optionsOf(subject)
	if err == nil {
		w.Parser.Run(func() { result, err = w.check(q.Posted, subject, versions, options) })
	}
	switch {
	case err != nil:
		return Refuse(query.FromBundle, query.BadRequest, schema.CodeInvalidSchema, "Invalid schema: %v.", err)
	case result.Registry.Unknown:
		return Refuse(query.FromBundle, query.BadRequest, schema.CodeNotPermitted, "Only a registry can check this schema, and schemacar has no --upstream: %s", strings.Join(result.Messages(), " "))
	}
	answer := struct {
		Compatible bool     `json:"is_compatible"`
		Messages   []string `json:"messages,omitzero"`
	}{Compatible: result.Registry.Compatible}
	if q.Options.Has("verbose") {
		answer.Messages = append([]string{}, result.Messages()...)
	}
	return computed(q, answer)
}

func (w whole) optionsOf(subject string) (compat.Options, error) {
	record := cmp.Or(w.Set.Subject(subject), &bundle.Subject{})
	config, _ := w.ConfigOf(subject)
	mode, err := compat.ParseMode(cmp.Or(record.Compatibility, gjson.GetBytes(w.globalConfig().Config, "compatibilityLevel").Str, string(compat.Backward)))
	lenient := gjson.GetBytes(config.Config, "compatibilityPolicy").Str == "LENIENT"
	return compat.Options{Mode: mode, Lenient: lenient, Dialect: record.Dialect, AssertFormat: record.AssertFormat}, err
}

func (w whole) check(posted *query.Posted, subject string, versions []*bundle.Version, options compat.Options) (result compat.Result, err error) {
	if posted.Unreadable != nil || posted.Echoes != nil {
		return result, cmp.Or(posted.Unreadable, errors.New("the body has a field that is unknown"))
	}
	candidate, err := schema.Resolve(subject, posted.Definition, w.Set.Find)
	if err != nil {
		return result, err
	}
	older := make([]schema.Source, len(versions))
	for i, held := range versions {
		older[i], err = schema.Resolve(subject, API{}.Bundled(held, query.ByNumber, false).Body.Definition(), w.Set.Find)
		if err != nil {
			return result, err
		}
		older[i].Version = held.Version
	}
	options.RegistryOnly = true
	return compat.Check(candidate, older, options)
}
