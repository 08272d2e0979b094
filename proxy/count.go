package proxy

import (
	"log/slog"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/proxy/internal/query"
)

// count also logs, but no header, query or body of a request. Refusals are limited
// to about one a second, since a client may repeat one for every message.
func (h *handler) count(ctx *fasthttp.RequestCtx, q query.Query, a query.Answer, status int) {
	var took time.Duration
	if !ctx.Time().IsZero() { // a request that could not be read has no time
		took = time.Since(ctx.Time())
	}
	h.counts.Series(string(q.Kind), string(a.Source), status).Observe(took)
	if a.Doubt != "" {
		h.counts.Unconfirmed(string(a.Doubt)).Inc()
	}
	if q.Caller.Foreign != "" {
		h.foreignWarning.Do(func() {
			h.log.Warn("a request names another logical registry, so no bundle or cache serves it; set --target-sr-cluster if it is this one", "cluster", q.Caller.Foreign)
		})
	}
	level := slog.LevelDebug
	if a.Reason != "" {
		h.counts.Rejection(string(a.Reason))
		if h.refusalLog.Allow() {
			level = slog.LevelWarn
		}
	}
	h.log.Log(ctx, level, "answered", "route", q.Kind, "subject", q.Subject, "version", q.Version, "id", q.ID,
		"status", status, "source", a.Source, "unconfirmed", a.Doubt, "reason", a.Reason, "why", a.Message)
}
