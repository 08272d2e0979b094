package release_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// fillWithHistory gives a registry over 100 subjects, with all that a real one gathers. It returns what was registered.
func fillWithHistory(registry *registrytest.Server) (all []schema.Version) {
	add := func(subject string, d schema.Definition, references ...schema.Reference) {
		d.References = references
		v := registry.Register(subject, d)
		all = append(all, schema.Version{Subject: subject, Version: v.Version, ID: v.ID, Definition: d})
	}
	avro := func(name string, types ...string) schema.Definition {
		return schema.Definition{Text: avroRecord(name, types...)}
	}
	add("money", avro("Money", "int"))
	add("money", avro("Money", "long"))
	for i := range 90 {
		add(fmt.Sprintf("t%d-value", i), avro(fmt.Sprint("T", i%80), "Money"), schema.Reference{Name: "shop.Money", Subject: "money", Version: 1 + i%2})
	}
	add("types.proto", schema.Definition{Type: schema.Protobuf, Text: protoFile("shop", "message Type {}")})
	add("cart-value", schema.Definition{Type: schema.Protobuf, Text: protoFile("shop", `import "shop/types.proto"; message Cart { Type t = 1; }`)},
		schema.Reference{Name: "shop/types.proto", Subject: "types.proto", Version: 1})
	add("name", schema.Definition{Type: schema.JSON, Text: `{"type":"string"}`})
	add("user-value", schema.Definition{Type: schema.JSON, Text: `{"items":{"$ref":"name.json"}}`}, schema.Reference{Name: "name.json", Subject: "name", Version: 1})
	add(":.eu:money", avro("Money", "string"))
	add(":.eu:t0-value", avro("T0", "Money"), schema.Reference{Name: "shop.Money", Subject: "money", Version: 1})

	registry.SetConfig("broken", `{"compatibility":"NONE"}`)
	for _, fieldType := range []string{"int", "string", "boolean", "bytes"} {
		add("broken", avro("Broken", fieldType))
	}
	registry.SetConfig("broken", `{"compatibility":"FULL_TRANSITIVE"}`)
	registry.Delete("broken", 2, true)
	registry.Delete("broken", 4, false)
	registry.Delete("t7-value", 0, false)
	add("again", avro("Again"))
	registry.Delete("again", 0, false)
	add("again", avro("Again"))

	contract := avro("Contract")
	for _, major := range []string{"1.10", "2"} {
		contract.Metadata = json.RawMessage(`{"properties":{"major":"` + major + `"}}`)
		add("contract-value", contract)
	}
	contract = avro("Ruled")
	contract.RuleSet = json.RawMessage(`{"domainRules":[{"name":"r","kind":"CONDITION","mode":"WRITE","type":"CEL","expr":"true"}]}`)
	add("ruled-value", contract)
	registry.SetConfig("cash", `{"alias":"money"}`)
	registry.Associate("t1", "value", "t2-value")
	return all
}

func TestInitFromARegistryAnswersAsAPull(t *testing.T) {
	t.Parallel()
	registry, p := registrytest.Start(t, registrytest.Options{}), projectOf(t, nil)
	versions := fillWithHistory(registry)
	from := []string{"--upstream", registry.URL, "--registry", "production"}
	serve := func(made harness.Result) *harness.Sidecar {
		made.Exits(t, 0)
		path := filepath.Join(t.TempDir(), "b.tar.gz")
		harness.WriteFile(t, path, harness.ReadFile(t, p.out))
		return harness.Serve(t, "--bundle", path, "--trust", p.keys.Public)
	}
	pulled := serve(p.pull(registry, "--rate", "10000"))
	p.init(from...).Exits(t, 0, "102 subjects", "--upstream "+registry.URL+" --registry production --check")
	harness.Contains(t, p.read(manifest.Name), "defaults:\n  compatibility: BACKWARD\n", "broken:\n    compatibility: FULL_TRANSITIVE\n", "alias: money")
	harness.Contains(t, p.read("contexts/eu/money/v1.avsc"), "\n  \"name\": \"Money\",\n")
	lock := p.read(manifest.LockName)
	built := serve(p.build(from...))
	harness.Expect(t, "the lock after a build", p.read(manifest.LockName), lock)
	offline := serve(p.build())

	same := func(method, uri, body string) {
		t.Helper()
		want, got := pulled.Do(method, uri, body), built.Do(method, uri, body)
		harness.Expect(t, "the answer to "+uri, fmt.Sprint(got.Status, got.Body), fmt.Sprint(want.Status, want.Body))
	}
	for _, uri := range []string{
		"/subjects", "/subjects?deleted=true", "/subjects?subjectPrefix=:*:", "/schemas", "/schemas/types", "/contexts", "/config", "/config/cash",
		"/subjects/cash/versions/latest", "/subjects/contract-value/metadata?key=major&value=1.10", "/associations/resources/-/t1?resourceType=topic&associationType=value",
	} {
		same(http.MethodGet, uri, "")
	}
	for _, v := range versions {
		subject := "/subjects/" + url.PathEscape(v.Subject)
		number, id := fmt.Sprint(subject, "/versions/", v.Version), fmt.Sprint("/schemas/ids/", v.ID)
		for _, uri := range []string{
			subject + "/versions", subject + "/versions?deleted=true", subject + "/versions/latest", number, number + "/referencedby", number + "?deleted=true&format=serialized",
			id + "?subject=" + v.Subject, id + "/versions", "/config/" + v.Subject + "?defaultToGlobal=true", "/schemas/guids/" + pulled.Get(number).Version().GUID,
		} {
			same(http.MethodGet, uri, "")
		}
		same(http.MethodPost, subject, harness.Body(v.Definition))
		same(http.MethodPost, subject+"/versions", harness.Body(v.Definition))

		want, got := pulled.Get(number+"?deleted=true").Version(), offline.Get(number+"?deleted=true").Version()
		harness.Expect(t, number+" with no registry", fmt.Sprint(got.ID, got.GUID, got.Deleted, got.References, schema.Same(got.Definition, want.Definition)),
			fmt.Sprint(want.ID, want.GUID, want.Deleted, want.References, true))
	}

	harness.WriteFile(t, filepath.Join(p.dir, "v5.avsc"), avroRecord("Broken", "double"))
	p.edit("broken/v4.avsc, deleted: true}\n", "broken/v4.avsc, deleted: true}\n      - {version: 5, file: v5.avsc}\n")
	p.build().Exits(t, 1, "version 5", "not FULL_TRANSITIVE compatible")
}

func TestInitTakesASelection(t *testing.T) {
	t.Parallel()
	registry, p := startChain(t), projectOf(t, nil)
	registry.Register("same-id", harness.Record("L0"))
	p.init("--upstream", registry.URL, "--subject", "orders-*", "--pin", "--topic", "audit").Exits(t, 0)
	p.expectSubjects("orders-value: schemas/orders-value/v1.avsc", "link/0: schemas/link_0/v1.avsc", "link/1: schemas/link_1/v1.avsc", "link/2: schemas/link_2/v1.avsc")
	harness.Contains(t, p.read(manifest.Name), "topics: [audit]", "orders-value:\n    active: 1\n")
	p.build("--upstream", registry.URL).Exits(t, 0)
}

// What a registry holds need not be what a check would pass today.
func TestInitKeepsOddVersions(t *testing.T) {
	t.Parallel()
	registry, p := registrytest.Start(t, registrytest.Options{}), projectOf(t, nil)
	registry.Register("money", schema.Definition{Text: avroRecord("Money")})
	registry.SetConfig("cash", `{"alias":"money"}`)
	for i, d := range []schema.Definition{
		{Text: avroRecord("ByAlias", "Money"), References: schema.References{{Name: "shop.Money", Subject: "cash", Version: 1}}},
		{Type: schema.JSON, Text: `{"$ref":"https://example.com/fetched.json"}`},
		{Type: schema.JSON, Text: `{"properties":{"next":{"$ref":"v1.json"}}}`},
		{Type: schema.JSON, Text: `true`},
		{Type: schema.JSON, Text: `{"title":"a","title":"b"}`},
		{Text: avroRecord("Lost", "Nowhere")},
	} {
		registry.Import(schema.Version{Subject: fmt.Sprint("odd", i), Version: 1, ID: 10 + i, Definition: d})
	}
	p.init("--upstream", registry.URL).Exits(t, 0, `left out version 1 of subject "odd4": line 1: key "title"`, `left out version 1 of subject "odd5"`)
	p.build("--upstream", registry.URL).Exits(t, 0, "5 versions")
	p.build().Exits(t, 0, "5 versions")
}

func TestInitMakesSafePathsOfSubjects(t *testing.T) {
	t.Parallel()
	registry, p := registrytest.Start(t, registrytest.Options{}), projectOf(t, nil)
	var want []string
	for subject, folder := range map[string]string{
		"../../up": "schemas/_._.._up", "/root": "schemas/_root", "a/b": "schemas/a_b", `a\b`: "schemas/a_b_2", "Orders": "schemas/Orders", "orders": "schemas/orders_2",
		"CON": "schemas/_CON", "nul.txt": "schemas/_nul.txt", ".git": "schemas/_git", "end.": "schemas/end_", "-rf": "schemas/_rf", "true": "schemas/true",
		"größe: #1": "schemas/größe___1", strings.Repeat("x", 300): "schemas/" + strings.Repeat("x", 60), ":.EU:a": "contexts/eu/a", ":.eu:a": "contexts/eu/a_2",
	} {
		registry.Register(subject, harness.Record("R"))
		want = append(want, subject+": "+folder+"/v1.avsc")
	}
	p.init("--upstream", registry.URL).Exits(t, 0)
	p.expectSubjects(want...)
	p.build().Exits(t, 0, "16 versions")
}

func TestInitFromARegistryWritesAllOrNothing(t *testing.T) {
	t.Parallel()
	const mine = "schemas/unrelated-value/v1.avsc"
	registry, p := startChain(t), projectOf(t, map[string]string{mine: "mine"})
	p.init("--upstream", registry.URL).Exits(t, 1, "nothing was written", mine+" exists")
	secret := harness.Record("Secret")
	secret.Metadata = json.RawMessage(`{"properties":{"key":"hunter2"},"sensitive":["key"]}`)
	registry.Register("secret-value", secret)
	refused := p.init("--upstream", registry.URL, "--subject", "secret-value").Exits(t, 1, "nothing was written", "--allow-sensitive")
	harness.Expect(t, "whether the secret is printed", strings.Contains(refused.Stderr, "hunter2"), false)
	harness.Expect(t, "the file", p.read(mine), "mine")
	harness.Expect(t, "the number of entries in the two folders", len(harness.Must(os.ReadDir(p.dir)))+len(harness.Must(os.ReadDir(filepath.Join(p.dir, "schemas")))), 2)

	p.init("--upstream", registry.URL, "--subject", "secret-value", "--allow-sensitive").Exits(t, 0, "--allow-sensitive --check")
	harness.Contains(t, p.read(manifest.Name), "hunter2")
}

func TestInitPage(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	harness.WriteFile(t, filepath.Join(dir, "contracts/order.avsc"), avroRecord("Order"))
	result := harness.With{Dir: dir, Env: []string{"SCHEMACAR_RATE=10000"}}.RunDoc(t, "docs/init.md", "https://registry.example.com", startChain(t).URL)
	harness.Contains(t, result.Stdout, "Wrote contracts/schemacar.yaml", "Wrote exported/schemacar.lock")
}
