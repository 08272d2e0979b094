package confluent

import (
	"cmp"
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
			return w.NotBundled(q)
		}
	}
	older, size := make([]query.Answer, len(versions)), 0
	for i, held := range versions {
		if size += held.LoadSize(); q.Caller.MayRead(size) {
			older[i], _ = API{}.Bundled(held, query.ByNumber, "")
		}
		if refusal, refused := w.Unread(q); refused {
			return refusal
		}
		older[i].Version = held.Version
	}
	record := cmp.Or(w.Set.Subject(subject), &bundle.Subject{})
	mode := cmp.Or(record.Compatibility, gjson.GetBytes(w.globalConfig().Config, "compatibilityLevel").Str, string(compat.Backward))
	result, err := predict(w.View, q, older, compat.Mode(mode))
	switch {
	case err != nil:
		return invalidSchema(q, err)
	case result.Registry.Unknown:
		return Refuse(query.FromBundle, query.BadRequest, schema.CodeNotPermitted, "Only a registry can check this schema against %s, and schemacar has no --upstream: %s",
			query.Named("subject", q.Subject), query.Private(strings.Join(result.Messages(), " "))).Then("Ask the registry, or set --upstream.")
	}
	return verdictOf(q, result)
}
