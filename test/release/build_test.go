package release_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

// A project is a copy of the example.
type project struct {
	t        *testing.T
	dir, out string
	keys     harness.KeyPair
}

func newProject(t *testing.T) project {
	return project{t, harness.Example(t), filepath.Join(t.TempDir(), "b.tar.gz"), harness.Keys(t)}
}

func (p project) read(name string) string { return harness.ReadFile(p.t, filepath.Join(p.dir, name)) }

func (p project) editFile(name, old, replacement string) {
	p.t.Helper()
	harness.Contains(p.t, p.read(name), old)
	harness.WriteFile(p.t, filepath.Join(p.dir, name), strings.Replace(p.read(name), old, replacement, 1))
}

func (p project) edit(old, replacement string) { p.editFile("schemacar.yaml", old, replacement) }

func (p project) build(flags ...string) harness.Result {
	return harness.With{Concurrent: slices.Contains(flags, "--register")}.Run(p.t, append([]string{"bundle", "build", p.dir, "--key", p.keys.Private, "--out", p.out, "--rate", "10000"}, flags...)...)
}

func (p project) payload() (payload string) {
	repack(harness.ReadFile(p.t, p.out), func(m []member) []member { payload = m[1].content; return m })
	return payload
}

const (
	lastOrder = "note: adds the delivery address and loyalty}\n"
	version4  = lastOrder + "      - {version: 4, file: order/v4/order.proto}\n"
)

func TestSameFilesGiveTheSameBundle(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	lock := p.read("schemacar.lock")
	p.build().Exits(t, 0, `registry "local:example"`)
	want := p.payload()

	os.Remove(filepath.Join(p.dir, "schemacar.lock"))
	p.edit("BACKWARD_TRANSITIVE", "backward_transitive")
	for _, name := range []string{"schemacar.yaml", "order/v2/order.proto", "alert-rule/v2.json", "alert-rule/valid/webhook.json", "shipment/carrier.avsc"} {
		harness.WriteFile(t, filepath.Join(p.dir, name), "\ufeff"+strings.ReplaceAll(p.read(name), "\n", "\r\n"))
	}
	harness.Expect(t, "the warnings", p.build().Exits(t, 0).Stderr, "")
	harness.Expect(t, "the payload", p.payload(), want)
	harness.Expect(t, "the lock", p.read("schemacar.lock"), lock)
}

func TestLockKeepsVersionsAndIDs(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	guid := func() string {
		return harness.Serve(t, "--bundle", p.out, "--trust", p.keys.Public).Get("/schemas/ids/1").Version().GUID
	}
	p.build().Exits(t, 0)
	before := guid()
	p.editFile("order/v1/order.proto", "message", "// A comment changes no schema.\nmessage")
	p.build().Exits(t, 0)
	harness.Expect(t, "the GUID", guid(), before)
	p.editFile("order/v1/order.proto", "shop_id", "store_id")
	p.build().Exits(t, 1, "line 10", "has changed since it was locked")
	p.editFile("order/v1/order.proto", "store_id", "shop_id")

	harness.WriteFile(t, filepath.Join(p.dir, "new.AVSC"), harness.Record("New").Text)
	harness.WriteFile(t, filepath.Join(p.dir, "schemacar.yaml"), "name: example\nsubjects:\n  new: {versions: [{version: 1, file: new.AVSC}]}\n  copy: {versions: [{version: 1, file: order/v2/order.proto}]}\n")
	p.build().Exits(t, 0)
	harness.Contains(t, p.payload(), `"subject":"new","version":1,"id":8,`, `"subject":"copy","version":1,"id":2,`)

	p.editFile("schemacar.lock", "id: 8", "id: 7")
	p.build().Exits(t, 1, "gives id 7 to two schemas")
	p.editFile("schemacar.lock", "format: 1", "format: 99")
	p.build().Exits(t, 2, "upgrade")
	p.editFile("schemacar.lock", "format: 99", "<<<<<<< HEAD\nformat: 1")
	p.build().Exits(t, 2, "schemacar.lock", "version control")
}

func TestManifestMistakesNameTheirLine(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	manifest := p.read("schemacar.yaml")
	for _, c := range []struct{ old, replacement, want string }{
		{"owner: checkout", "onwer: checkout", `line 4: unknown key "onwer"`},
		{"BACKWARD_TRANSITIVE", "BACKWARDS", "line 5"},
		{"active: 3", "active: 9", "line 6: the active version, 9"},
		{"active: 3", "active: three", `line 6: active takes a whole number, not "three"`},
		{"owner: checkout", "level: nonsense", "line 4: "},
		{"active: 3", "active: 2.9", "line 6: 2.9 is no version"},
		{"billing: 1", "billing: 1.5", "line 8: 1.5 is no version"},
		{"{version: 2, file: order", "{version: 010, file: order", "line 11: 010 is no version"},
		{"Carrier, version: 1", "Carrier, version: 1.1", "line 39: 1.1 is no version"},
		{"billing: 1", "billing: 7", `line 8: "billing" is built against version 7`},
		{"v1/order.proto}", "v1/missing.proto}", "line 10: open"},
		{"v1/order.proto}", "v1/order.proto, state: old}", `line 10: state "old"`},
		{"{version: 2, file: order", "{version: 1, file: order", "line 11: each version"},
		{"v3/order.proto,", "v3/order.proto, state: candidate,", "line 6: version 3 cannot be both"},
		{"alert-rules-value:", "orders-value:", "line 14"},
		{"valid: alert-rule/valid", "valid: shipment", "line 25: "},
		{"subject: shop.shipping.Carrier, version: 1", "subject: shop.shipping.Carrier, version: 2", "line 36: "},
		{"name: example\n", "", "give the bundle a name"},
		{"    owner: monitoring", "\towner: monitoring", "line 15: this line is indented with a tab"},
		{"  alert-rules-value:", "---\n  alert-rules-value:", "second YAML document"},
	} {
		p.edit(c.old, c.replacement)
		p.build().Exits(t, 2, "schemacar.yaml", c.want)
		harness.WriteFile(t, filepath.Join(p.dir, "schemacar.yaml"), manifest)
	}
	p.editFile("order/v2/order.proto", "currency = 5;", "currency 5;")
	p.build().Exits(t, 2, "line 11", "order/v2/order.proto:10")
	if _, err := os.Stat(p.out); err == nil {
		t.Errorf("a failed build wrote a bundle")
	}
}

func TestNewVersionsAndExamplesAreChecked(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	lock := p.read("schemacar.lock")
	p.edit(lastOrder, version4)
	p.build().Exits(t, 1, "line 13", "not BACKWARD_TRANSITIVE compatible", "FIELD_SCALAR_KIND_CHANGED")
	p.editFile("order/v4/order.proto", "string total_cents", "int64 total_cents")
	p.build().Exits(t, 1, "currency")
	harness.Expect(t, "the lock after failures", p.read("schemacar.lock"), lock)
	p.build("--gate", "registry").Exits(t, 0, "warning", "currency")
	harness.Expect(t, "the warnings once it is locked", p.build().Exits(t, 0).Stderr, "")

	p.editFile("alert-rule/valid/webhook.json", "webhook", "pager")
	p.editFile("alert-rule/invalid/without-threshold.json", "true", `true, "threshold": 1`)
	p.build().Exits(t, 1, "refuses the valid example", "/channel", "accepts the invalid example")
}

// single replaces the manifest by one of subject s, whose versions each have one field.
func (p project) single(name, settings string, types map[int]string) {
	manifest := fmt.Sprintf("name: %s\nsubjects:\n  s:\n    %s\n    versions:\n", name, settings)
	for number, field := range types {
		file := fmt.Sprint(number, ".proto")
		harness.WriteFile(p.t, filepath.Join(p.dir, file), `syntax = "proto3"; message M { `+field+" = 1; }")
		manifest += fmt.Sprintf("      - {version: %d, file: %s}\n", number, file)
	}
	harness.WriteFile(p.t, filepath.Join(p.dir, "schemacar.yaml"), manifest)
}

func TestNoEditOfTheManifestSlipsPastTheCheck(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.single("a", "", map[int]string{1: "int32 n", 3: "int32 m"})
	p.build().Exits(t, 0)
	p.single("a", "", map[int]string{1: "int32 n", 2: "int64 n", 3: "int32 m"})
	p.build().Exits(t, 1, "version 3", "FIELD_TYPE_NARROWED")
	p.single("b", "level: wire-json", map[int]string{3: "int32 m"})
	harness.Expect(t, "the warnings", p.build().Exits(t, 0).Stderr, "")
	harness.Contains(t, p.payload(), `"version":3,"id":9,`)
	harness.Run(t, "compat", filepath.Join(p.dir, "1.proto"), "--subject", "s", "--bundle", p.out, "--trust", p.keys.Public).Exits(t, 1, "Level wire-json: fails")
	p.single("b", "compatibility: FULL_TRANSITIVE", map[int]string{4: "string n"})
	p.build().Exits(t, 0, "not compared with [1 3]")
}

func TestRegistryHasASayInTheCheck(t *testing.T) {
	t.Parallel()
	registry, p := registrytest.Start(t, registrytest.Options{}), newProject(t)
	register := func() harness.Result { return p.build("--upstream", registry.URL, "--register") }
	p.single("a", "", map[int]string{1: "int32 n"})
	register().Exits(t, 0)
	p.single("a", "", map[int]string{2: "bool n"})
	register().Exits(t, 1, "on data of s version 1", "not BACKWARD compatible")
	registry.SetConfig("s", `{"compatibility": "FULL"}`)
	p.single("a", "", map[int]string{1: "int32 n", 2: "int64 n"})
	register().Exits(t, 1, "not FULL compatible")
	harness.Expect(t, "the versions", harness.NewClient(t, registry.URL).Get("/subjects/s/versions").Body, "[1]")
	p.single("a", "compatibility: BACKWARD", map[int]string{1: "int32 n", 2: "int64 n"})
	register().Exits(t, 0)
}

func TestBuildWarnsOfWhatTestsOrAllowsNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.editFile("alert-rule/invalid/without-threshold.json", "true", "true,")
	p.edit("file: shipment/carrier.avsc", "file: shipment/carrier.avsc, state: retired")
	p.build().Exits(t, 0, "is not JSON", `refers to version 1 of "shop.shipping.Carrier", whose state is retired`)
	harness.WriteFile(t, filepath.Join(p.dir, "alert-rule/valid/more.jsonl"), "\n{}\n")
	p.build().Exits(t, 1, "refuses the valid example", "more.jsonl:2")
}

func TestFormatIsAssertedOnRequest(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	harness.WriteFile(t, filepath.Join(p.dir, "mail.json"), `{"type": "string", "format": "email"}`)
	harness.WriteFile(t, filepath.Join(p.dir, "bad.json"), `"nope"`)
	p.edit("subjects:\n", "subjects:\n  mail: {dialect: 2020-12, versions: [{version: 1, file: mail.json, examples: {invalid: bad.json}}]}\n")
	p.build().Exits(t, 1, "accepts the invalid example")
	p.edit("dialect", "assertFormat: true, dialect")
	p.build().Exits(t, 0)
}

func TestIDsComeFromTheRegistry(t *testing.T) {
	t.Parallel()
	registry, p := registrytest.Start(t, registrytest.Options{}), newProject(t)
	upstream := []string{"--upstream", registry.URL, "--registry", "staging"}
	registry.Register("someone-elses", harness.Record("Other"))
	registry.Register("orders-value", harness.Order(t, 1))
	p.build(upstream...).Exits(t, 1, "line 11", "--register")
	harness.Expect(t, "the versions", harness.NewClient(t, registry.URL).Get("/subjects/orders-value/versions").Body, "[1]")

	p.edit("name: example\n", "name: example\ntopics: [audit]\n")
	p.edit("version: 1}\n", "version: 1}\n          - {name: Other, subject: someone-elses, version: 1}\n")
	os.Remove(filepath.Join(p.dir, "schemacar.lock"))
	p.build(append(upstream, "--register")...).Exits(t, 0, `registry "staging"`, "8 versions")
	harness.Contains(t, p.payload(), `"subject":"orders-value","version":3,"id":4,`, "/associations/resources/-/audit?", "/associations/resources/-/orders?")

	registry.Reset()
	p.edit("          - {name: Other, subject: someone-elses, version: 1}\n", "")
	p.edit("shipments-value", "parcels-value")
	p.build(append(upstream, "--register")...).Exits(t, 1, "--supersede")
	p.build(append(upstream, "--register", "--supersede")...).Exits(t, 0)

	registry.Reset()
	registry.Register("orders-value", harness.Order(t, 2))
	p.build(append(upstream, "--register", "--supersede")...).Exits(t, 1, "line 11", "another schema under that number")
	harness.Expect(t, "the subjects", harness.NewClient(t, registry.URL).Get("/subjects").Body, `["orders-value"]`)
}

// listing replaces the manifest by one in which each subject has one version, a record of its own name.
func (p project) listing(subjects ...string) project {
	manifest := "name: a\nsubjects:\n"
	for _, name := range subjects {
		harness.WriteFile(p.t, filepath.Join(p.dir, name+".avsc"), harness.Record(name).Text)
		manifest += fmt.Sprintf("  %s: {versions: [{version: 1, file: %[1]s.avsc}]}\n", name)
	}
	harness.WriteFile(p.t, filepath.Join(p.dir, "schemacar.yaml"), manifest)
	return p
}

func TestNothingIsRegisteredInARegistryThatLostData(t *testing.T) {
	t.Parallel()
	registry, p := registrytest.Start(t, registrytest.Options{}), newProject(t)
	flags := []string{"--upstream", registry.URL, "--register"}
	p.listing("A", "B", "C").build(flags...).Exits(t, 0)
	lock := p.read("schemacar.lock")
	for _, c := range []struct{ restored, listed, says string }{
		{"", "A B C", "has id 1 for it"},
		{"A", "New A B C", "has id 2 for it"},
		{"A B", "New A B C", "has id 3 for it"},
		{"B A", "New A B", "has id 2 under this number, not id 1"},
		{"", "New", "has lost id 3"},
		{"A B", "A B New", "has lost id 3"},
	} {
		registry.Reset()
		for _, name := range strings.Fields(c.restored) {
			registry.Register(name, harness.Record(name))
		}
		subjects := func() string { return harness.NewClient(t, registry.URL).Get("/subjects").Body }
		before := subjects()
		p.listing(strings.Fields(c.listed)...).build(flags...).Exits(t, 1, c.says, "--supersede")
		harness.Expect(t, "the subjects", subjects(), before)
		harness.Expect(t, "the lock", p.read("schemacar.lock"), lock)
	}

	// A permanent delete is no loss: the registry still counts its ID.
	registry.Register("C", harness.Record("C"))
	registry.Delete("C", 0, true)
	p.build(flags...).Exits(t, 0)
	harness.Contains(t, p.payload(), `"subject":"New","version":1,"id":4,`)
}

func TestAFailedBuildCountsWhatItRegistered(t *testing.T) {
	t.Parallel()
	for refused, count := range map[string]string{
		"POST /subjects/A/versions": "0 of 3", "POST /subjects/C/versions": "2 of 3", "GET /subjects/B/versions/1": "2 of 3", "GET /schemas/ids/1": "3 of 3",
	} {
		registry := registrytest.Start(t, registrytest.Options{})
		registry.Intercept(registrytest.RefuseIf(40301, func(req *http.Request) bool {
			return req.Method+" "+req.URL.Path == refused && registry.Count("POST /subjects/A/versions") > 0
		}))
		newProject(t).listing("A", "B", "C").build("--upstream", registry.URL, "--register").Exits(t, 1, count+" new versions")
		harness.Expect(t, "the subjects", fmt.Sprint(strings.Count(harness.NewClient(t, registry.URL).Get("/subjects").Body, `"`)/2, " of 3"), count)
	}
}

func TestOutputReplacesOnlyItsOwnKind(t *testing.T) {
	t.Parallel()
	registry, p := registrytest.Start(t, registrytest.Options{}), newProject(t)
	p.build().Exits(t, 0)
	manifest, unnamed := filepath.Join(p.dir, "schemacar.yaml"), filepath.Join(p.dir, "no, ending")
	harness.WriteFile(t, unnamed, harness.ReadFile(t, p.out))
	kept := func() string {
		return harness.ReadFile(t, p.keys.Private) + harness.ReadFile(t, manifest) + harness.ReadFile(t, p.out)
	}
	before := kept()
	for out, why := range map[string]string{
		p.keys.Private: "is no bundle", manifest: "is no bundle", p.dir: "name of a file", filepath.Join(p.dir, "typo", "b.tar.gz"): "there is no folder",
	} {
		p.build("--upstream", registry.URL, "--register", "--out", out).Exits(t, 2, out, why)
		harness.Run(t, "bundle", "sign", p.out, "--key", p.keys.Private, "--out", out).Exits(t, 2, out, why)
	}
	harness.Run(t, "bundle", "sign", p.out, "--write-bytes", p.out).Exits(t, 2, "not replaced")
	harness.Run(t, "report", "--bundle", p.out, "--trust", p.keys.Public, "--out", p.out).Exits(t, 2, "not replaced")
	harness.Expect(t, "whether every file is as it was", kept() == before, true)
	harness.Expect(t, "the calls to the registry", len(registry.Requests()), 0)

	p.build("--out", unnamed).Exits(t, 0)
	harness.Serve(t, "--bundle", strings.ReplaceAll(unnamed, ",", `\,`), "--trust", p.keys.Public).Get("/schemas/ids/1").From(t, "bundle")
	link, next := filepath.Join(p.dir, "current.tar.gz"), harness.Keys(t)
	harness.Must(0, os.Symlink(p.out, link))
	harness.Run(t, "bundle", "sign", link, "--key", next.Private).Exits(t, 0)
	harness.Run(t, "bundle", "verify", p.out, "--trust", next.Public).Exits(t, 0)
}
