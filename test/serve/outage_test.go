package serve_test

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func TestNewPodWorksInAnOutage(t *testing.T) {
	registry := startOrders(t)
	bundle, cache := bundled(t, registry), with("--cache-dir", t.TempDir())
	late := registry.Register("late-value", harness.Record("Late"))
	client := func(sidecar *harness.Sidecar) *sr.Client {
		client, err := sr.NewClient(sr.URLs(sidecar.URL))
		if err != nil {
			t.Fatal(err)
		}
		return client
	}
	codeOfVersion4 := func(sidecar *harness.Sidecar) int {
		_, err := client(sidecar).SchemaByVersion(t.Context(), "orders-value", 4)
		refusal, ok := errors.AsType[*sr.ResponseError](err)
		if !ok {
			t.Fatalf("version 4 gave the error %v", err)
		}
		return refusal.ErrorCode
	}

	first := front(t, registry, bundle, cache)
	harness.Expect(t, "the code with the registry up", codeOfVersion4(first), schema.CodeVersionNotFound)
	if _, err := client(first).SchemaByID(t.Context(), late.ID); err != nil {
		t.Fatal(err)
	}
	first.Kill()
	registry.Stop()

	fresh := front(t, registry, bundle, with("--cache-dir", t.TempDir()))
	for version := 1; version <= 3; version++ {
		byNumber, errNumber := client(fresh).SchemaByVersion(t.Context(), "orders-value", version)
		byID, errID := client(fresh).SchemaByID(t.Context(), version)
		created, errCreate := client(fresh).CreateSchema(t.Context(), "orders-value", sr.Schema{Type: sr.TypeProtobuf, Schema: harness.Order(t, version).Text})
		if err := errors.Join(errNumber, errID, errCreate); err != nil {
			t.Fatal(err)
		}
		if byNumber.ID != version || created.ID != version || created.Version != version || byID.Schema != byNumber.Schema.Schema {
			t.Errorf("version %d: by number %+v, by ID %+v, created %+v", version, byNumber, byID, created)
		}
		for _, via := range []string{"id", "version", "register"} {
			harness.Expect(t, "in use via "+via, fresh.Metric("schemacar_schema_in_use", "subject", "orders-value", "version", strconv.Itoa(version), "via", via), 1)
		}
	}
	harness.Expect(t, "the code with the registry down", codeOfVersion4(fresh), unavailable)
	harness.Expect(t, "Retry-After", fresh.Get("/schemas/ids/4").Refused(t, unavailable, "connection refused").Header.Get("Retry-After"), "1")
	harness.Expect(t, "readiness", fresh.AdminGet("/readyz").Status, http.StatusOK)
	harness.Expect(t, "upstream_up", fresh.Metric("schemacar_upstream_up"), 0)

	restarted := front(t, registry, bundle, cache)
	harness.Expect(t, "the cached schema", restarted.Get("/schemas/ids/4").From(t, "disk").Version().Text, late.Text)
	restarted.Get("/schemas/ids/4").From(t, "memory")
}

func TestWhatWasLearnedServesOtherRoutesInAnOutage(t *testing.T) {
	registry := startOrders(t)
	sidecar := front(t, registry)
	learned := sidecar.Get(orders+"/versions/2").From(t, "upstream").Version()
	registry.Stop()

	for _, uri := range []string{"/schemas/ids/2", "/schemas/ids/2?subject=orders-value", "/schemas/guids/" + learned.GUID, orders + "/versions/2?deleted=True"} {
		harness.Expect(t, uri, sidecar.Get(uri).From(t, "memory").Version().Text, learned.Text)
	}
	harness.Expect(t, "the bare text", sidecar.Get(orders+"/versions/2/schema").From(t, "memory").Body, learned.Text)
	descriptor := sidecar.Get("/schemas/ids/2?format=serialized").From(t, "memory").Version().Definition
	for _, spelling := range []schema.Definition{harness.Order(t, 2), descriptor} {
		harness.Expect(t, "the looked-up ID", sidecar.Post(orders, harness.Body(spelling)).From(t, "memory").Version().ID, 2)
		harness.Expect(t, "the registered ID", sidecar.Post(orders+"/versions", harness.Body(spelling)).From(t, "memory").Version().ID, 2)
	}
	sidecar.Post("/subjects/other-value/versions", harness.Body(harness.Order(t, 2))).Refused(t, unavailable)
}

func TestNearMissInAnOutageGetsNoID(t *testing.T) {
	registry := startOrders(t)
	const avro = `{"type":"record","name":"R","doc":"d","fields":[{"name":"a","type":"int","default":1},{"name":"b","type":{"type":"long","logicalType":"timestamp-millis"}}]}`
	registry.Register("avro-value", schema.Definition{Text: avro})
	sidecar := front(t, registry, bundled(t, registry))
	registry.Stop()

	order := harness.Order(t, 2).Text
	sidecar.Post("/subjects/avro-value", harness.Body(schema.Definition{Text: strings.ReplaceAll(avro, ",", " ,\r\n")})).From(t, "bundle")
	for subject, bodies := range map[string][]string{
		"avro-value": {
			harness.Body(schema.Definition{Text: strings.Replace(avro, `"default":1`, `"default":2`, 1)}),
			harness.Body(schema.Definition{Text: strings.Replace(avro, `"doc":"d",`, "", 1)}),
			harness.Body(schema.Definition{Text: strings.Replace(avro, "millis", "micros", 1)}),
			harness.Body(schema.Definition{Text: avro, Type: schema.JSON}),
			harness.Body(schema.Definition{Text: avro, Metadata: []byte(`{"properties":{"a":"b"}}`)}),
			harness.Body(schema.Definition{Text: avro, References: []schema.Reference{{Name: "X", Subject: "orders-value", Version: 1}}}),
			"", "{}", `{"schema":""}`,
		},
		"orders-value": {
			harness.Body(schema.Definition{Type: schema.Protobuf, Text: strings.Replace(order, "= 5", "= 6", 1)}),
			harness.Body(schema.Definition{Type: schema.Protobuf, Text: strings.Replace(order, "= 5", "= 5 [deprecated = true]", 1)}),
			harness.Body(harness.Order(t, 4)),
		},
	} {
		for _, body := range bodies {
			sidecar.Post("/subjects/"+subject, body).Refused(t, unavailable)
			sidecar.Post("/subjects/"+subject+"/versions", body).Refused(t, unavailable)
		}
	}
}

func TestDamagedCacheIsAMiss(t *testing.T) {
	registry := startOrders(t)
	dir := t.TempDir()
	sidecar := front(t, registry, with("--cache-dir", dir))
	want := sidecar.Get("/schemas/ids/1").From(t, "upstream").Body
	harness.Expect(t, "the exit status", sidecar.Stop(), 0)
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			harness.WriteFile(t, path, strings.ReplaceAll(harness.ReadFile(t, path), "order", "older"))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	registry.Stop()
	sidecar = front(t, registry, with("--cache-dir", dir))
	sidecar.Get("/schemas/ids/1").Refused(t, unavailable)
	awaitRecovery(t, registry, sidecar)
	harness.Expect(t, "the answer", sidecar.Get("/schemas/ids/1").From(t, "upstream").Body, want)
}

func TestUnwritableCacheCostsOnlyPersistence(t *testing.T) {
	registry := startOrders(t)
	file := filepath.Join(t.TempDir(), "file") // as a folder, even root cannot write to it
	if err := os.WriteFile(file, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	sidecar := front(t, registry, bundled(t, registry), with("--cache-dir", file))
	late := registry.Register("late-value", harness.Record("Late"))
	sidecar.Get("/schemas/ids/"+strconv.Itoa(late.ID)).From(t, "upstream")
	registry.Stop()
	sidecar.Get("/schemas/ids/"+strconv.Itoa(late.ID)).From(t, "memory")
	sidecar.Get("/schemas/ids/1").From(t, "bundle")
	sidecar.AwaitLog("cannot write to the cache folder")
}

func TestCacheOfAnotherRegistryIsNotUsed(t *testing.T) {
	registry := startOrders(t)
	cache := with("--cache-dir", t.TempDir())
	front(t, registry, cache, with("--registry", "staging")).Get("/schemas/ids/1").From(t, "upstream")
	registry.Stop()
	front(t, registry, cache, with("--registry", "production")).Get("/schemas/ids/1").Refused(t, unavailable)
	front(t, registry, cache, with("--registry", "staging")).Get("/schemas/ids/1").From(t, "disk")
}

func TestLookupInheritsNoRulesPastAVersionThatIsNotHeld(t *testing.T) {
	for name, bundled := range map[string]bool{"cached": false, "bundled for another subject's ID": true} {
		t.Run(name, func(t *testing.T) {
			s := newIncident(t)
			s.add("s", "A")
			ruled := schema.Definition{Text: enumOf("A"), RuleSet: []byte(`{"domainRules":[{"name":"pii","kind":"TRANSFORM","type":"ENCRYPT"}]}`)}
			s.Register("s", ruled)
			s.Register("twin", ruled)
			if bundled {
				s.release(nil, "--subject", "twin")
			}
			sidecar := s.serve()
			harness.Expect(t, "latest", sidecar.Get("/subjects/s/versions/latest").Version().Version, 2)
			s.Stop()
			sidecar.Post("/subjects/s", lookupOf("A")).Refused(t, unavailable)
		})
	}
}
