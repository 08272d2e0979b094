package confluent

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/proxy/internal/stored"
)

type anyRoom struct{}

func (anyRoom) Make(context.Context) error { return nil }
func (anyRoom) Scarce() bool               { return true }

// The bundle is made in memory, where its versions share one text. Pulling as much would take seconds.
func TestAListThatIsTooLongIsGivenInParts(t *testing.T) {
	b, text := &bundle.Bundle{Header: bundle.Header{Observed: time.Now()}}, `"`+strings.Repeat("x", maxCovered/16)+`"`
	b.Traits.Coverage.Prefixes = []string{""}
	for number := 1; number <= 17; number++ {
		answer := fmt.Sprintf(`{"version":%d}`, number)
		b.Versions = append(b.Versions, bundle.Version{Subject: "s", Version: number, ID: number, Answer: answer, Schema: text, Observed: b.Observed})
	}
	set, err := bundle.NewSet(b)
	if err != nil {
		t.Fatal(err)
	}
	holdings := resolve.NewHoldings(API{}, stored.None{}, new(cache.Cache), "", func() {}, slog.New(slog.DiscardHandler))
	holdings.Release(set, false)
	resolver := resolve.Resolver{Source: resolve.InOutage(holdings, resolve.Settings{TTL: time.Hour, MaxStale: time.Hour})}
	get := func(uri string) query.Answer {
		q, _, _ := Parse(http.MethodGet, uri, "")
		q.Caller = &query.Caller{Room: anyRoom{}}
		return resolver.Resolve(holdings.View(), q)
	}
	if a := get("/schemas"); a.Reason != query.Limit || !strings.Contains(a.Message, "offset and limit") || a.Lifetime != 0 || a.Doubt != "" {
		t.Errorf("the whole list: reason %q, lifetime %v, doubt %q: %s", a.Reason, a.Lifetime, a.Doubt, a.Message)
	}
	if got := gjson.Get(bodyOf(get("/schemas?offset=15")).json, "#.version").Raw; got != "[16,17]" {
		t.Errorf("the last part has the versions %s", got)
	}
}
