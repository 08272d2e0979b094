package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/internal/loopback"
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
	var why, next string
	if host := borrow(header.Host()); g.checkHost && host != "" && !loopback.IsHost(host) {
		why, next = "Its Host is not localhost or a loopback address.", "If that name is meant, start schemacar with --allow-remote."
	} else if isCrossSite(header) {
		why, next = "It comes from a web page of another site.", "Send it from a program, or from a page on localhost."
	} else {
		g.next(ctx)
		return
	}
	g.api.refuse(ctx, query.Rejection(http.StatusForbidden, query.Forbidden, "schemacar refuses this request. %s", why).Then("%s", next))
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
		g.api.refuse(ctx, query.Rejection(http.StatusInternalServerError, "", "schemacar failed on this request.").Then("Its log says where."))
	}
}

// handleUnreadable answers a request that could not be read. It never quotes it.
func (g *guard) handleUnreadable(ctx *fasthttp.RequestCtx, err error) {
	a := query.Rejection(http.StatusBadRequest, query.BadRequest, "The request is not valid HTTP/1.1, or did not come in time.").Then("Send it again.")
	if _, long := errors.AsType[*fasthttp.ErrSmallBuffer](err); long {
		a = query.Rejection(http.StatusRequestHeaderFieldsTooLarge, query.Limit, "The request's headers are past the limit of %d bytes.", g.maxHeaders).
			Then("Send fewer, or raise --max-headers.")
	} else if conn, ok := ctx.Conn().(*meteredConn); ok && conn.first == handshakeRecord {
		a = query.Rejection(http.StatusBadRequest, query.BadRequest, "The caller speaks TLS, and this port is plain HTTP.").
			Then("Start schemacar with --listen-self-signed or --listen-cert.")
	}
	g.api.refuse(ctx, a)
}
