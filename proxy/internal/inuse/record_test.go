package inuse

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/internal/status"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/proxy/internal/confluent"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/proxy/internal/stored"
)

var observed = time.Now().Add(-time.Hour).Truncate(time.Second)

// holdingsOf has no cache, and a bundle in which versions 1 of "a" and "b" share ID 1.
func holdingsOf(t testing.TB) *resolve.Holdings {
	folder, _ := cache.Open(cache.Config{})
	t.Cleanup(folder.Close)
	var content bundle.Content
	for _, subject := range []string{"a", "b"} {
		content.Subjects = append(content.Subjects, bundle.Subject{Name: subject, Latest: 1, Observed: observed})
		content.Versions = append(content.Versions, bundle.Version{Subject: subject, Version: 1, ID: 1, Answer: "{}", ByID: "{}", Schema: `"\"int\""`})
	}
	set, err := bundle.NewSet(&bundle.Bundle{Header: bundle.Header{Observed: observed}, Content: content})
	if err != nil {
		t.Fatal(err)
	}
	holdings := resolve.NewHoldings(confluent.API{}, stored.None{}, folder, "r", func() {}, slog.Default())
	holdings.Release(set, false)
	return holdings
}

func parse(request Request, body string, caller *query.Caller) query.Query {
	q, _, _ := confluent.Parse(request.Method, request.URI, body)
	q.Caller = caller
	return q
}

func get(r *Record, h *resolve.Holdings, uri string, a query.Answer) *Claim {
	request := Request{Method: "GET", URI: uri}
	_, claim := r.Note(h.View(), request, parse(request, "", &query.Caller{}), a, time.Now())
	return claim
}

func rehearsalOf(r *Record, h *resolve.Holdings) *Rehearsal {
	return &Rehearsal{Record: r, Parse: parse, Start: func(set *bundle.Set, incomplete bool) (*resolve.View, func(time.Duration) resolve.Resolver) {
		fresh := h.OfNewPod(set, incomplete, stored.None{})
		return fresh.View(), func(maxStale time.Duration) resolve.Resolver {
			return resolve.Resolver{Source: resolve.InOutage(fresh, resolve.Settings{MaxStale: maxStale})}
		}
	}}
}

func report(r *Rehearsal, h *resolve.Holdings, within time.Duration) (now status.Status, state metrics.State) {
	result := r.Run(h.View(), bundle.Afresh{Bundles: h.View().Set.Bundles()}, within)
	result.Report(&now)
	result.Export(&state)
	return now, state
}

func found(source query.Source, id query.ID, subject string, version int) query.Answer {
	return query.Answer{Outcome: query.Found, Source: source, Place: query.Place{Context: ".", ID: id, Subject: subject, Version: version}}
}

// summary gives the series, the uncounted reads, and what a new pod would lack.
func summary(r *Record, h *resolve.Holdings) string {
	now, state := report(rehearsalOf(r, h), h, time.Hour)
	words := state.Uncounted
	for _, use := range state.InUse {
		words = append(words, fmt.Sprintf("%s:%d=%s×%d", use.Subject, use.Version, use.ID, use.Lookups))
	}
	lacks := now.Unbundled
	return fmt.Sprint(strings.Join(words, " "), " lacks ", lacks.Subjects, lacks.IDs, lacks.Topics)
}

func TestNote(t *testing.T) {
	h := holdingsOf(t)
	for _, c := range []struct {
		uri    string
		answer query.Answer
		want   string
		claims bool
	}{
		{"/schemas/ids/1", found(query.FromBundle, "1", "a", 1), "a:1=1×1 b:1=1×1 lacks [] [] []", false},
		{"/schemas/ids/1?subject=b", found(query.FromBundle, "1", "b", 1), "b:1=1×1 lacks [] [] []", false},
		{"/schemas/ids/2", found(query.FromUpstream, "2", "", 0), ":0=2×1 lacks [] [{. 2}] []", true},
		{"/subjects/a/versions/latest", found(query.FromUpstream, "2", "a", 2), "a:2=2×1 lacks [a] [] []", false},
		{"/subjects/c/versions/1", query.Answer{Outcome: query.Missing}, " lacks [] [] []", false},
		{"/subjects/c/versions/1", query.Answer{Outcome: query.Failed}, " lacks [c] [] []", false},
		{"/associations/resources/-/t", query.Answer{Outcome: query.Missing}, " lacks [] [] [t]", false},
		{"/schemas", query.Answer{Outcome: query.Found}, "schema_list lacks [] [] []", false},
	} {
		r := NewRecord()
		claim := get(r, h, c.uri, c.answer)
		if got := summary(r, h); got != c.want || (claim != nil) != c.claims {
			t.Errorf("%s: %q with claim %v, want %q", c.uri, got, claim, c.want)
		}
	}
}

func TestSettledClaimMovesItsLookups(t *testing.T) {
	h, r := holdingsOf(t), NewRecord()
	get(r, h, "/schemas/ids/2", found(query.FromUpstream, "2", "", 0))
	claim := get(r, h, "/schemas/ids/2", found(query.FromMemory, "2", "", 0))
	if settled, answered := r.Settle(*claim, func(query.Query) query.Answer { return query.Answer{} }); settled || answered {
		t.Error("an outage has settled the claim")
	}
	r.Settle(*claim, func(q query.Query) query.Answer {
		if !q.Deleted {
			return query.Answer{Outcome: query.Found}
		}
		return query.Answer{Outcome: query.Found, Places: []query.Place{{ID: "2", Subject: "gone", Version: 4}}}
	})
	if got, want := summary(r, h), "gone:4=2×2 lacks [gone] [{. 2}] []"; got != want || len(r.Claims()) != 0 {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUsesPastTheLimitShareOneSeries(t *testing.T) {
	h, r := holdingsOf(t), NewRecord()
	for number := 1; number <= maxSeries+5; number++ {
		get(r, h, fmt.Sprint("/subjects/s/versions/", number), found(query.FromUpstream, query.Numbered(number), "s", number))
	}
	now, state := report(rehearsalOf(r, h), h, -time.Second)
	if first := state.InUse[0]; len(state.InUse) != maxSeries+1 || first.Subject != "__overflow__" || first.Lookups != 5 || !now.Used.Truncated {
		t.Errorf("%d series, of which the first is %+v", len(state.InUse), first)
	}
}

func gapsOf(r *Rehearsal, h *resolve.Holdings, within time.Duration) string {
	now, _ := report(r, h, within)
	words := []string{string(now.Readiness.Verdict)}
	for _, gap := range now.Readiness.Gaps {
		words = append(words, gap.Cause)
	}
	return strings.Join(words, " ")
}

func TestVerdictFollowsTheRecordAndTheBundlesAge(t *testing.T) {
	h, r := holdingsOf(t), NewRecord()
	rehearsal := rehearsalOf(r, h)
	rehearsal.MaxStale = 2 * time.Hour
	expect := func(within time.Duration, want string) {
		t.Helper()
		if got := gapsOf(rehearsal, h, within); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	expect(time.Hour, "unknown nothing_asked")
	get(r, h, "/subjects/a/versions/latest", found(query.FromUpstream, "1", "a", 1))
	expect(-time.Second, "unknown pending")
	expect(time.Hour, "ready")
	expect(-time.Second, "ready") // it is not tried again
	if now, _ := report(rehearsal, h, time.Hour); !now.Readiness.Until.Equal(observed.Add(2 * time.Hour)) {
		t.Errorf("ready until %v, with a bundle of %v", now.Readiness.Until, observed)
	}
	rehearsal.MaxStale = time.Minute // to the bundle, it is as if time had passed
	expect(time.Hour, "not_ready too_old")
	rehearsal.MaxStale = 2 * time.Hour

	get(r, h, "/schemas/ids/9", query.Answer{Outcome: query.Failed})
	expect(time.Hour, "not_ready missing")
	get(r, h, "/schemas/ids/9", query.Answer{Outcome: query.Missing, Source: query.FromUpstream, Reason: query.UnknownSchema})
	expect(time.Hour, "ready")
	if now, _ := report(rehearsal, h, time.Hour); !strings.Contains(fmt.Sprint(now.Readiness.Notes), "503 in place of 404") {
		t.Errorf("the notes are silent on the 404: %q", now.Readiness.Notes)
	}
	get(r, h, "/schemas/ids/1?subject="+strings.Repeat("a", maxURI), found(query.FromUpstream, "1", "a", 1))
	expect(time.Hour, "unknown overflow")
}

// BenchmarkScrape compares a scrape of a full record with the first one after a release.
func BenchmarkScrape(b *testing.B) {
	h, r := holdingsOf(b), NewRecord()
	for number := range maxAnswered {
		get(r, h, fmt.Sprint("/subjects/a/versions/1?name=", number), found(query.FromBundle, "1", "a", 1))
	}
	rehearsal := rehearsalOf(r, h)
	for name, forget := range map[string]bool{"again": false, "after a release": true} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if forget {
					rehearsal.release = ""
				}
				rehearsal.Run(h.View(), bundle.Afresh{Bundles: h.View().Set.Bundles()}, time.Hour).Export(new(metrics.State))
			}
		})
	}
}
