package registrytest_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

var (
	money = schema.Definition{Text: `{"name": "shop.Money", "type": "record", "fields": [{"type": {"type": "long"}, "name": "units"}]}`}
	order = schema.Definition{
		Text:       `{"type": "record", "name": "Order", "namespace": "shop", "fields": [{"name": "total", "type": "shop.Money"}]}`,
		References: []schema.Reference{{Name: "shop.Money", Subject: "money", Version: 1}},
	}
	point = schema.Definition{Type: schema.Protobuf, Text: `syntax = "proto3"; /* where */ message Point { int32 x = 1; int32 y = 2; }`}
)

func body(d schema.Definition) string {
	encoded, _ := json.Marshal(d)
	return string(encoded)
}

func TestRoutes(t *testing.T) {
	const inlined = `{"type":"record","name":"Order","namespace":"shop","fields":[{"name":"total","type":{"type":"record","name":"Money","fields":[{"name":"units","type":"long"}]}}]}`
	r := registrytest.Start(t, registrytest.Options{})
	guid := r.Register("money", money).GUID
	r.Register("orders-value", order)
	r.Register("../a b+%.proto", point)
	r.Register(":.eu:stock", schema.Definition{Text: `"int"`})
	r.SetConfig("old", `{"alias":"orders-value"}`)
	r.Associate("sales", "value", "orders-value")
	swapped := body(schema.Definition{Type: schema.Protobuf, Text: `syntax = "proto3"; message Point { int32 y = 2; int32 x = 1; }`})
	serialized, _ := schema.Source{Type: schema.Protobuf, Text: point.Text}.Format("serialized")
	const odd = "/subjects/..%2Fa%20b+%25.proto"

	walk(t, r, []step{
		{"GET /schemas/ids/1", "", "schema", `{"type":"record","name":"Money","namespace":"shop","fields":[{"name":"units","type":"long"}]}`},
		{"GET /schemas/ids/1?fetchMaxId=True", "", "[maxId,id,subject]", `[3,"money"]`},
		{"GET /schemas/ids/1?subject=stock", "", "subject", ":.eu:stock"},
		{"GET /schemas/ids/1?subject=other", "", "subject", "money"},
		{"GET /schemas/ids/1?subject=:.eu:other", "", "error_code", "40403"},
		{"GET /contexts/.eu/schemas/ids/1/versions", "", "@this", `[{"subject":":.eu:stock","version":1}]`},
		{"GET /schemas/ids/2?format=resolved", "", "schema", inlined},
		{"GET /schemas/ids/3?format=serialized", "", "schema", serialized},
		{"GET /schemas/ids/9/schema", "", "error_code", "500"},
		{"GET /schemas/guids/" + strings.ReplaceAll(guid, "-", ""), "", "[guid,subject,id]", `["` + guid + `"]`},
		{"GET /schemas/guids/" + guid + "/ids", "", "@this", `[{"context":".","id":1}]`},
		{"GET /subjects/stock/versions/LATEST", "", "subject", ":.eu:stock"},
		{"GET /subjects/old/versions/1", "", "subject", "orders-value"},
		{"GET /subjects/money/versions/0", "", "error_code", "42202"},
		{"GET /subjects/money/versions/2", "", "error_code", "40402"},
		{"GET /subjects/money/versions/1/referencedby", "", "@this", "[2]"},
		{"GET /subjects?offset=1&limit=2", "", "@this", `[":.eu:stock","money"]`},
		{"GET /schemas?subjectPrefix=:*:", "", "#.id", "[3,1,1,2]"},
		{"GET /contexts", "", "@this", `[".",".eu"]`},
		{"GET /config/money", "", "error_code", "40408"},
		{"GET /config/money?defaultToGlobal=true", "", "compatibilityLevel", "BACKWARD"},
		{"GET /associations/resources/-/sales?associationType=value", "", "#.subject", `["orders-value"]`},
		{"GET /associations/resources/-/sales?associationType=key", "", "@this", `[]`},
		{"POST /subjects/orders-value", body(schema.Definition{Text: inlined}), "id", "2"},
		{"POST " + odd, body(schema.Definition{Type: schema.Protobuf, Text: serialized}), "id", "3"},
		{"POST " + odd, swapped, "error_code", "40403"},
		{"POST " + odd + "?normalize=true", swapped, "id", "3"},
		{"POST /subjects/money/versions", "", "error_code", "422"},
		{"POST /subjects/money/versions", `{"schema":"\"Nope\""}`, "error_code", "42201"},
		{"POST /subjects/copy/versions", body(money), "[id,version,subject]", "[1,1]"},
		{"POST /subjects/m/versions", `{"schema":"\"int\"","metadata":{"properties":{"a":"b"}}}`, "id", "4"},
		{"POST /subjects/m/versions", `{"schema":"\"long\""}`, "metadata.properties.a", "b"},
		{"GET /subjects/m/metadata?key=a&value=b", "", "version", "2"},
		{"DELETE /subjects/money/versions/1", "", "error_code", "42206"},
		{"DELETE /subjects/m/versions/2?permanent=true", "", "error_code", "40407"},
		{"DELETE /subjects/m/versions/2", "", "@this", "2"},
		{"GET /subjects/m/versions/latest?deleted=true", "", "version", "1"},
		{"GET /schemas/ids/5", "", "deleted", "true"},
		{"POST /subjects/m/versions", `{"schema":"\"long\""}`, "[id,version]", "[5,3]"},
		{"GET /subjects/m/versions?deleted=true", "", "@this", "[1,3]"},
		{"DELETE /subjects/m", "", "@this", "[1,3]"},
		{"DELETE /subjects/m?permanent=true", "", "@this", "[1,3]"},
		{"GET /schemas/ids/5", "", "error_code", "40403"},
		{"PUT /mode", `{"mode":"READONLY"}`, "mode", "READONLY"},
		{"POST /subjects/money/versions", body(money), "id", "1"},
		{"POST /subjects/new/versions", body(money), "error_code", "42205"},
	})
}

// A step builds on those before it. path is a gjson path into the answer.
type step struct{ request, body, path, want string }

func walk(t *testing.T, r *registrytest.Server, steps []step) {
	t.Helper()
	for _, step := range steps {
		method, uri, _ := strings.Cut(step.request, " ")
		answer := harness.NewClient(t, r.URL).Do(method, uri, step.body).Body
		if got := gjson.Get(answer, step.path).String(); got != step.want {
			t.Errorf("%s: %s is %s, want %s, in %s", step.request, step.path, got, step.want, answer)
		}
	}
}

func TestOptionsTakeFeaturesAway(t *testing.T) {
	for _, c := range []struct {
		options         registrytest.Options
		uri, path, want string
	}{
		{registrytest.Options{NoGUIDs: true}, "/schemas/ids/1", "[guid]", "[]"},
		{registrytest.Options{NoAssociations: true}, "/associations/resources/-/a", "error_code", "404"},
		{registrytest.Options{NoFormat: true}, "/schemas/ids/1?format=serialized", "schema", "syntax = \"proto3\";\n"},
		{registrytest.Options{NoContexts: true}, "/contexts", "error_code", "404"},
		{registrytest.Options{NoPaging: true}, "/subjects?offset=1&limit=1", "@this", `["a","b"]`},
		{registrytest.Options{PageLimit: 1}, "/subjects?limit=5", "@this", `["a"]`},
	} {
		r := registrytest.Start(t, c.options)
		r.Register("a", point)
		r.Register("b", money)
		if answer := harness.NewClient(t, r.URL).Get(c.uri).Body; !strings.HasPrefix(gjson.Get(answer, c.path).String(), c.want) {
			t.Errorf("%+v: %s gave %s", c.options, c.uri, answer)
		}
	}
}

func TestOutageAndRebuild(t *testing.T) {
	r := registrytest.Start(t, registrytest.Options{})
	r.Register("money", money)
	client := harness.NewClient(t, r.URL)
	want := func(status int) {
		t.Helper()
		if got, err := client.Try("GET", "/schemas/ids/1", ""); got.Status != status {
			t.Errorf("status %d (%v), want %d", got.Status, err, status)
		}
	}
	want(200)
	r.Stop()
	want(0)
	r.Resume()
	want(200)
	r.Intercept(registrytest.Refuse(50001))
	want(500)
	r.Intercept(nil)
	r.Reset()
	want(404)
	if got := r.Count("GET /schemas/ids/1"); got != 4 {
		t.Errorf("counted %d requests, want 4", got)
	}
}

func TestCloneKeepsItsContent(t *testing.T) {
	r := registrytest.New(registrytest.Options{})
	r.Register("money", money)
	backup := r.Clone()
	r.Register("point", point)
	r.Delete("money", 1, true)
	if again := backup.Register("money", money); again.ID != 1 || again.Version != 1 {
		t.Errorf("the clone has lost its version, and registers %+v", again)
	}
	if ours, theirs := r.MaxID(schema.DefaultContext), backup.MaxID(schema.DefaultContext); ours != 2 || theirs != 1 {
		t.Errorf("the highest IDs are %d, and %d in the clone; want 2 and 1", ours, theirs)
	}
}

func BenchmarkRegister(b *testing.B) {
	r := registrytest.New(registrytest.Options{})
	for i := 0; b.Loop(); i++ {
		r.Register(strconv.Itoa(i/10), schema.Definition{Text: fmt.Sprintf(`{"type":"record","name":"R","fields":[{"name":"f%d","type":"long"}]}`, i)})
	}
}
