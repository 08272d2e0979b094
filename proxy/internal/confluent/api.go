package confluent

import (
	"strings"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/proxy/internal/httpapi"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
)

// Headers returns the request's header that is its Variant, and the usual Content-Type of an answer.
func (API) Headers() (variant, contentType string) { return registry.AcceptUnknown, ContentType }

// Owns knows the routes that serializers call.
func (API) Owns(uri string) bool {
	return strings.HasPrefix(uri, "/subjects/") || strings.HasPrefix(uri, "/schemas/")
}

// Parse reads a caller's request, and notes whether that caller is tolerant.
func (API) Parse(r httpapi.Request, caller *query.Caller) (q query.Query, refusal query.Answer, ok bool) {
	q, refusal, ok = Parse(r.Method, r.URI, r.Body)
	q.Caller, caller.Tolerant = caller, strings.EqualFold(r.Variant, "true")
	return q, refusal, ok
}

// Respond spells the answer to a question.
func (API) Respond(q query.Query, a query.Answer) httpapi.Response { return Respond(q, a) }

// Alone returns the source of a sidecar with no upstream.
func (API) Alone(registry string) resolve.Source { return Offline{Registry: registry} }

// Remote returns the registry behind an upstream.
func (API) Remote(u *httpapi.Upstream) resolve.Registry { return remote{u} }

// Around adds the prediction of compatibility.
func (API) Around(live resolve.Source) resolve.Source { return Predicting{Source: live} }

// MayWithhold is true: some servers keep their newer fields from a caller who is not tolerant.
func (API) MayWithhold() bool { return true }

// Remedy says what to do about lost data or drift.
func (API) Remedy(reason query.Reason) string {
	const ifRebuilt = "If it was rebuilt on purpose, release a bundle with --supersede."
	if reason == query.DataLost {
		return "Restore it with `schemacar bundle restore`, or a new schema would take an id that is in use. " + ifRebuilt
	}
	return "`schemacar bundle restore --dry-run` lists the ids that were taken. Deal with the messages of the versions that took them, " +
		"hard-delete those versions, and restore the registry. " + ifRebuilt
}
