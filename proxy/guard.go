package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/internal/loopback"
	"github.com/schemacar/schemacar/proxy/internal/confluent"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// A guard keeps web pages out, and a panic inside its request. A page can make
// a browser on this machine send requests to loopback, and through a DNS name of
// its own that points here it could read the answers too.
type guard struct {
	checkHost  bool
	maxHeaders int
	next       fasthttp.RequestHandler
	api        *handler // counts and words the refusals
}

func (s *sidecar) guard(address string, next fasthttp.RequestHandler) *guard {
	return &guard{loopback.IsHost(address) && !s.config.AllowRemote, s.config.MaxHeaders, next, s.api}
}

func (g *guard) handle(ctx *fasthttp.RequestCtx) {
	defer g.recoverFrom(ctx)
	header := &ctx.Request.Header
	var why string
	if host := borrow(header.Host()); g.checkHost && host != "" && !loopback.IsHost(host) {
		why = "Its Host is not localhost or a loopback address; if that name is meant, start schemacar with --allow-remote."
	} else if isCrossSite(header) {
		why = "It comes from a web page of another site."
	} else {
		g.next(ctx)
		return
	}
	g.api.refuse(ctx, confluent.Refuse(query.FromMemory, query.Forbidden, http.StatusForbidden*100+1, "schemacar refuses this request. %s", why))
}

func isCrossSite(header *fasthttp.RequestHeader) bool {
	if origin := borrow(header.PeekCanonical([]byte("Origin"))); origin != "" {
		if _, host, _ := strings.Cut(origin, "://"); !loopback.IsHost(host) {
			return true
		}
	}
	return borrow(header.PeekCanonical([]byte("Sec-Fetch-Site"))) == "cross-site"
}

func (g *guard) recoverFrom(ctx *fasthttp.RequestCtx) {
	if cause := recover(); cause != nil {
		g.api.log.Error("panic while answering a request", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
		ctx.Response.Reset()
		g.api.refuse(ctx, confluent.Refuse(query.FromMemory, "", http.StatusInternalServerError*100+1, "schemacar failed on this request; its log says where."))
	}
}

// handleUnreadable answers a request that could not be read. It never quotes it.
func (g *guard) handleUnreadable(ctx *fasthttp.RequestCtx, err error) {
	a := confluent.Refuse(query.FromMemory, query.BadRequest, http.StatusBadRequest, "The request is not valid HTTP/1.1, or did not come in time.")
	if _, long := errors.AsType[*fasthttp.ErrSmallBuffer](err); long {
		a = confluent.Refuse(query.FromMemory, query.Limit, http.StatusRequestHeaderFieldsTooLarge, "The request's headers are past the limit of %d bytes; raise --max-headers.", g.maxHeaders)
	}
	g.api.refuse(ctx, a)
}
