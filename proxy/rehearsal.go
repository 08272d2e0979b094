package proxy

import (
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/proxy/internal/httpapi"
	"github.com/schemacar/schemacar/proxy/internal/inuse"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/proxy/internal/stored"
)

// newRehearsal wires a new pod as this one is wired, but with nothing cached and its registry down.
func newRehearsal(config Config, registry string, api *handler) *inuse.Rehearsal {
	return &inuse.Rehearsal{
		Record: api.record, MaxStale: config.MaxStale, Persists: config.CacheDir != "",
		Parse: func(request inuse.Request, body string, caller *query.Caller) query.Query {
			q, _, _ := api.protocol.Parse(httpapi.Request{Method: request.Method, URI: request.URI, Body: body, Variant: request.Variant}, caller)
			return q
		},
		Start: func(set *bundle.Set, incomplete bool) (*resolve.View, func(time.Duration) resolve.Resolver) {
			holdings := api.holdings.OfNewPod(set, incomplete, stored.None{})
			return holdings.View(), func(maxStale time.Duration) resolve.Resolver {
				if len(config.Upstream.URLs) == 0 {
					return resolve.Resolver{Source: api.protocol.Alone(registry)}
				}
				live := resolve.InOutage(holdings, resolve.Settings{MaxStale: maxStale, ConfirmWait: config.ConfirmWait, ReadOnly: config.ReadOnly})
				return resolve.Resolver{Source: api.protocol.Around(live)}
			}
		},
	}
}
