package resolve_test

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/proxy/internal/confluent"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/proxy/internal/resolve"
	"github.com/schemacar/schemacar/proxy/internal/stored"
	"github.com/schemacar/schemacar/schema"
)

// evolved is a version of a record that has gained a field, and lost its oldest, in each.
func evolved(version, fields int, doc string) schema.Definition {
	var all []string
	for i := version; i < version+fields; i++ {
		all = append(all, fmt.Sprintf(`{"name":"field%d","type":["null","string"],"default":null,"doc":"what field %d holds"}`, i, i))
	}
	return schema.Definition{Text: fmt.Sprintf(`{"type":"record","name":"R","doc":%q,"fields":[%s]}`, doc, strings.Join(all, ","))}
}

// longSubject returns a function that starts a release of one subject in an outage, and returns its lookups.
func longSubject(versions, fields int) func(searches bool) func(schema.Definition) string {
	var content bundle.Content
	for number := 1; number <= versions; number++ { // the outline stands for one that no lookup has
		content.Versions = append(content.Versions, bundle.Version{Subject: "s", Version: number, ID: number, Answer: "{}", ByID: "{}", Schema: strconv.Quote(evolved(number, fields, "held").Text), Outline: 1})
	}
	set, _ := bundle.NewSet(&bundle.Bundle{Content: content})
	return func(searches bool) func(schema.Definition) string {
		log := slog.New(slog.DiscardHandler)
		holdings := resolve.NewHoldings(confluent.API{}, stored.None{}, new(cache.Cache), "r", func() {}, log)
		holdings.Release(set, false)
		if !searches {
			holdings = holdings.OfNewPod(set, false, stored.None{})
		}
		live := resolve.InOutage(holdings, resolve.Settings{})
		return func(d schema.Definition) string {
			q := query.Of(query.Lookup, "s")
			q.Caller, q.Posted = &query.Caller{Room: roomy{}}, &query.Posted{Version: schema.Version{Definition: d}, Sum: sha256.Sum256([]byte(d.Text))}
			return resolve.Resolver{Source: live}.Resolve(holdings.View(), q).Message
		}
	}
}

func TestNearestVersionIsFoundWithinABudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lookUp := longSubject(2000, 2)(true)
		const found, cutShort = `version 7 of subject "s" (the nearest held): it changes doc.`, `(the nearest of the newest 3)`
		expect := func(doc, want string) {
			t.Helper()
			if got := lookUp(evolved(7, 2, doc)); !strings.Contains(got, want) {
				t.Fatalf("for the doc %q got %s, want %s", doc, got, want)
			}
		}
		for range 20 { // which would spend the budget, if each were a search
			expect("first", found)
		}
		for i := range 7 {
			lookUp(evolved(7, 2, fmt.Sprint(i)))
		}
		expect("one too many", cutShort)
		time.Sleep(2 * time.Minute)
		expect("one too many", found)
	})
}

// BenchmarkNearMiss refuses a lookup in a subject of 2,000 versions of 2 KiB.
func BenchmarkNearMiss(b *testing.B) {
	const fields = 24
	start := longSubject(2000, fields)
	run := func(name string, lookUp func(schema.Definition) string, doc func(i int) string) {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				lookUp(evolved(7, fields, doc(i)))
			}
		})
	}
	same := func(int) string { return "asked" }
	repeated, flooded := start(true), start(true)
	repeated(evolved(7, fields, same(0)))
	for i := range 3 {
		flooded(evolved(7, fields, fmt.Sprint("before ", i)))
	}
	run("with no search", start(false), same)
	run("repeated", repeated, same)
	run("ever new", flooded, strconv.Itoa)
	run("first", func(d schema.Definition) string { return start(true)(d) }, same)
}
