package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// schemaFolder writes pairs of path and text into a new folder, and returns a way to run commands there.
func schemaFolder(t *testing.T, files ...string) harness.With {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(files[i+1]), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return harness.With{Dir: dir}
}

// expectCall runs a command line, split at spaces, and looks for each text in what it prints.
func expectCall(t *testing.T, in harness.With, line string, status int, texts ...string) harness.Result {
	t.Helper()
	result := in.Run(t, strings.Fields(line)...)
	printed := result.Stdout + result.Stderr
	if result.Code != status {
		t.Errorf("%s: exit status %d, want %d\n%s", line, result.Code, status, printed)
	}
	for _, text := range texts {
		if !strings.Contains(printed, text) {
			t.Errorf("%s: no %q in\n%s", line, text, printed)
		}
	}
	return result
}

func protoMessage(body string) string { return "syntax = \"proto3\";\nmessage M {\n" + body + "\n}\n" }

func avroRecord(name, fields string) string {
	return fmt.Sprintf(`{"type": "record", "name": %q, "fields": [%s]}`, name, fields)
}

func compatVerdicts(t *testing.T, result harness.Result) (registry, data string, all compat.Result) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &all); err != nil {
		t.Fatalf("%v in %s", err, result.Stdout)
	}
	list := func(findings []compat.Finding) (text string) {
		for _, f := range findings {
			text += fmt.Sprintf("%s %s line %d;", f.Type, f.Path, f.Line)
		}
		return text
	}
	return list(all.Registry.Findings), list(all.Data.Findings), all
}

func TestCompatOnTheExample(t *testing.T) {
	example := harness.With{Dir: filepath.Join(harness.Root(), "deploy/example")}
	registry, data, _ := compatVerdicts(t, expectCall(t, example, "compat order/v4/order.proto order/v3/order.proto --json", 1))
	if registry != "FIELD_SCALAR_KIND_CHANGED #/Order/4 line 10;" || data != "FIELD_TYPE_CHANGED #/Order/4 line 10;FIELD_NUMBER_CHANGED #/Order/5 line 14;" {
		t.Errorf("got %s and %s", registry, data)
	}
	expectCall(t, example, "compat order/v3/order.proto order/v1/order.proto order/v2/order.proto", 0,
		"Data: safe", "Left out by BACKWARD: order/v1/order.proto\n", "(FORWARD, not required): the registry refuses")

	expectCall(t, example, "compat alert-rule/v2.json alert-rule/v1.json --json", 0, `"verdict": "safe"`, `"passed": true`, `"findings": []`)
	_, _, forward := compatVerdicts(t, expectCall(t, example, "compat alert-rule/v2.json alert-rule/v1.json --mode forward --json", 1))
	if f := forward.Data.Findings[0]; forward.Registry.Compatible || !strings.Contains(string(f.Witness), `"channel"`) || f.Readers != compat.OldReaders {
		t.Fatalf("got %+v", forward)
	}
	example.Stdin = strings.ReplaceAll(string(forward.Data.Findings[0].Witness), "\n", "")
	expectCall(t, example, "validate --schema alert-rule/v2.json", 0)
	expectCall(t, example, "validate --schema alert-rule/v1.json", 1)
}

func TestCompatAndValidateDocsShowWhatTheirCommandsPrint(t *testing.T) {
	for _, page := range []string{"docs/compat.md", "docs/validate.md"} {
		result := harness.With{Dir: harness.Root()}.RunDoc(t, page)
		for _, block := range harness.Blocks(t, page, "text") {
			if !strings.Contains(result.Stdout, block) {
				t.Errorf("%s shows\n%s\nbut its commands print\n%s", page, block, result.Stdout)
			}
		}
	}
}

func TestCompatGatesLevelsAndOptions(t *testing.T) {
	const open = `{"type": "object", "properties": {"a": {"type": "string"}%s}}`
	in := schemaFolder(t,
		"a.proto", protoMessage("int64 a = 1;"), "renamed.proto", protoMessage("int64 b = 1;"), "narrow.proto", protoMessage("int32 a = 1;"),
		"text.proto", protoMessage("string a = 1;"), "none.proto", protoMessage(""), "packaged.proto", protoMessage("int64 a = 1;")+"package p;",
		"WINDOWS.PROTO", "\ufeff"+strings.ReplaceAll(protoMessage("int32 a = 1;"), "\n", "\r\n"), "plain", protoMessage("int64 a = 1;"),
		"later.proto", `edition = "2024"; message M { int64 a = 1; }`, "bad.proto", protoMessage("Nothing a = 1;"), "empty.proto", "\n",
		"a.json", fmt.Sprintf(open, ""), "b.json", fmt.Sprintf(open, `, "b": {"type": "string"}`),
		"text.json", `{"type": "string"}`, "email.json", `{"type": "string", "format": "email"}`, "draft4.json", `{"maximum": 5, "exclusiveMaximum": true}`,
		"avro.json", avroRecord("R", ""),
	)
	for _, c := range []struct {
		args   string
		status int
		text   string
	}{
		{"renamed.proto a.proto", 0, "Level wire: passes"},
		{"renamed.proto a.proto --level wire-json", 1, "FIELD_SAME_NAME"},
		{"renamed.proto a.proto --level WIRE_JSON --gate registry", 0, "only because the gate"},
		{"packaged.proto a.proto --gate registry", 1, "PACKAGE_CHANGED at #/]"},
		{"narrow.proto a.proto", 1, `witness: {"a":"4294967297"}`},
		{"narrow.proto a.proto --gate registry", 0, "Registry: accepts"},
		{"none.proto a.proto", 1, "add `reserved 1;` to M"},
		{"renamed.proto a.proto none.proto", 1, "FIELD_NUMBER_REUSED"},
		{"text.proto a.proto --mode none", 0, "compares nothing"},
		{"a.proto a.proto text.proto --gate registry", 0, "would return that version unchecked"},
		{"a.proto a.proto text.proto", 1, "Data: breaks"},
		{"a.proto", 0, "no older version"},
		{"WINDOWS.PROTO a.proto", 1, "WINDOWS.PROTO:3: "},
		{"a.proto plain", 0, "Data: safe"},
		{"plain a.proto --type Protobuf", 0, "Data: safe"},
		{"later.proto a.proto", 0, "edition 2024"},
		{"a.proto a.json", 1, "SCHEMA_TYPE_CHANGED"},
		{"b.json a.json --gate registry", 1, "ADDED_TO_OPEN_CONTENT_MODEL"},
		{"b.json a.json --lenient", 0, "is added to an open object, which lenient allows"},
		{"email.json text.json", 0, "Registry: accepts"},
		{"email.json text.json --assert-format", 1, "Data: breaks"},
		{"draft4.json draft4.json --dialect draft-04", 0, "Data: safe"},
		{"draft4.json draft4.json", 2, "draft4.json"},
		{"avro.json avro.json", 0, "Data: safe"},
		{"plain a.proto", 2, "--type"},
		{"a.proto bad.proto", 2, "bad.proto:3:"},
		{"empty.proto a.proto", 2, "empty.proto is empty"},
		{"a.proto missing.proto", 2, "missing.proto"},
		{"a.proto a.proto --mode sideways", 2, "sideways"},
		{"a.proto a.proto --level source", 2, "source"},
		{"a.proto a.proto --type xml", 2, "xml"},
		{"a.proto a.proto --ref money", 2, "NAME=FILE"},
		{"a.proto a.proto --json --github", 2, "--github"},
		{"a.proto a.proto --subject s", 2, "cannot go with"},
		{"a.proto --subject s", 2, "--bundle"},
		{"a.proto --bundle b.tar.gz", 2, "--subject"},
		{"a.proto --against main", 2, "git:REF"},
	} {
		expectCall(t, in, "compat "+c.args, c.status, c.text)
	}
}

const protoOrder = `syntax = "proto3"; import "shop/money.proto"; import "google/protobuf/timestamp.proto"; message Order { Money total = 1; }`

func protoMoney(kind string) string {
	return "syntax = \"proto3\";\nmessage Money { " + kind + " cents = 1; }"
}

func TestCompatFindsReferences(t *testing.T) {
	cents := func(kind string) string { return avroRecord("Money", `{"name": "cents", "type": "`+kind+`"}`) }
	in := schemaFolder(t,
		"old/shop/v1/order.proto", protoOrder, "old/shop/money.proto", protoMoney("int64"),
		"new/shop/v1/order.proto", protoOrder, "new/shop/money.proto", protoMoney("int32"),
		"alone/order.proto", protoOrder, "alone/out.proto", `import "../old/shop/money.proto";`,
		"cycle/a.proto", `import "b.proto";`, "cycle/b.proto", `import "a.proto";`,
		"order.avsc", avroRecord("Order", `{"name": "total", "type": "Money"}`), "inline.avsc", avroRecord("Order", `{"name": "total", "type": `+cents("long")+`}`),
		"long.avsc", cents("long"), "int.avsc", cents("int"),
		"order.json", `{"properties": {"total": {"$ref": "money.json"}}}`, "number.json", `{"type": "number"}`, "integer.json", `{"type": "integer"}`,
	)
	expectCall(t, in, "compat new/shop/v1/order.proto old/shop/v1/order.proto", 1, "new/shop/money.proto:2: ")
	expectCall(t, in, "compat new/shop/v1/order.proto old/shop/v1/order.proto -I new", 1, "FIELD_TYPE_NARROWED")
	expectCall(t, in, "compat alone/order.proto old/shop/v1/order.proto", 2, `"shop/money.proto"`, "--import-path")
	expectCall(t, in, "compat alone/order.proto old/shop/v1/order.proto -I old", 0)
	expectCall(t, in, "compat alone/order.proto old/shop/v1/order.proto --ref shop/money.proto=new/shop/money.proto", 1, "FIELD_TYPE_NARROWED")
	expectCall(t, in, "compat alone/out.proto", 2, "--ref")
	expectCall(t, in, "compat cycle/a.proto", 2, "cycle")

	expectCall(t, in, "compat order.avsc order.avsc --ref Money=int.avsc --old-ref Money=long.avsc", 1, "TYPE_MISMATCH", "int.avsc:1: ")
	expectCall(t, in, "compat order.avsc order.avsc --ref Money=int.avsc", 0, "give the old ones with --old-ref")
	expectCall(t, in, "compat order.avsc inline.avsc --ref Money=long.avsc", 0, "Data: safe")
	expectCall(t, in, "compat order.avsc --ref Money=long.avsc --ref Money=int.avsc", 2, "twice")
	expectCall(t, in, "compat order.avsc", 2, "Money")
	expectCall(t, in, "compat order.json order.json --ref money.json=integer.json --old-ref money.json=number.json", 1, "TYPE_NARROWED")
}

func TestCompatAgainstGit(t *testing.T) {
	in := schemaFolder(t,
		"api/shop/order.proto", protoOrder, "api/shop/money.proto", protoMoney("int64"), "api/was.proto", protoMessage("int64 a = 1;"),
		"order.avsc", avroRecord("Order", `{"name": "n", "type": "N"}`), "n.avsc", `{"type": "fixed", "name": "N", "size": 1}`,
	)
	in.Env = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(in.Dir)}
	expectCall(t, in, "compat api/was.proto --against git:main", 2, "Git repository")
	in.Script(t, `commit() { git add -A; git -c user.name=test -c user.email=test@example.invalid commit -qm change; }
		git init -q -b main; commit; git tag v1
		sed -i.bak s/int64/int32/ api/shop/money.proto; commit
		sed -i.bak s/1/2/ n.avsc; sed s/int64/string/ api/was.proto >api/is.proto; rm api/was.proto`)
	expectCall(t, in, "compat api/shop/order.proto --against git:main", 0, "against main:api/shop/order.proto", "Data: safe")
	expectCall(t, in, "compat api/shop/order.proto --against git:v1 --against git:HEAD", 0, "Left out by BACKWARD: v1:")
	expectCall(t, in, "compat api/shop/order.proto --against git:v1 --against git:HEAD --mode BACKWARD_TRANSITIVE", 1, "api/shop/money.proto:2: ")
	expectCall(t, in, "compat order.avsc --ref N=n.avsc --against git:main", 1, "FIXED_SIZE_MISMATCH")
	expectCall(t, in, "compat api/is.proto --against git:main", 0, "main has no api/is.proto")
	expectCall(t, in, "compat api/is.proto api/was.proto --against git:main", 1, "FIELD_SCALAR_KIND_CHANGED")
	expectCall(t, in, "compat api/is.proto api/never.proto --against git:main", 2, "main:api/never.proto")
	expectCall(t, in, "compat api/is.proto --against git:mian", 2, `no commit "mian"`)
	expectCall(t, in, "compat api/is.proto --against git:--all", 2, `no commit "--all"`)
	hook := harness.With{Dir: in.Dir, Env: append([]string{"GIT_DIR=" + filepath.Join(in.Dir, ".git")}, in.Env...)}
	expectCall(t, hook, "compat api/shop/order.proto --against git:v1", 1, "FIELD_TYPE_NARROWED")
	linked := in
	linked.Dir = filepath.Join(t.TempDir(), "link")
	in.Script(t, "ln -s \"$PWD\" "+linked.Dir)
	linked.Env = append(linked.Env, "PWD="+linked.Dir)
	for _, folder := range []string{in.Dir, linked.Dir} {
		expectCall(t, linked, "compat order.avsc --against git:main --ref N="+filepath.Join(folder, "n.avsc"), 1, "FIXED_SIZE_MISMATCH")
	}
	in.Dir = filepath.Join(in.Dir, "api/shop")
	expectCall(t, in, "compat order.proto --against git:HEAD~1", 1, "FIELD_TYPE_NARROWED")
}

func TestCompatAgainstGitReadsASubmoduleAsItWasPinned(t *testing.T) {
	in := schemaFolder(t, "api/order.proto", protoOrder, "api/shop/money.proto", protoMoney("int64"))
	in.Env = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	const commit = `commit() { git add -A; git -c user.name=test -c user.email=test@example.invalid commit -qm "$1"; }; `
	in.Script(t, commit+`(cd api/shop; git init -q; commit first); git init -q -b main; commit first
		cd api/shop; sed -i.bak s/int64/string/ money.proto; commit second`)
	expectCall(t, in, "compat api/order.proto --against git:main", 1, "FIELD_NAMED_TYPE_CHANGED")
	in.Script(t, commit+"cd api/shop; rm -rf .git; git init -q; commit shallow")
	expectCall(t, in, "compat api/order.proto --against git:main", 2, "submodule api/shop", "git fetch")
}

func TestCompatRefusesAnAnswerOfTheRegistryAsASchema(t *testing.T) {
	in := schemaFolder(t, "answer.json", `{"subject": "s", "version": 1, "id": 1, "schema": "\"int\""}`, "real.json", `{"type": "object", "schema": "a note"}`)
	for _, call := range []string{"compat answer.json real.json", "compat real.json answer.json", "validate real.json --schema answer.json"} {
		expectCall(t, in, call, 2, "answer.json", "jq -r .schema")
	}
	expectCall(t, in, "compat real.json real.json", 0)
}

func TestCompatAgainstASubject(t *testing.T) {
	registry, keys := registrytest.Start(t, registrytest.Options{}), harness.Keys(t)
	registry.Register("money", schema.Definition{Type: schema.Protobuf, Text: protoMoney("int64")})
	registry.Register("orders", schema.Definition{Type: schema.Protobuf, Text: protoOrder, References: []schema.Reference{{Name: "shop/money.proto", Subject: "money", Version: 1}}})
	for _, kind := range []string{"long", "string", "int"} {
		registry.Register("counts", schema.Definition{Text: `"` + kind + `"`})
	}
	registry.Delete("counts", 2, false)
	registry.SetConfig("counts", `{"compatibility": "FORWARD_TRANSITIVE"}`)
	in := schemaFolder(t, "order.proto", protoOrder, "shop/money.proto", protoMoney("string"), "double.avsc", `"double"`, "int.avsc", `{"type": "int"}`)
	bundle := harness.Pull(t, registry.URL, keys)
	for _, from := range []string{" --upstream " + registry.URL, " --bundle " + bundle + " --trust " + keys.Public} {
		expectCall(t, in, "compat order.proto --subject orders"+from, 1, "against orders version 1, BACKWARD", "FIELD_NAMED_TYPE_CHANGED")
		expectCall(t, in, "compat int.avsc --subject counts"+from, 0, "against counts version 1, counts version 3, FORWARD_TRANSITIVE")
		expectCall(t, in, "compat double.avsc --subject counts"+from, 1, "old readers (counts version 3)")
		expectCall(t, in, "compat double.avsc --subject counts --mode backward"+from, 0, "Left out by BACKWARD: counts version 1\n")
		expectCall(t, in, "compat int.avsc --subject new"+from, 0, `subject "new" has no version`)
	}
	call := "compat int.avsc --subject counts "
	for _, wrong := range []string{"/api", "/subjects"} {
		expectCall(t, in, call+"--timeout 1s --upstream "+registry.URL+wrong, 1, "schemacar: ")
	}
	expectCall(t, in, call+"--bundle "+bundle, 2, "--trust")
	expectCall(t, in, call+"--bundle "+bundle+" --trust "+harness.Keys(t).Public, 1, "refused")

	call += "--timeout 30s --upstream " + registry.URL
	registry.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if strings.HasPrefix(req.URL.Path, "/config") {
			registrytest.Refuse(40301)(w, req, next)
		} else {
			next.ServeHTTP(w, req)
		}
	})
	expectCall(t, in, call, 1, "give --mode")
	expectCall(t, in, call+" --mode forward", 0, "only the flags count")
	registry.Stop()
	expectCall(t, in, strings.Replace(call, "30s", "300ms", 1), 1, "unavailable")
}

func TestCompatAnnotationsAndHostileText(t *testing.T) {
	const name = `50%\n::error::\u001b[2J`
	in := schemaFolder(t,
		"api/a,b.proto", protoMessage("int32 a = 1;"), "api/old.proto", protoMessage("int64 a = 1;"),
		"api/old.json", `{"properties": {"`+name+`": {"type": "number"}}}`, "api/new.json", `{"properties": {"`+name+`": {"type": "integer"}}}`,
	)
	in.Env, in.Dir = []string{"GITHUB_WORKSPACE=" + in.Dir}, filepath.Join(in.Dir, "api")
	expectCall(t, in, "compat a,b.proto old.proto --github", 1, "::error file=api/a%2Cb.proto,line=3,title=Data FIELD_TYPE_NARROWED::new readers")
	expectCall(t, in, "compat a,b.proto old.proto --github --gate registry", 0, "::warning file=")
	for flag, shown := range map[string]string{"": "50%", "--github": "50%25"} {
		out := expectCall(t, in, "compat new.json old.json "+flag, 1, shown).Stdout
		if strings.Contains(out, "\n::error::") || strings.Contains(out, "\x1b") {
			t.Errorf("got %q", out)
		}
	}
}

func TestCompatEndsOnSchemasBuiltToExplode(t *testing.T) {
	const depth = 50_000
	in := schemaFolder(t,
		"deep.proto", strings.Repeat("message M {", depth)+strings.Repeat("}", depth),
		"deep.json", strings.Repeat(`{"items":`, depth)+"{}"+strings.Repeat("}", depth),
		"deep.avsc", strings.Repeat(`{"type":"array","items":`, depth)+`"int"`+strings.Repeat("}", depth),
	)
	for _, file := range []string{"deep.proto", "deep.json", "deep.avsc"} {
		expectCall(t, in, "compat "+file+" "+file, 2, "256")
	}
}

func TestCompatGivesEachSideItsOwnImports(t *testing.T) {
	in := schemaFolder(t,
		"old/p.proto", protoOrder, "old/lib/shop/money.proto", protoMoney("int64"),
		"new/p.proto", protoOrder, "new/lib/shop/money.proto", protoMoney("int32"),
		"lib1/shop/money.proto", protoMoney("int64"), "lib2/shop/money.proto", protoMoney("int32"),
	)
	const call = "compat new/p.proto old/p.proto "
	expectCall(t, in, call+"-I new/lib -I old/lib", 1, "FIELD_TYPE_NARROWED")
	expectCall(t, in, call+"-I old/lib -I new/lib", 1, "FIELD_TYPE_NARROWED")
	expectCall(t, in, call+"-I new/lib", 2, "old/lib/shop/money.proto differs", "--old-ref")
	expectCall(t, in, call+"-I old/lib", 2, "new/lib/shop/money.proto differs")
	expectCall(t, in, call+"-I lib2 -I lib1", 2, "lib1/shop/money.proto differs")
	expectCall(t, in, call+"-I lib2 -I lib1 --old-ref shop/money.proto=lib1/shop/money.proto", 1, "FIELD_TYPE_NARROWED")
	expectCall(t, in, call+"-I lib1", 0, "Data: safe")
}

func TestCompatAgainstGitNeverTakesANewFileForAnOldOne(t *testing.T) {
	in := schemaFolder(t,
		"a.proto", protoMessage("int64 a = 1;"), "b.proto", protoMessage("int32 a = 1;"),
		"order.proto", protoOrder, "lib/shop/money.proto", protoMoney("int64"), "uses.proto", `import "dep.proto";`,
	)
	in.Env = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	in.Script(t, `git init -q; git add -A; git -c user.name=test -c user.email=test@example.invalid commit -qm first
		cp b.proto a.proto; mv lib vendor; sed -i.bak s/int64/int32/ vendor/shop/money.proto; cp b.proto vendor/dep.proto`)
	expectCall(t, in, "compat a.proto b.proto --against git:HEAD", 2, "one file in each call")
	expectCall(t, in, "compat a.proto a.proto --against git:HEAD", 1, "FIELD_TYPE_NARROWED")
	expectCall(t, in, "compat order.proto -I vendor --against git:HEAD", 1, "FIELD_TYPE_NARROWED")
	expectCall(t, in, "compat order.proto -I vendor -I lib --against git:HEAD", 1, "FIELD_TYPE_NARROWED")
	expectCall(t, in, "compat uses.proto -I vendor --against git:HEAD", 0, "Data: safe")
}

func TestCompatFindsABreakAmongManyChanges(t *testing.T) {
	version := func(n int, field, unit string) string {
		return avroRecord("R", numbered(n, field, ",")+`, {"name": "at", "type": {"type": "long", "logicalType": "timestamp-`+unit+`"}}`)
	}
	const dropped, added = `{"name": "was%", "type": ["null", "string"], "default": null}`, `{"name": "is%", "type": ["null", "long"], "default": null}`
	for _, n := range []int{100, 2000} {
		in := schemaFolder(t, "old.avsc", version(n, dropped, "millis"), "new.avsc", version(n, added, "micros"), "same.avsc", version(n, added, "millis"))
		expectCall(t, in, "compat new.avsc old.avsc", 1, "Data: breaks", "TIME_UNIT_CHANGED")
		if n == 100 {
			expectCall(t, in, "compat same.avsc old.avsc", 0, "Data: safe")
		}
	}
}

func TestCompatFailsACheckThatRanOutOfSteps(t *testing.T) {
	ring := func(name string, n int) string {
		return `syntax = "proto3";` + numbered(n, "message "+name+"% { "+name+"+ next = 1; }", "") + fmt.Sprintf("message %s%d { %[1]s1 next = 1; }", name, n+1)
	}
	const holder = `syntax = "proto3"; import "a.proto"; import "b.proto"; message M { %s1 ring = 1; }`
	fanOut := func(leaf string) string {
		return `{"$ref": "#/definitions/d1", "definitions": {` +
			numbered(60, `"d%": {"allOf": [{"$ref": "#/definitions/d+"}, {"$ref": "#/definitions/d+"}]}`, ",") + `, "d61": {"patternProperties": {"a": ` + leaf + `}}}}`
	}
	deep := numbered(2100, `"d%": {"items": {"$ref": "#/definitions/d+"}}`, ",")
	in := schemaFolder(t,
		"old.avsc", avroRecord("R", numbered(3000, `{"name": "was%", "type": "string"}`, ",")),
		"new.avsc", avroRecord("R", numbered(3000, `{"name": "is%", "type": "int", "default": 0}`, ",")),
		"untried-old.avsc", avroRecord("R", `{"name": "f", "type": {"type": "fixed", "name": "F", "size": 999999}}, {"name": "n", "type": "long"}`),
		"untried-new.avsc", avroRecord("R", `{"name": "n", "type": "float"}`),
		"a.proto", ring("A", 498), "b.proto", ring("B", 502), "old.proto", fmt.Sprintf(holder, "A"), "new.proto", fmt.Sprintf(holder, "B"),
		"old.json", fanOut(`{"type": "number"}`), "new.json", fanOut(`{"type": "integer"}`),
		"deep.json", `{"$ref": "#/definitions/d1", "definitions": {`+deep+`, "d2101": true}}`,
		"deeper.json", `{"$ref": "#/definitions/d1", "definitions": {`+deep+`, "d2101": {"title": "end"}}}`,
	)
	for _, pair := range []string{"new.avsc old.avsc", "untried-new.avsc untried-old.avsc", "new.json old.json"} {
		expectCall(t, in, "compat "+pair, 1, "Data: unknown", "TOO_COMPLEX", "FAIL: the check stopped")
		expectCall(t, in, "compat --gate registry "+pair, 0, "only because the gate")
	}
	expectCall(t, in, "compat --github new.proto old.proto", 1, "::error file=new.proto,line=1,title=Data TOO_COMPLEX")
	expectCall(t, in, "compat --gate registry deeper.json deep.json", 1, "Registry: may or may not accept", "FAIL: the check stopped")
}

func TestARelativeReferenceUnderAURN(t *testing.T) {
	const code = `"properties": {"code": {"$ref": "./code.json"}}`
	in := schemaFolder(t,
		"root.json", `{"$id": "urn:x:y", `+code+`}`, "code.json", `{"type": "string"}`,
		"nested.json", `{"allOf": [{"$id": "urn:x:y", `+code+`}]}`, "draft4.json", `{"$schema": "draft-04", "id": "tag:x,2024:y", `+code+`}`,
		"inline.json", `{"$id": "urn:x:y", "definitions": {"c": {"$id": "code.json", "type": "string"}}, `+code+`}`,
	)
	in.Stdin = `{"code": "a"}` + "\n" + `{"code": 1}`
	for _, file := range []string{"root.json", "nested.json", "draft4.json"} {
		expectCall(t, in, "compat "+file+" "+file, 0, "Data: safe")
		expectCall(t, in, "compat --ref code.json=code.json "+file+" "+file, 0, "Data: safe")
		expectCall(t, in, "validate --ref code.json=code.json --schema "+file, 1, "stdin:2: at #/code", "1 valid, 1 invalid")
	}
	expectCall(t, in, "validate --schema inline.json", 1, "stdin:2: at #/code", "1 valid, 1 invalid")
}

func TestTextThatIsNotUTF8IsRefused(t *testing.T) {
	const cafe = "caf\xe9"
	in := schemaFolder(t,
		"bad.avsc", "{\"type\": \"string\",\n\"doc\": \""+cafe+`"}`, "bad.json", "{\n\"title\": \""+cafe+`"}`, "bad.proto", "\n// "+cafe,
		"good.avsc", avroRecord("R", `{"name": "a", "type": "string"}`), "good.json", "{}", "good.proto", protoMessage("string a = 1;"),
		"schema/schemacar.yaml", "name: n\nsubjects:\n  s:\n    versions:\n      - {version: 1, file: ../bad.avsc}\n", "manifest/schemacar.yaml", "\nname: "+cafe,
	)
	in.Stdin = `{"a": "` + cafe + `"}`
	for _, ending := range []string{".avsc", ".json", ".proto"} {
		expectCall(t, in, "compat bad"+ending, 2, "bad"+ending+":2: the text is not UTF-8")
		expectCall(t, in, "validate --schema good"+ending, 1, "stdin:1: at #: the text is not UTF-8")
	}
	for _, folder := range []string{"schema", "manifest"} {
		expectCall(t, in, "bundle build "+folder+" --out b.tar.gz --key "+harness.Keys(t).Private, 2, "2: the text is not UTF-8")
	}
}
