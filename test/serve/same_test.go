package serve_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

var oddSubjects = []string{"a/b.proto", "/a.proto", "../a.proto", "a+b", "50%", "a%2Fb", "a b", "заказ-value", "a?b#c&d", "a;b", `"<q>"`}

// fill adds odd names, references, a deleted version, metadata, contexts, an alias and an association.
func fill(t *testing.T, registry *registrytest.Server) (versions []schema.Version) {
	add := func(subject string, d schema.Definition) { versions = append(versions, registry.Register(subject, d)) }
	for i, subject := range oddSubjects {
		add(subject, harness.Record(fmt.Sprint("Odd", i)))
	}
	add("orders-value", harness.Order(t, 2))
	add("copy-value", harness.Order(t, 2))
	add("shop/money.proto", schema.Definition{Type: schema.Protobuf, Text: `syntax = "proto3"; message Money { int64 cents = 1; }`})
	add("price-value", schema.Definition{
		Type: schema.Protobuf, Text: `syntax = "proto3"; import "shop/money.proto"; message Price { Money net = 1; }`,
		References: []schema.Reference{{Name: "shop/money.proto", Subject: "shop/money.proto", Version: 1}},
	})
	add("tagged-value", schema.Definition{Type: schema.JSON, Text: `{"type":"object"}`, Metadata: []byte(`{"properties":{"owner":"x"}}`)})
	add(":.eu:orders-value", harness.Record("European"))
	add(":.eu:only-value", harness.Record("Only"))
	registry.Register("gone-value", harness.Record("Gone"))
	registry.Delete("gone-value", 1, false)
	registry.SetConfig("nickname-value", `{"alias":"orders-value"}`)
	registry.SetConfig("orders-value", `{"compatibility":"FULL"}`)
	registry.Associate("orders", "value", "copy-value")
	return versions
}

type question struct{ method, uri, body string }

// questions returns each read that a new pod must answer in an outage.
func questions(versions []schema.Version) []question {
	var all []question
	get := func(format string, args ...any) {
		all = append(all, question{http.MethodGet, fmt.Sprintf(format, args...), ""})
	}
	for _, v := range versions {
		subject, hint := "/subjects/"+url.PathEscape(v.Subject), "subject="+url.QueryEscape(v.Subject)
		for _, query := range []string{"", "format=serialized"} {
			get("%s/versions/%d?deleted=True&%s", subject, v.Version, query)
			get("%s/versions/latest?%s", subject, query)
			get("/schemas/ids/%d?fetchMaxId=false&%s&%s", v.ID, hint, query)
			get("/schemas/guids/%s?%s", v.GUID, query)
		}
		get("%s/versions/%d/schema", subject, v.Version)
		get("%s/versions", subject)
		get("/schemas/ids/%d/schema?%s", v.ID, hint)
		get("/schemas/ids/%d/versions?%s", v.ID, hint)
		get("/schemas/ids/%d/subjects?%s", v.ID, hint)
		get("/config/%s", url.PathEscape(v.Subject))
		get("/config/%s?defaultToGlobal=true", url.PathEscape(v.Subject))
		all = append(all, question{http.MethodPost, subject + "?normalize=false", harness.Body(v.Definition)}, question{http.MethodPost, subject + "/versions", harness.Body(v.Definition)})
	}
	for _, uri := range []string{
		"/subjects", "/subjects?deleted=true", "/contexts", "/schemas/types", association, "/schemas/ids/1",
		"/contexts/.eu/schemas/ids/1", "/schemas/ids/1?subject=:.eu:", "/contexts/.eu/subjects/orders-value/versions/1", "/subjects/:.:orders-value/versions/1",
		"/subjects/nickname-value/versions/1", "/subjects/nickname-value/versions/latest", "/schemas/ids/2?subject=nickname-value",
		"/subjects/gone-value/versions/1?deleted=true", "/associations/resources/-/orders?resourceType=topic&associationType=key",
	} {
		get("%s", uri)
	}
	return all
}

// meaning is an answer's JSON, less what varies between two answers of the registry itself.
func meaning(q question, r harness.Response) (value any) {
	if json.Unmarshal([]byte(r.Body), &value) != nil {
		return r.Body
	}
	if object, ok := value.(map[string]any); ok && q.method == http.MethodPost {
		delete(object, "ts")
		delete(object, "deleted")
	}
	return value
}

func TestSameAnswersAsTheRegistry(t *testing.T) {
	registry := startOrders(t)
	asked := questions(fill(t, registry))
	want := map[question]harness.Response{}
	for _, q := range asked {
		want[q] = harness.NewClient(t, registry.URL).Do(q.method, q.uri, q.body)
	}
	compare := func(name string, sidecar *harness.Sidecar, asked []question) {
		for _, q := range asked {
			if got := sidecar.Do(q.method, q.uri, q.body); got.Status != want[q].Status || !reflect.DeepEqual(meaning(q, got), meaning(q, want[q])) {
				t.Errorf("%s, %s %s:\n got %d %s\nwant %d %s", name, q.method, q.uri, got.Status, got.Body, want[q].Status, want[q].Body)
			}
		}
	}
	harness.Contains(t, want[asked[0]].Body, registrytest.UnknownField)

	var onlyOnline []question
	for _, uri := range []string{
		"/schemas", "/schemas/ids/1?fetchMaxId=true", "/subjects/shop%2Fmoney.proto/versions/1/referencedby", "/config", "/mode",
		"/subjects/only-value/versions/1", "/schemas/ids/2?subject=only-value", "/subjects/tagged-value/metadata?key=owner&value=x",
		"/subjects/gone-value/versions/1", "/subjects?limit=2&offset=1", "/schemas/ids/999",
	} {
		q := question{http.MethodGet, uri, ""}
		onlyOnline, want[q] = append(onlyOnline, q), harness.NewClient(t, registry.URL).Get(uri)
	}
	bundle, cache := bundled(t, registry), with("--cache-dir", t.TempDir())
	caching := front(t, registry, cache)
	compare("a miss", caching, append(onlyOnline, asked...))
	compare("a hit", caching, append(onlyOnline, asked...))
	compare("with a bundle", front(t, registry, bundle), append(onlyOnline, asked...))
	caching.Kill()
	registry.Stop()
	compare("from the cache folder", front(t, registry, cache), asked)
	compare("in a new pod", front(t, registry, bundle), asked)
	compare("with no upstream", harness.Serve(t, bundle...), asked)
}

func TestIDOfAnotherContextIsNeverGuessed(t *testing.T) {
	registry := startOrders(t)
	european := registry.Register(":.eu:only-value", harness.Record("Only"))
	harness.Expect(t, "the repeated ID", european.ID, 1)
	sidecar := front(t, registry, bundled(t, registry, "--subject", "orders-value"))
	registry.Stop()
	sidecar.Get("/schemas/ids/1").From(t, "bundle")
	sidecar.Get("/schemas/ids/1?subject=orders-value").From(t, "bundle")
	for _, uri := range []string{"/schemas/ids/1?subject=only-value", "/schemas/ids/1?subject=:.eu:", "/contexts/.eu/schemas/ids/1"} {
		sidecar.Get(uri).Refused(t, unavailable)
	}
	awaitRecovery(t, registry, sidecar)
	sidecar.Get("/schemas/ids/1?subject=only-value").From(t, "upstream")
	registry.Stop()
	harness.Expect(t, "the schema", sidecar.Get("/schemas/ids/1?subject=only-value").From(t, "memory").Version().Text, european.Text)
	harness.Expect(t, "drift", sidecar.Metric("schemacar_drift"), 0)
}

func TestOlderRegistriesGiveACompleteBundle(t *testing.T) {
	for name, options := range map[string]registrytest.Options{
		"no newer routes": {NoGUIDs: true, NoAssociations: true, NoFormat: true, NoPaging: true, NoContexts: true},
		"short pages":     {PageLimit: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry := registrytest.Start(t, options)
			registry.Register("first-value", harness.Record("First"))
			for version := 1; version <= 3; version++ {
				registry.Register("orders-value", harness.Order(t, version))
			}
			bundle, want := bundled(t, registry, "--pin"), harness.NewClient(t, registry.URL).Get(association)
			registry.Stop()
			sidecar := front(t, registry, bundle)
			harness.Expect(t, "the associations", sidecar.Get(association).Body, want.Body)
			harness.Expect(t, "latest", sidecar.Get(latest).From(t, "bundle").Version().Version, 3)
			harness.Expect(t, "the subjects", sidecar.Get("/subjects").From(t, "stale").Body, `["first-value","orders-value"]`)
			descriptor := sidecar.Get("/schemas/ids/3?subject=another-value&format=serialized").From(t, "bundle").Version().Definition
			if strings.Contains(descriptor.Text, "message") {
				t.Fatalf("format=serialized gave text: %s", descriptor.Text)
			}
			harness.Expect(t, "the descriptor's version", sidecar.Post(orders, harness.Body(descriptor)).From(t, "bundle").Version().Version, 2)
		})
	}
}
