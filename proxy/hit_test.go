package proxy

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/internal/testing/azuretest"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
)

// A hit is a request that a sidecar has answered before.
type hit struct {
	name, source string
	sidecar      *sidecar
	request      string // as it is on the wire
}

var hitSchema = schema.Definition{Text: `{"type":"record","name":"Order","doc":"` + strings.Repeat("x", 1500) + `","fields":[]}`}

func hits(tb testing.TB) []hit {
	registry := registrytest.Start(tb, registrytest.Options{})
	registry.Register("orders-value", hitSchema)
	bundled := offlineSidecar(tb, registry.URL)
	cachingOf := func(api schema.API, url string) *sidecar {
		config := bundled.config
		config.Bundles, config.Upstream.API, config.Upstream.URLs, config.Upstream.MaxAnswer = nil, api, []string{url}, 1<<20
		s, err := newSidecar(tb.Context(), tb.Context(), config)
		if err != nil {
			tb.Fatal(err)
		}
		tb.Cleanup(s.cache.Close)
		return s
	}
	namespace := azuretest.Start(tb, azuretest.Options{})
	opaque := namespace.Register("orders/Order", azuretest.Avro, hitSchema.Text).ID
	caching := cachingOf(schema.Confluent, registry.URL)

	get := func(uri string) string { return "GET " + uri + " HTTP/1.1\r\nHost: localhost:8081\r\n\r\n" }
	body, _ := json.Marshal(hitSchema)
	post := fmt.Sprintf("POST /subjects/orders-value?normalize=false HTTP/1.1\r\nHost: localhost:8081\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	return []hit{
		{"id from a bundle", "bundle", bundled, get("/schemas/ids/1?subject=orders-value")},
		{"version from a bundle", "bundle", bundled, get("/subjects/orders-value/versions/1")},
		{"lookup from a bundle", "bundle", bundled, post},
		{"id from memory", "memory", caching, get("/schemas/ids/1?subject=orders-value")},
		{"lookup from memory", "memory", caching, post},
		{"Azure's id from memory", "memory", cachingOf(schema.Azure, namespace.URL), get("/$schemaGroups/$schemas/" + opaque + "?api-version=2023-07-01")},
	}
}

// prepare returns a function that sends the hit through fasthttp's own loop, so
// that the request's time is set and its buffers are reused as they are in a server.
func (h hit) prepare(tb testing.TB) (send func()) {
	near, far := net.Pipe()
	served := make(chan error)
	all := newConnections()
	all.open <- struct{}{}
	go func() { served <- h.sidecar.apiServer().ServeConn(&meteredConn{Conn: far, all: all}) }()
	tb.Cleanup(func() {
		near.Close()
		<-served
	})
	var response fasthttp.Response
	request, reader := []byte(h.request), bufio.NewReader(near)
	send = func() {
		if _, err := near.Write(request); err != nil {
			tb.Fatal(err)
		}
		if err := response.Read(reader); err != nil || response.StatusCode() != http.StatusOK {
			tb.Fatalf("answered %s (%v)", &response, err)
		}
	}
	for range 3 { // from upstream, from the cache, and repeated
		send()
	}
	text := cmp.Or(gjson.GetBytes(response.Body(), "schema").Str, string(response.Body()))
	if string(response.Header.Peek("Schemacar-Source")) != h.source || text != hitSchema.Text {
		tb.Fatalf("want the schema from %s, got %s", h.source, &response)
	}
	return send
}

func TestAHitAllocatesNothing(t *testing.T) {
	for _, h := range hits(t) {
		t.Run(h.name, func(t *testing.T) {
			var fasthttps float64 // it allocates once itself to finish a streamed body
			if strings.HasPrefix(h.request, http.MethodPost) {
				fasthttps = 1
			}
			// The least counts, since under the race detector a sync.Pool drops items at random.
			send, allocations := h.prepare(t), math.Inf(1)
			for range 200 {
				allocations = min(allocations, testing.AllocsPerRun(1, send))
			}
			if allocations > fasthttps {
				t.Errorf("%v allocations a request", allocations)
			}
		})
	}
}

// BenchmarkHit's times include the client and the pipe.
func BenchmarkHit(b *testing.B) {
	for _, h := range hits(b) {
		b.Run(h.name, func(b *testing.B) {
			send := h.prepare(b)
			b.ReportAllocs()
			for b.Loop() {
				send()
			}
		})
	}
}
