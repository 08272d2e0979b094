package proxy

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/status"
	"github.com/schemacar/schemacar/metrics"
)

// adminHandler serves probes and scrapes. It may be reachable from other pods,
// so it changes nothing and shows no schema. Readiness ends when serving does.
func (s *sidecar) adminHandler(serving context.Context) fasthttp.RequestHandler {
	return func(ctx *fasthttp.RequestCtx) {
		var err error
		switch path := string(ctx.Path()); {
		case !ctx.IsGet() && !ctx.IsHead():
			ctx.Error("the admin listener only answers GET\n", http.StatusMethodNotAllowed)
			ctx.Response.Header.Set("Allow", "GET, HEAD")
		case path == "/readyz" && serving.Err() != nil:
			ctx.Error("stopping\n", http.StatusServiceUnavailable)
		case path == "/readyz", path == "/healthz":
			ctx.SetBodyString("ok\n")
		case path == "/metrics":
			ctx.SetContentType("text/plain; version=0.0.4; charset=utf-8")
			err = s.metrics.Write(ctx)
		case path == "/status":
			ctx.SetContentType("application/json")
			encoder := json.NewEncoder(ctx)
			encoder.SetIndent("", "  ")
			err = encoder.Encode(s.status())
		default:
			ctx.Error("this is the admin listener: /metrics, /healthz, /readyz, /status\n", http.StatusNotFound)
		}
		if err != nil {
			ctx.Error(err.Error(), http.StatusInternalServerError)
		}
	}
}

func (s *sidecar) status() status.Status {
	// The sources first: one that shows as loaded is then also in the view.
	sources := append([]bundle.SourceStatus{}, s.watcher.Status().Sources...)
	v := s.view.Load()
	now := status.Status{Registry: s.registry, Upstream: "none", Bundles: []status.Bundle{}, Sources: sources, Drift: statusIDs(v.drift())}
	if s.upstream != nil {
		now.Upstream = map[bool]string{true: "up", false: "down"}[s.upstream.Up()]
	}
	for _, b := range v.set.Bundles() {
		now.Bundles = append(now.Bundles, status.Bundle{Header: b.Header, Digest: b.Digest, Signer: b.Signer, Versions: len(b.Versions)})
	}
	now.Used, now.Unbundled = s.demandStatus(v)
	return now
}

func (s *sidecar) state() metrics.State {
	v := s.view.Load()
	state := metrics.State{HasUpstream: s.upstream != nil, UpstreamUp: s.upstream != nil && s.upstream.Up(), Drift: len(v.drift()), Bundled: v.holds}
	state.MemoryBytes, state.DiskBytes = s.cache.Bytes()
	state.MemoryBytes += v.memo.bytes()
	for _, b := range v.set.Bundles() {
		state.Bundles = append(state.Bundles, metrics.Bundle{Name: b.Name, Registry: b.Registry, Digest: b.Digest, Signer: b.Signer, Sequence: b.Sequence, Expires: b.Expires})
	}
	for _, source := range s.watcher.Status().Sources {
		if source.Error != "" {
			state.FailingSources++
		}
	}
	return state
}
