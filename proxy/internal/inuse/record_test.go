package inuse

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/proxy/internal/confluent"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/proxy/internal/stored"
)

// viewOf has no cache, and a bundle in which versions 1 of "a" and "b" share ID 1.
func viewOf(t *testing.T) *resolve.View {
	folder, _ := cache.Open(cache.Config{})
	t.Cleanup(folder.Close)
	var content bundle.Content
	for _, subject := range []string{"a", "b"} {
		content.Versions = append(content.Versions, bundle.Version{Subject: subject, Version: 1, ID: 1, Answer: "{}", ByID: "{}", Schema: `"\"int\""`})
	}
	set, err := bundle.NewSet(&bundle.Bundle{Content: content})
	if err != nil {
		t.Fatal(err)
	}
	holdings := resolve.NewHoldings(confluent.API{}, stored.None{}, folder, "r", func() {}, slog.Default())
	holdings.Release(set, false)
	return holdings.View()
}

func ask(uri string) query.Query {
	q, _, _ := confluent.Parse("GET", uri, "")
	q.Caller = &query.Caller{}
	return q
}

func found(source query.Source, id query.ID, subject string, version int) query.Answer {
	return query.Answer{Outcome: query.Found, Source: source, Place: query.Place{Context: ".", ID: id, Subject: subject, Version: version}}
}

// summary gives the series, the uncounted reads, and what a new pod would lack.
func summary(r *Record, v *resolve.View) string {
	var state metrics.State
	r.Export(v, &state)
	words := state.Uncounted
	for _, use := range state.InUse {
		words = append(words, fmt.Sprintf("%s:%d=%s×%d", use.Subject, use.Version, use.ID, use.Lookups))
	}
	_, lacks := r.Demand(v)
	return fmt.Sprint(strings.Join(words, " "), " lacks ", lacks.Subjects, lacks.IDs, lacks.Topics)
}

func TestNote(t *testing.T) {
	v := viewOf(t)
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
		_, claim := r.Note(v, ask(c.uri), c.answer, time.Now())
		if got := summary(r, v); got != c.want || (claim != nil) != c.claims {
			t.Errorf("%s: %q with claim %v, want %q", c.uri, got, claim, c.want)
		}
	}
}

func TestSettledClaimMovesItsLookups(t *testing.T) {
	v, r := viewOf(t), NewRecord()
	r.Note(v, ask("/schemas/ids/2"), found(query.FromUpstream, "2", "", 0), time.Now())
	_, claim := r.Note(v, ask("/schemas/ids/2"), found(query.FromMemory, "2", "", 0), time.Now())
	if settled, answered := r.Settle(*claim, func(query.Query) query.Answer { return query.Answer{} }); settled || answered {
		t.Error("an outage has settled the claim")
	}
	r.Settle(*claim, func(q query.Query) query.Answer {
		if !q.Deleted {
			return query.Answer{Outcome: query.Found}
		}
		return query.Answer{Outcome: query.Found, Places: []query.Place{{ID: "2", Subject: "gone", Version: 4}}}
	})
	if got, want := summary(r, v), "gone:4=2×2 lacks [gone] [{. 2}] []"; got != want || len(r.Claims()) != 0 {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUsesPastTheLimitShareOneSeries(t *testing.T) {
	v, r := viewOf(t), NewRecord()
	for number := 1; number <= maxSeries+5; number++ {
		r.Note(v, query.Version("s", number, "", false).For(ask("/")), found(query.FromUpstream, query.Numbered(number), "s", number), time.Now())
	}
	var state metrics.State
	r.Export(v, &state)
	used, _ := r.Demand(v)
	if first := state.InUse[0]; len(state.InUse) != maxSeries+1 || first.Subject != "__overflow__" || first.Lookups != 5 || !used.Truncated {
		t.Errorf("%d series, of which the first is %+v", len(state.InUse), first)
	}
}
