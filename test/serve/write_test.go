package serve_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func TestWriteDropsTheSubjectsAnswers(t *testing.T) {
	registry := startOrders(t)
	sidecar := front(t, registry, bundled(t, registry), with("--ttl", "1h", "--negative-ttl", "1h"))
	v4 := harness.Body(harness.Order(t, 4))
	for range 2 {
		sidecar.Get(latest)
		sidecar.Get(orders + "/versions")
		sidecar.Get("/subjects")
		sidecar.Get(orders+"/versions/4").Refused(t, schema.CodeVersionNotFound)
		sidecar.Post(orders, v4).Refused(t, schema.CodeSchemaNotFound)
		sidecar.Get("/config/orders-value").Refused(t, schema.CodeNoSubjectConfig)
	}
	sidecar.Post(orders+"/versions", v4).From(t, "upstream")
	harness.Expect(t, "latest", sidecar.Get(latest).Version().Version, 4)
	harness.Expect(t, "the list", sidecar.Get(orders+"/versions").Body, "[1,2,3,4]")
	harness.Expect(t, "version 4", sidecar.Get(orders+"/versions/4").Version().ID, 4)
	harness.Expect(t, "the lookup", sidecar.Post(orders, v4).Version().ID, 4)

	sidecar.Post("/subjects/copy-value/versions", harness.Body(harness.Order(t, 1))).From(t, "upstream")
	harness.Contains(t, sidecar.Get("/subjects").Body, "copy-value")
	harness.Contains(t, sidecar.Get("/schemas/ids/1/versions").Body, "copy-value")

	sidecar.Do(http.MethodPut, "/config/orders-value", `{"compatibility":"NONE"}`).From(t, "upstream")
	harness.Contains(t, sidecar.Get("/config/orders-value").Body, "NONE")
}

func TestDeletedVersionIsNoLongerAnsweredFromTheBundle(t *testing.T) {
	registry := startOrders(t)
	flags := append(bundled(t, registry), "--cache-dir", t.TempDir())
	sidecar := front(t, registry, flags)
	v3 := harness.Body(harness.Order(t, 3))
	sidecar.Post(orders+"/versions", v3).From(t, "bundle")
	sidecar.Do(http.MethodDelete, orders+"/versions/3", "").From(t, "upstream")
	sidecar.Get(orders+"/versions/3").Refused(t, schema.CodeVersionNotFound)
	sidecar.Post(orders, v3).Refused(t, schema.CodeSchemaNotFound)
	harness.Expect(t, "latest", sidecar.Get(latest).Version().Version, 2)

	sidecar.Kill()
	registry.Stop()
	sidecar = front(t, registry, flags)
	sidecar.Post(orders+"/versions", v3).Refused(t, unavailable)
	sidecar.Get(orders+"/versions/3").Refused(t, unavailable)
	for _, uri := range []string{"/schemas/ids/3", orders + "/versions/3?deleted=true", orders + "/versions/2"} {
		sidecar.Get(uri).From(t, "bundle")
	}

	awaitRecovery(t, registry, sidecar)
	sidecar.Do(http.MethodDelete, orders+"/versions/3?permanent=true", "").From(t, "upstream")
	registry.Register("orders-value", harness.Order(t, 4))
	harness.Expect(t, "the ID under the reused number", sidecar.Get(orders+"/versions/3?deleted=true").Version().ID, 4)
	sidecar.Get("/schemas/ids/3").From(t, "bundle")
}

func TestDeleteByOthersIsFound(t *testing.T) {
	registry := startOrders(t)
	sidecar := front(t, registry, bundled(t, registry), with("--revalidate", "200ms"))
	v3 := harness.Body(harness.Order(t, 3))
	sidecar.Post(orders, v3).From(t, "bundle")
	registry.Delete("orders-value", 3, false)
	harness.Eventually(t, "the lookup fails", func() bool { return sidecar.Post(orders, v3).Status == http.StatusNotFound })
	sidecar.Get("/schemas/ids/3").From(t, "bundle")
}

func TestReadOnly(t *testing.T) {
	registry := startOrders(t)
	sidecar := front(t, registry, with("--read-only"))
	harness.Expect(t, "the ID of a held schema", sidecar.Post(orders+"/versions", harness.Body(harness.Order(t, 2))).Version().ID, 2)
	sidecar.Post(orders+"/versions", harness.Body(harness.Order(t, 4))).Refused(t, schema.CodeNotPermitted, "read-only")
	sidecar.Do(http.MethodDelete, orders, "").Refused(t, schema.CodeNotPermitted)
	sidecar.Do(http.MethodPut, "/config", "{}").Refused(t, schema.CodeNotPermitted)
	sidecar.Post("/subjects/x/../orders-value/versions", harness.Body(harness.Order(t, 4))).Refused(t, schema.CodeNotPermitted)
	for _, request := range registry.Requests() {
		if request != "POST "+orders && !strings.HasPrefix(request, "GET ") {
			t.Errorf("the registry got %s", request)
		}
	}
}

func TestRegistrationGetsTheRulesOfTheConfig(t *testing.T) {
	const encrypt = `{"overrideRuleSet":{"domainRules":[{"name":"pii","kind":"TRANSFORM","type":"ENCRYPT"}]}}`
	v3 := harness.Body(harness.Order(t, 3))
	t.Run("in the bundle", func(t *testing.T) {
		registry := startOrders(t)
		registry.SetConfig("", encrypt)
		before := bundled(t, registry)
		front(t, registry, before, with("--read-only")).Post(orders+"/versions", v3).Refused(t, schema.CodeNotPermitted)
		sidecar := front(t, registry, before)
		harness.Expect(t, "the lookup's ID", sidecar.Post(orders, v3).From(t, "bundle").Version().ID, 3)
		harness.Expect(t, "the new ID", sidecar.Post(orders+"/versions", v3).From(t, "upstream").Version().ID, 4)

		after := bundled(t, registry)
		registry.Stop()
		harness.Expect(t, "the bundled ID", front(t, registry, after).Post(orders+"/versions", v3).From(t, "bundle").Version().ID, 4)
		front(t, registry, before).Post(orders+"/versions", v3).Refused(t, unavailable)
	})
	t.Run("unless it is retired", func(t *testing.T) {
		registry, keys, retired := startOrders(t), harness.Keys(t), filepath.Join(t.TempDir(), "b.tar.gz")
		registry.SetConfig("", encrypt)
		harness.MustRun(t, "bundle", "reissue", harness.Pull(t, registry.URL, keys, "--rate", "10000"),
			"--trust", keys.Public, "--retire", "orders-value:3", "--key", keys.Private, "--out", retired)
		front(t, registry, with("--bundle", retired, "--trust", keys.Public)).Post(orders+"/versions", v3).Refused(t, schema.CodeNotPermitted, "retired")
		harness.Expect(t, "the number of POSTs", registry.Count("POST"), 0)
	})
	t.Run("set through the sidecar", func(t *testing.T) {
		registry := startOrders(t)
		sidecar := front(t, registry)
		harness.Expect(t, "the old ID", sidecar.Post(orders+"/versions", v3).Version().ID, 3)
		sidecar.Do(http.MethodPut, "/config", encrypt).From(t, "upstream")
		harness.Expect(t, "the new ID", sidecar.Post(orders+"/versions", v3).Version().ID, 4)
	})
	t.Run("set by others", func(t *testing.T) {
		registry := startOrders(t)
		sidecar := front(t, registry, bundled(t, registry), with("--revalidate", "200ms"))
		sidecar.Post(orders+"/versions", v3).From(t, "bundle")
		registry.SetConfig("orders-value", encrypt)
		harness.Eventually(t, "the new ID comes", func() bool { return sidecar.Post(orders+"/versions", v3).Version().ID == 4 })
	})
}

func TestPostThatMeansTheLatestIsNotRemembered(t *testing.T) {
	registry := startOrders(t)
	sidecar := front(t, registry)
	registry.Register("part", harness.Record("Part"))
	whole := harness.Body(schema.Definition{
		Text:       `{"type":"record","name":"Whole","fields":[{"name":"part","type":"Part"}]}`,
		References: []schema.Reference{{Name: "Part", Subject: "part", Version: -1}},
	})
	harness.Expect(t, "the first ID", sidecar.Post("/subjects/whole/versions", whole).Version().ID, 5)
	harness.Expect(t, "the lookup", sidecar.Post("/subjects/whole", whole).Version().ID, 5)
	harness.Expect(t, "the ID for no schema", sidecar.Post(orders+"/versions", `{"schema":""}`).Version().ID, 3)

	registry.Register("part", schema.Definition{Text: `{"type":"record","name":"Part","fields":[{"name":"more","type":"int","default":0}]}`})
	registry.Register("orders-value", harness.Order(t, 4))
	harness.Expect(t, "the next ID for no schema", sidecar.Post(orders+"/versions", `{"schema":""}`).Version().ID, 7)
	sidecar.Post("/subjects/whole", whole).Refused(t, schema.CodeSchemaNotFound)
	harness.Expect(t, "the next ID", sidecar.Post("/subjects/whole/versions", whole).Version().ID, 8)
}
