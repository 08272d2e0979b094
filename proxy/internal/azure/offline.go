package azure

import (
	"time"

	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
)

// Alone returns the source of a sidecar with no upstream, whose bundles are the whole of a registry.
func (API) Alone(registry string) resolve.Source { return offline{registry} }

type offline struct{ registry string }

func (o offline) Answer(v *resolve.View, q query.Query, _ *time.Duration) query.Answer {
	if q.Caller.Foreign != "" {
		return resolve.NotOurs(q, o.registry)
	}
	a, ok := v.Find(q)
	switch {
	case ok:
		a.Lifetime = 1000 * time.Hour // only a new release ends it
		return a
	case q.Kind == query.Write || q.Kind == query.Register:
		return v.NoWrites(q)
	case v.Incomplete:
		return resolve.NotLoaded(q)
	}
	return v.NotBundled(q)
}
