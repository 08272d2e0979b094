package proxy

import (
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"unsafe"

	"github.com/valyala/fasthttp"
	"golang.org/x/time/rate"

	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/proxy/internal/httpapi"
	"github.com/schemacar/schemacar/proxy/internal/inuse"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
)

// borrow views one of fasthttp's buffers as a string, which must not outlive the request.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// A handler answers the API's requests.
type handler struct {
	protocol    protocol
	variant     []byte // the name of the header that is a request's Variant
	contentType string // of an answer that sets none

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
	apiWarning     sync.Once
}

func newHandler(config Config, behind backend, counts *metrics.Metrics, memos *memos) *handler {
	variant, contentType := config.protocol().Headers()
	return &handler{
		protocol: config.protocol(), variant: []byte(variant), contentType: contentType,
		resolver: resolve.Resolver{ConfirmWait: config.ConfirmWait}, backend: behind, record: inuse.NewRecord(), memos: memos,
		room: newRoom(config.MaxBody), tidier: make(tidier, 1), counts: counts, log: config.Log, refusalLog: rate.NewLimiter(1, 20),
	}
}

// handle answers one request. A hit is the repeat of one whose answer still holds.
func (h *handler) handle(ctx *fasthttp.RequestCtx) {
	header := &ctx.Request.Header
	asked := httpapi.Request{Method: borrow(header.Method()), URI: borrow(header.RequestURI()), Variant: borrow(header.PeekCanonical(h.variant))}
	foreign := borrow(header.PeekCanonical([]byte(upstream.ClusterHeader)))
	if foreign != "" && (h.backend.isOurs(foreign) || foreign == h.holdings.View().Set.Traits().Cluster) {
		foreign = ""
	}
	if asked.Method != http.MethodGet && !fits(header) {
		h.handleLong(ctx, asked, foreign)
		return
	}
	if asked.Method != http.MethodGet {
		buffer := shortBodies.Get().(*[short]byte)
		defer shortBodies.Put(buffer)
		asked.Body = borrow(readShort(ctx, buffer))
	}
	if foreign != "" || !h.repeat(ctx, asked) {
		asked.Body = strings.Clone(asked.Body)
		h.answer(ctx, asked, foreign, h.room.lease())
	}
}

// handleLong makes room for a request's body before it reads that.
func (h *handler) handleLong(ctx *fasthttp.RequestCtx, asked httpapi.Request, foreign string) {
	lease := h.room.lease()
	var refusal query.Answer
	if asked.Body, refusal = lease.readBody(ctx); refusal.Outcome == query.Refused {
		ctx.SetConnectionClose()
		h.refuse(ctx, refusal)
	} else if foreign != "" || !h.repeat(ctx, asked) {
		h.answer(ctx, asked, foreign, lease)
		return
	}
	lease.release()
}

// answer takes a request down to the resolver and back. It releases the lease.
func (h *handler) answer(ctx *fasthttp.RequestCtx, asked httpapi.Request, foreign string, lease *lease) {
	h.tidier.note()
	if refusal, ok := lease.admit(ctx, asked.Body); !ok {
		lease.release()
		h.refuse(ctx, refusal)
		return
	}
	header := forwardedHeader(&ctx.Request.Header)
	caller := &query.Caller{Header: header, Identity: h.backend.identity(header), Foreign: strings.Clone(foreign), Room: lease}
	sent := func() {
		go func() {
			caller.Finish()
			lease.release()
		}()
	}
	defer func() { sent() }()

	// The memo comes before the view: if either changes meanwhile, the answer goes into a memo that nobody reads.
	memo, view := h.memos.current(), h.holdings.View()
	asked.Method, asked.URI, asked.Variant = strings.Clone(asked.Method), strings.Clone(asked.URI), strings.Clone(asked.Variant)
	h.warnOfOtherAPI(asked.URI)
	q, a, ok := h.protocol.Parse(asked, caller)
	if ok {
		view, a = h.resolver.ResolveNow(h.holdings, q)
	}
	tallies, claim := h.record.Note(view, inuse.Request{Method: asked.Method, URI: asked.URI, Variant: asked.Variant}, q, a, ctx.Time())
	h.backend.served(a, claim)
	response := h.protocol.Respond(q, a)
	if foreign == "" && a.Lifetime > 0 {
		memo.put(asked, h.memoized(q, a, response, tallies, claim), h.memos.budget())
	}
	h.count(ctx, q, a, response.Status)
	if h.writeResponse(ctx, a.Source, response, sent) {
		sent = func() {}
	}
}

// refuse answers a request that never became a question.
func (h *handler) refuse(ctx *fasthttp.RequestCtx, a query.Answer) {
	q := query.Query{Kind: query.Other, Caller: &query.Caller{}}
	response := h.protocol.Respond(q, a)
	h.count(ctx, q, a, response.Status)
	h.writeResponse(ctx, a.Source, response, func() {})
}

func forwardedHeader(from *fasthttp.RequestHeader) http.Header {
	header := http.Header{}
	for name, value := range from.All() {
		if httpapi.Relayed(borrow(name)) {
			header.Add(string(name), string(value))
		}
	}
	for name := range strings.SplitSeq(string(from.Peek("Connection")), ",") {
		header.Del(strings.TrimSpace(name))
	}
	return header
}
