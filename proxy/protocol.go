package proxy

import (
	"github.com/schemacar/schemacar/proxy/internal/azure"
	"github.com/schemacar/schemacar/proxy/internal/confluent"
	"github.com/schemacar/schemacar/proxy/internal/httpapi"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/proxy/internal/stored"
	"github.com/schemacar/schemacar/schema"
)

// A protocol is all that the sidecar knows of one registry's API.
type protocol interface {
	resolve.API
	stored.Codec

	// Headers names, in canonical case, the header that is a request's Variant, and gives the Content-Type of an answer that sets none.
	Headers() (variant, contentType string)
	// Owns reports whether a request's URI can only be of this API.
	Owns(uri string) bool
	// Parse reads a caller's request. If it is no question, the answer is a refusal.
	Parse(httpapi.Request, *query.Caller) (q query.Query, refusal query.Answer, ok bool)
	Respond(query.Query, query.Answer) httpapi.Response

	// Alone returns the source of a sidecar with no upstream, whose bundles are the whole of a registry.
	Alone(registry string) resolve.Source
	Remote(*httpapi.Upstream) resolve.Registry
	// Around adds to the source of a sidecar with an upstream what only this API can answer.
	Around(live resolve.Source) resolve.Source
}

var protocols = map[schema.API]protocol{schema.Confluent: confluent.API{}, schema.Azure: azure.API{}}

// warnOfOtherAPI tells once that --api is wrong. Nothing else shows it before an outage, since such requests pass through.
func (h *handler) warnOfOtherAPI(uri string) {
	for api, other := range protocols {
		if other != h.protocol && other.Owns(uri) {
			h.apiWarning.Do(func() {
				h.log.Warn("a request is of another API, so no bundle or cache serves it; set --api " + api.String() + " if the registry speaks that")
			})
		}
	}
}

func (c *Config) protocol() protocol { return protocols[c.Upstream.API] }
