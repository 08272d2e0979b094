package resolve

import (
	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// These are the refusals of a sidecar with no upstream, whatever its API.

const bundleIt, bundleSchema = "Release a bundle that has it, or set --upstream.", "Release a bundle that has this schema"

// NotBundled is the answer for what the bundles lack. It is Missing, but for a key: a producer takes that for leave to make a new one.
func (v *View) NotBundled(q query.Query) query.Answer {
	missing := func(reason query.Reason, what string) query.Answer {
		a := query.Refusal(query.FromBundle, reason, "%s not found in the bundles, and schemacar has no --upstream.", what)
		a.Outcome = query.Missing
		return a.Then(bundleIt)
	}
	visible := func(held bundle.Version) bool { return v.Visible(&held, q.Deleted && q.Kind != query.Latest) }
	switch {
	case !q.Kind.Kept() && q.Kind != query.Check || q.Kind == query.Key:
		return query.Refusal(query.FromBundle, query.Unavailable, "%s is in no bundle, and schemacar has no --upstream.", q.Sought()).Then(bundleIt)
	case q.ID != "":
		return missing(query.UnknownSchema, "Schema with "+q.NamedID())
	case q.GUID != "":
		return missing(query.UnknownSchema, "Schema with "+query.Named("GUID", q.GUID))
	case !some(v.Set.Each(v.Target(q.Subject)), visible):
		return missing(query.UnknownSubject, query.Named("Subject", q.Subject))
	case q.Version != 0:
		return missing(query.UnknownVersion, query.Version(q.Subject, q.Version, "", false).Sought())
	case q.Kind == query.Lookup:
		lacked := v.unmatched(q)
		return missing(query.UnknownSchema, "Schema").Saying("Schema not found in the bundles. %s", lacked.cause).Then("%s", either(bundleSchema, lacked.instead))
	}
	return missing(query.UnknownSchema, q.Sought())
}

// NoWrites refuses a write, or a registration of a schema that no bundle has.
func (v *View) NoWrites(q query.Query) query.Answer {
	const readOnly = "schemacar is read-only, since it has no --upstream."
	if q.Kind != query.Register {
		return query.Refusal(query.FromBundle, query.ReadOnly, "This would change the registry, and "+readOnly).Then("Send it to the registry itself.")
	}
	lacked := v.unmatched(q)
	return query.Refusal(query.FromBundle, query.ReadOnly, "%s "+readOnly, lacked.cause).Then("%s", either(bundleSchema, lacked.instead))
}

// NotLoaded refuses what a bundle that is not loaded may have.
func NotLoaded(q query.Query) query.Answer {
	return query.Refusal(query.FromBundle, query.Unavailable, "A bundle is not loaded, and it may have %s.", q.Sought()).Then(mendBundle)
}

// NotOurs refuses a question for another logical registry.
func NotOurs(q query.Query, registry string) query.Answer {
	return query.Refusal(query.FromBundle, query.Unavailable, "The request is for %s, the bundles are for %q, and there is no --upstream.", foreign(q), registry).
		Then("If the two are one, set --target-sr-cluster.")
}
