package proxy

import (
	"log/slog"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/internal/status"
	"github.com/schemacar/schemacar/internal/text/terminal"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// count also logs, but no header, query or body of a request. Refusals are limited
// to about one a second, since a client may repeat one for every message.
func (h *handler) count(ctx *fasthttp.RequestCtx, q query.Query, a query.Answer, code int) {
	var took time.Duration
	if !ctx.Time().IsZero() { // a request that could not be read has no time
		took = time.Since(ctx.Time())
	}
	h.counts.Series(string(q.Kind), string(a.Source), code).Observe(took)
	if a.Doubt != "" {
		h.counts.Unconfirmed(string(a.Doubt)).Inc()
	}
	if a.Reason != "" {
		h.counts.Rejection(string(a.Reason))
	}
	if q.Caller.Foreign != "" {
		h.foreignWarning.Do(func() {
			h.log.Warn("a request names another logical registry, so no bundle or cache serves it; set --target-sr-cluster if it is this one", "cluster", bounded(q.Caller.Foreign, longestName))
		})
	}
	refused := a.Reason != "" || a.Next != ""
	if !refused && !h.log.Enabled(ctx, slog.LevelDebug) {
		return
	}
	level, request, more := slog.LevelDebug, requestOf(ctx), []any{}
	if refused {
		refusal := status.Refusal{
			Request: request, Route: string(q.Kind), Reason: string(a.Reason), Status: code,
			Cause: bounded(a.Cause, longestSentences), Next: bounded(a.Next, longestSentences),
		}
		count, toLog := h.refusals.add(refusal, time.Now(), h.refusalLog.Allow)
		if more = []any{"why", refusal.Cause, "next", refusal.Next, "count", count}; toLog {
			level = slog.LevelWarn
		}
	}
	if h.log.Enabled(ctx, level) {
		h.log.Log(ctx, level, "answered", append([]any{
			"request", request, "route", q.Kind, "subject", bounded(q.Subject, longestName), "version", q.Version, "id", bounded(string(q.ID), longestName),
			"status", code, "source", a.Source, "unconfirmed", a.Doubt, "reason", a.Reason,
		}, more...)...)
	}
}

// requestOf returns a request's method and path. It leaves out all that may hold a secret:
// the query, the parameters after a semicolon, and a target that is a whole URL.
func requestOf(ctx *fasthttp.RequestCtx) string {
	method, path := borrow(ctx.Request.Header.Method()), borrow(ctx.Request.Header.RequestURI())
	if end := strings.IndexAny(path, "?#;"); end >= 0 {
		path = path[:end]
	}
	switch {
	case ctx.Time().IsZero() || !strings.HasPrefix(path, "/"):
		return ""
	case method == tooLong:
		return bounded(path, longestName)
	}
	return bounded(method+" "+path, longestName)
}

const longestName, longestSentences = 300, 800

// bounded returns a copy of users' text that is safe in a log or on a terminal, and at most about so many bytes.
func bounded(text string, longest int) string {
	safe := terminal.Line(text[:min(len(text), longest+1)])
	if len(safe) > longest {
		return strings.ToValidUTF8(safe[:longest], "") + "…"
	}
	return safe
}
