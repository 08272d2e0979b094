package resolve_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/proxy/internal/confluent"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/proxy/internal/stored"
)

const (
	ttl, wait = 30 * time.Second, time.Second
	ours      = `{"subject":"s","version":1,"id":1,"schema":"\"int\""}`
	another   = `{"subject":"s","version":1,"id":1,"schema":"\"long\""}`
)

// A script is a registry that gives every question one answer. With status 0 it fails.
type script struct {
	status          int
	body            string
	delay           time.Duration
	down, throttles bool
	calls           atomic.Int32
}

func (s *script) Ask(ctx context.Context, q query.Query, _ resolve.Asking) query.Answer {
	s.calls.Add(1)
	select {
	case <-time.After(s.delay):
	case <-ctx.Done():
	}
	if s.status == 0 {
		return query.Answer{Source: query.FromUpstream, Throttled: s.throttles}
	}
	a := confluent.API{}.Decode(q, s.status, s.body, false)
	a.Source = query.FromUpstream
	return a
}

func (s *script) Up() bool                             { return !s.down }
func (*script) Probe(context.Context) (a query.Answer) { return a }

func (*script) Anything(context.Context, *query.Caller, string) query.Answer {
	return query.Answer{Outcome: query.Found}
}

func (*script) Explains(context.Context, *query.Caller, string, []int) query.Answer {
	return query.Answer{Outcome: query.Found}
}

type roomy struct{}

func (roomy) Make(context.Context) error { return nil }
func (roomy) Scarce() bool               { return false }

// start returns a function that resolves a question from a bundle of one version, and describes the outcome.
func start(t *testing.T, registry *script) func(query.Query) string {
	log := slog.New(slog.DiscardHandler)
	folder, _ := cache.Open(cache.Config{Memory: 1 << 20})
	set, _ := bundle.NewSet(&bundle.Bundle{Content: bundle.Content{Versions: []bundle.Version{{Subject: "s", Version: 1, ID: 1, Answer: "{}", ByID: "{}", Schema: `"\"int\""`}}}})
	holdings := resolve.NewHoldings(confluent.API{}, &stored.Answers{Cache: folder, Codec: confluent.API{}}, folder, "r", func() {}, log)
	holdings.Release(set, false)
	live := resolve.NewLive(t.Context(), holdings, registry, resolve.Settings{TTL: ttl, ConfirmWait: wait, Log: log, OnRebound: func() {}})
	t.Cleanup(folder.Close)
	t.Cleanup(live.Wait)
	return func(q query.Query) string {
		began := time.Now()
		q.Caller = &query.Caller{Room: roomy{}}
		a := resolve.Resolver{Source: live, ConfirmWait: wait}.Resolve(holdings.View(), q)
		if a.Outcome != query.Found {
			return fmt.Sprint("refused: ", a.Reason)
		}
		return fmt.Sprintf("%s %q after %v", a.Source, a.Doubt, time.Since(began))
	}
}

var byID, byNumber = query.OfID(query.ByID, ".", "1"), query.Version("s", 1, "", false)

func TestRulesOfConfirmation(t *testing.T) {
	const missing = `{"error_code":40402}`
	for _, c := range []struct {
		name         string
		registry     *script
		q            query.Query
		first, again string
	}{
		{"agrees", &script{status: http.StatusOK, body: ours, delay: wait / 2}, byID, `bundle "" after 500ms`, `bundle "" after 0s`},
		{"binds the ID to another schema", &script{status: http.StatusOK, body: another}, byNumber, "refused: drift", "refused: drift"},
		{"lacks the ID", &script{status: http.StatusNotFound, body: missing}, byID, `bundle "" after 0s`, `bundle "" after 0s`},
		{"has deleted the version", &script{status: http.StatusNotFound, body: missing}, byNumber, "refused: unknown_version", "refused: unknown_version"},
		{"is slow", &script{delay: time.Hour}, byID, `bundle "slow" after 1s`, `bundle "slow" after 0s`},
		{"is down", &script{down: true, delay: time.Hour}, byID, `bundle "down" after 0s`, `bundle "down" after 0s`},
		{"throttles", &script{throttles: true, delay: wait / 2}, byID, `bundle "throttled" after 500ms`, `bundle "throttled" after 0s`},
		{"refuses the caller", &script{status: http.StatusForbidden}, byID, `bundle "refused" after 0s`, `bundle "refused" after 0s`},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ask := start(t, c.registry)
				if first, again := ask(c.q), ask(c.q); first != c.first || again != c.again {
					t.Errorf("got %s and then %s, want %s and then %s", first, again, c.first, c.again)
				}
			})
		})
	}
}

func TestRegistryIsLeftAloneOnlyForSoLong(t *testing.T) {
	for name, c := range map[string]struct {
		registry    *script
		quiet, asks time.Duration
	}{
		"after it agrees":   {&script{status: http.StatusOK, body: ours}, ttl - time.Millisecond, ttl},
		"after it gave 429": {&script{throttles: true}, 8*time.Second - time.Millisecond, 16 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ask := start(t, c.registry)
				ask(byID)
				time.Sleep(c.quiet)
				ask(byID)
				early := c.registry.calls.Load()
				time.Sleep(c.asks - c.quiet)
				ask(byID)
				if late := c.registry.calls.Load(); early != 1 || late != 2 {
					t.Errorf("%d calls and then %d, want 1 and then 2", early, late)
				}
			})
		})
	}
}

func TestCallersWaitAgainOnceASlowRegistryAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ask := start(t, &script{status: http.StatusOK, body: ours, delay: 2 * wait})
		ask(byID)
		time.Sleep(2 * wait)
		if late, next := ask(byID), ask(byNumber); late != `bundle "" after 0s` || next != `bundle "slow" after 1s` {
			t.Errorf("got %s for what was confirmed late, and %s for the next question", late, next)
		}
	})
}
