package proxy

import (
	"net/http"
	"strings"
	"time"
	"unsafe"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/metrics"
)

// borrow views one of fasthttp's buffers as a string, which must not outlive the request.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// handle answers one request of the API. A hit is the repeat of one that was answered locally.
func (s *sidecar) handle(ctx *fasthttp.RequestCtx) {
	v, header := s.view.Load(), &ctx.Request.Header
	q := question{method: borrow(header.Method()), uri: borrow(header.RequestURI())}
	if q.method != http.MethodGet {
		q.body = borrow(ctx.Request.Body())
	}
	ours := s.isOurs(borrow(header.PeekCanonical([]byte(upstream.ClusterHeader))))
	if ours && s.repeat(ctx, v.memo, q) {
		return
	}

	s.busy.raise()
	q = question{strings.Clone(q.method), strings.Clone(q.uri), strings.Clone(q.body)}
	r, err := parse(q.method, q.uri)
	if err != nil {
		a := refuse(fromMemory, reasonBadRequest, http.StatusBadRequest, "The request's URL cannot be read: %v.", err)
		s.send(ctx, routeOther, &a)
		return
	}
	r.body, r.header = q.body, forwardedHeader(header)
	a := s.resolve(v, &r)
	if tallies := s.send(ctx, r.route, &a); ours && a.lifetime > 0 {
		s.memoize(v, q, r.route, &a, tallies)
	}
	s.logAnswer(&r, &a)
}

// send counts an answer and writes it. It returns the tallies of the versions that it was credited to.
func (s *sidecar) send(ctx *fasthttp.RequestCtx, route route, a *reply) (tallies []*metrics.Tally) {
	if a.reason != "" {
		s.metrics.Rejection(a.reason)
	} else if via := route.via(); via != "" && a.ok() {
		tallies = s.credit(a, via, ctx.Time())
	}
	a.write(&ctx.Response)
	s.metrics.Series(string(route), a.source, a.status).Observe(time.Since(ctx.Time()))
	return tallies
}

func forwardedHeader(from *fasthttp.RequestHeader) http.Header {
	header := http.Header{}
	for name, value := range from.All() {
		if relayed(borrow(name)) {
			header.Add(string(name), string(value))
		}
	}
	for name := range strings.SplitSeq(string(from.Peek("Connection")), ",") {
		header.Del(strings.TrimSpace(name))
	}
	return header
}

// logAnswer logs no header, query or body of a request. Refusals are limited to
// about one a second, since a client may repeat one for every message.
func (s *sidecar) logAnswer(r *request, a *reply) {
	log, attributes := s.log.Debug, []any{"route", r.route, "subject", r.subject, "version", r.version, "id", r.id, "status", a.status, "source", a.source}
	if a.reason != "" && s.refusalLog.Allow() {
		log, attributes = s.log.Warn, append(attributes, "reason", a.reason)
		if a.header == nil {
			attributes = append(attributes, "why", gjson.Get(a.body, "message").Str)
		}
	}
	log("answered", attributes...)
}
