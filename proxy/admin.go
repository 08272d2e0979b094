package proxy

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/internal/status"
	"github.com/schemacar/schemacar/internal/upstream/credentials"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/proxy/internal/inuse"
)

// After a release, a page spends at most so long on trying the pod's requests again, and the next page goes on from there.
const scrapeRehearsal, statusRehearsal = 2 * time.Second, 5 * time.Second

// admin serves probes and scrapes. It may be reachable from other pods, so it changes nothing and shows no schema.
type admin struct {
	registry  string
	api       *handler
	watcher   *bundle.Watcher
	rehearsal *inuse.Rehearsal
	cache     *cache.Cache
	turn      chan struct{} // a page can take megabytes, so one is made and sent at a time
	stopping  atomic.Bool

	certificate *credentials.Listener // nil for plain HTTP
}

func (a *admin) handle(ctx *fasthttp.RequestCtx) {
	switch path := string(ctx.Path()); {
	case !ctx.IsGet() && !ctx.IsHead():
		ctx.Error("the admin listener only answers GET\n", http.StatusMethodNotAllowed)
		ctx.Response.Header.Set("Allow", "GET, HEAD")
		ctx.SetConnectionClose() // its body is not read
	case path == "/readyz" && a.stopping.Load():
		ctx.Error("stopping\n", http.StatusServiceUnavailable)
	case path == "/readyz", path == "/healthz":
		ctx.SetBodyString("ok\n")
	case path == "/metrics":
		a.page(ctx, "text/plain; version=0.0.4; charset=utf-8", a.api.counts.Write)
	case path == "/status":
		a.page(ctx, "application/json", func(w io.Writer) error {
			encoder := json.NewEncoder(w)
			encoder.SetIndent("", "  ")
			return encoder.Encode(a.status())
		})
	default:
		ctx.Error("this is the admin listener: /metrics, /healthz, /readyz, /status\n", http.StatusNotFound)
	}
}

func (a *admin) page(ctx *fasthttp.RequestCtx, contentType string, write func(io.Writer) error) {
	a.turn <- struct{}{}
	a.api.tidier.note()
	var text strings.Builder
	var err error
	defer func() { // also after a panic, so that the turn always ends
		writeLong(ctx, func() { <-a.turn }, text.String())
		if err != nil {
			ctx.Error(err.Error(), http.StatusInternalServerError)
		}
	}()
	ctx.SetContentType(contentType)
	err = write(&text)
}

func (a *admin) status() status.Status {
	// The sources first: one that shows as loaded is then also in the view.
	sources := append([]bundle.SourceStatus{}, a.watcher.Status().Sources...)
	v := a.api.holdings.View()
	now := status.Status{Registry: a.registry, Upstream: "none", Bundles: []status.Bundle{}, Sources: sources, Drift: []status.ID{}}
	if health, hasUpstream := a.api.backend.health(); hasUpstream {
		now.Upstream, now.DataLost = map[bool]string{true: "up", false: "down"}[health.Up && !health.DataLost], health.DataLost
	}
	for _, id := range v.Drift() {
		now.Drift = append(now.Drift, status.ID{Context: id.Context, ID: id.ID})
	}
	for _, b := range v.Set.Bundles() {
		now.Bundles = append(now.Bundles, status.Bundle{Header: b.Header, Digest: b.Digest, Signer: b.Signer, Versions: b.VersionCount()})
	}
	a.rehearsal.Run(v, a.watcher.Afresh(), statusRehearsal).Report(&now)
	now.Refusals = a.api.refusals.list()
	return now
}

func (a *admin) state() metrics.State {
	v := a.api.holdings.View()
	health, hasUpstream := a.api.backend.health()
	state := metrics.State{
		HasUpstream: hasUpstream, UpstreamUp: health.Up && !health.DataLost, DataLost: health.DataLost, Refusing: health.Refusing, Drift: len(v.Drift()),
	}
	state.CertificateExpires = a.certificate.Expires()
	state.MemoryBytes, state.DiskBytes = a.cache.Bytes()
	state.MemoryBytes += a.api.memos.current().bytes()
	a.rehearsal.Run(v, a.watcher.Afresh(), scrapeRehearsal).Export(&state)
	for _, b := range v.Set.Bundles() {
		state.Bundles = append(state.Bundles, metrics.Bundle{Name: b.Name, Registry: b.Registry, Digest: b.Digest, Signer: b.Signer, Sequence: b.Sequence, Observed: b.Observed, Expires: b.Expires})
	}
	for _, source := range a.watcher.Status().Sources {
		if source.Error != "" {
			state.FailingSources++
		}
	}
	return state
}
