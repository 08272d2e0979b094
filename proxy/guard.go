package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/internal/loopback"
)

// guarded keeps web pages out, and a panic inside its request. A page can make
// a browser on this machine send requests to loopback, and through a DNS name of
// its own that points here it could read the answers too.
func (s *sidecar) guarded(address string, handler fasthttp.RequestHandler) fasthttp.RequestHandler {
	checkHost := loopback.IsHost(address) && !s.config.AllowRemote
	return func(ctx *fasthttp.RequestCtx) {
		defer s.recoverFrom(ctx)
		header := &ctx.Request.Header
		var why string
		if host := borrow(header.Host()); checkHost && host != "" && !loopback.IsHost(host) {
			why = "Its Host is not localhost or a loopback address; if that name is meant, start schemacar with --allow-remote."
		} else if isCrossSite(header) {
			why = "It comes from a web page of another site."
		} else {
			handler(ctx)
			return
		}
		a := refuse(fromMemory, reasonForbidden, http.StatusForbidden*100+1, "schemacar refuses this request. %s", why)
		s.send(ctx, routeOther, &a)
	}
}

func isCrossSite(header *fasthttp.RequestHeader) bool {
	if origin := borrow(header.PeekCanonical([]byte("Origin"))); origin != "" {
		if _, host, _ := strings.Cut(origin, "://"); !loopback.IsHost(host) {
			return true
		}
	}
	return borrow(header.PeekCanonical([]byte("Sec-Fetch-Site"))) == "cross-site"
}

func (s *sidecar) recoverFrom(ctx *fasthttp.RequestCtx) {
	if cause := recover(); cause != nil {
		s.log.Error("panic while answering a request", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
		ctx.Response.Reset()
		a := refuse(fromMemory, "", http.StatusInternalServerError*100+1, "schemacar failed on this request; its log says where.")
		s.send(ctx, routeOther, &a)
	}
}

// handleUnreadable answers a request that could not be read. It never quotes it.
func (s *sidecar) handleUnreadable(ctx *fasthttp.RequestCtx, err error) {
	a := refuse(fromMemory, reasonBadRequest, http.StatusBadRequest, "The request is not valid HTTP/1.1.")
	if _, long := errors.AsType[*fasthttp.ErrSmallBuffer](err); long {
		a = refuse(fromMemory, reasonLimit, http.StatusRequestHeaderFieldsTooLarge, "The request's headers are past the limit of %d bytes; raise --max-headers.", s.config.MaxHeaders)
	} else if errors.Is(err, fasthttp.ErrBodyTooLarge) {
		a = refuse(fromMemory, reasonLimit, http.StatusRequestEntityTooLarge, "The request's body is past the limit of %d bytes; raise --max-body.", s.config.MaxBody)
	}
	s.metrics.Rejection(a.reason)
	s.metrics.Series(string(routeOther), a.source, a.status).Observe(0)
	a.write(&ctx.Response)
}
