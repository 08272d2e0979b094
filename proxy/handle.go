package proxy

import (
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/valyala/fasthttp"
	"golang.org/x/time/rate"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/proxy/internal/confluent"
	"github.com/schemacar/schemacar/proxy/internal/inuse"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
)

// borrow views one of fasthttp's buffers as a string, which must not outlive the request.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// A handler answers the API's requests.
type handler struct {
	holdings *resolve.Holdings
	resolver resolve.Resolver
	backend  backend
	record   *inuse.Record
	memos    *memos
	room     *room
	tidier   tidier
	counts   *metrics.Metrics

	log            *slog.Logger
	refusals       refusals
	refusalLog     *rate.Limiter
	foreignWarning sync.Once
}

func newHandler(config Config, behind backend, counts *metrics.Metrics, memos *memos) *handler {
	return &handler{
		resolver: resolve.Resolver{ConfirmWait: config.ConfirmWait}, backend: behind, record: inuse.NewRecord(), memos: memos,
		room: newRoom(config.MaxBody), tidier: make(tidier, 1), counts: counts, log: config.Log, refusalLog: rate.NewLimiter(1, 20),
	}
}

// handle answers one request. A hit is the repeat of one whose answer still holds.
func (h *handler) handle(ctx *fasthttp.RequestCtx) {
	header := &ctx.Request.Header
	asked := question{method: borrow(header.Method()), uri: borrow(header.RequestURI())}
	asked.tolerant = strings.EqualFold(borrow(header.PeekCanonical([]byte(registry.AcceptUnknown))), "true")
	foreign := borrow(header.PeekCanonical([]byte(upstream.ClusterHeader)))
	if foreign != "" && (h.backend.isOurs(foreign) || foreign == h.holdings.View().Set.Traits().Cluster) {
		foreign = ""
	}
	if asked.method != http.MethodGet && !fits(header) {
		h.handleLong(ctx, asked, foreign)
		return
	}
	if asked.method != http.MethodGet {
		buffer := shortBodies.Get().(*[short]byte)
		defer shortBodies.Put(buffer)
		asked.body = borrow(readShort(ctx, buffer))
	}
	if foreign != "" || !h.memos.repeat(ctx, asked) {
		asked.body = strings.Clone(asked.body)
		h.answer(ctx, asked, foreign, h.room.lease())
	}
}

// handleLong makes room for a request's body before it reads that.
func (h *handler) handleLong(ctx *fasthttp.RequestCtx, asked question, foreign string) {
	lease := h.room.lease()
	var refusal query.Answer
	if asked.body, refusal = lease.readBody(ctx); refusal.Outcome == query.Refused {
		ctx.SetConnectionClose()
		h.refuse(ctx, refusal)
	} else if foreign != "" || !h.memos.repeat(ctx, asked) {
		h.answer(ctx, asked, foreign, lease)
		return
	}
	lease.release()
}

// answer takes a request down to the resolver and back. It releases the lease.
func (h *handler) answer(ctx *fasthttp.RequestCtx, asked question, foreign string, lease *lease) {
	h.tidier.note()
	if refusal, ok := lease.admit(ctx, asked.body); !ok {
		lease.release()
		h.refuse(ctx, refusal)
		return
	}
	header := forwardedHeader(&ctx.Request.Header)
	caller := &query.Caller{Header: header, Identity: h.backend.identity(header), Foreign: strings.Clone(foreign), Tolerant: asked.tolerant, Room: lease}
	sent := func() {
		go func() {
			caller.Finish()
			lease.release()
		}()
	}
	defer func() { sent() }()

	// The memo comes before the view: if either changes meanwhile, the answer goes into a memo that nobody reads.
	memo, view := h.memos.current(), h.holdings.View()
	asked.method, asked.uri = strings.Clone(asked.method), strings.Clone(asked.uri)
	q, a, ok := confluent.Parse(asked.method, asked.uri, asked.body)
	if q.Caller = caller; ok {
		a = h.resolver.Resolve(view, q)
	}
	tallies, claim := h.record.Note(view, inuse.Request{Method: asked.method, URI: asked.uri, Variant: strconv.FormatBool(asked.tolerant)}, q, a, ctx.Time())
	h.backend.served(a, claim)
	response := confluent.Respond(q, a)
	if foreign == "" && a.Lifetime > 0 {
		memo.put(asked, h.memoized(q, a, response, tallies, claim), h.memos.budget())
	}
	h.count(ctx, q, a, response.Status)
	if writeResponse(ctx, a.Source, response, sent) {
		sent = func() {}
	}
}

// refuse answers a request that never became a question.
func (h *handler) refuse(ctx *fasthttp.RequestCtx, a query.Answer) {
	q := query.Query{Kind: query.Other, Caller: &query.Caller{}}
	response := confluent.Respond(q, a)
	h.count(ctx, q, a, response.Status)
	writeResponse(ctx, a.Source, response, func() {})
}

func forwardedHeader(from *fasthttp.RequestHeader) http.Header {
	header := http.Header{}
	for name, value := range from.All() {
		if confluent.Relayed(borrow(name)) {
			header.Add(string(name), string(value))
		}
	}
	for name := range strings.SplitSeq(string(from.Peek("Connection")), ",") {
		header.Del(strings.TrimSpace(name))
	}
	return header
}
