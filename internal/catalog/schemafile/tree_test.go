package schemafile

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/compat"
)

// inRepository makes the working folder a repository whose one commit has the pairs of path and text. A text "-> x" is a link.
func inRepository(t testing.TB, files ...string) *Commit {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	for i := 0; i < len(files); i += 2 {
		err := os.MkdirAll(filepath.Dir(files[i]), 0o755)
		if target, isLink := strings.CutPrefix(files[i+1], "-> "); err == nil && isLink {
			err = os.Symlink(target, files[i])
		} else if err == nil {
			err = os.WriteFile(files[i], []byte(files[i+1]), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if out, err := exec.Command("sh", "-ec", "git init -q; git add -A; git -c gc.auto=0 -c maintenance.auto=false -c user.name=t -c user.email=t@example.invalid commit -qm first").CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	commit, err := OpenCommit(t.Context(), ".", "HEAD")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(commit.Close)
	return commit
}

// expectImports loads each file from the disk, and then from the commit alone. It wants
// the imports as NAME=FILE, in a schema that parses, or else the parts of an error after a "!".
func expectImports(t *testing.T, commit *Commit, wants map[string]string) {
	t.Helper()
	for _, from := range []*Commit{nil, commit} {
		for path, want := range wants {
			source, err := Loader{Commit: from}.Load(path)
			if err == nil {
				_, err = compat.Check(source, nil, compat.Options{})
			}
			var got []string
			for _, imported := range source.Imports {
				got = append(got, imported.Name+"="+strings.TrimPrefix(imported.File, "HEAD:"))
			}
			if !strings.HasPrefix(want, "!") && (err != nil || strings.Join(got, " ") != want) {
				t.Errorf("%s (commit: %t): got %v, %v; want %s", path, from != nil, got, err, want)
			}
			for _, part := range strings.Split(want, "!")[1:] {
				if err == nil || !strings.Contains(strings.ReplaceAll(err.Error(), "HEAD:", ""), part) {
					t.Errorf("%s (commit: %t): got %v, %v; want an error with %s", path, from != nil, got, err, part)
				}
			}
		}
		if _, err := git(t.Context(), ".", "rm", "-qr", "--ignore-unmatch", "."); err != nil {
			t.Fatal(err)
		}
	}
}

func record(name string, types ...string) string {
	for i, kind := range types {
		if !strings.ContainsAny(kind, "{[") {
			kind = `"` + kind + `"`
		}
		types[i] = fmt.Sprintf(`{"name": "f%d", "type": %s}`, i, kind)
	}
	return fmt.Sprintf(`{"type": "record", "name": %q, "fields": [%s]}`, name, strings.Join(types, ", "))
}

func TestAvroTypesAreFoundByNearnessOrSameness(t *testing.T) {
	expectImports(t, inRepository(t,
		"v1/order.avsc", record("a.Order", "Money"), "v1/money.avsc", record("a.Money", "int"),
		"v2/order.avsc", record("a.Order", `["null", {"type": "array", "items": "Money"}]`, "Plain"), "v2/types/money.json", record("a.Money", "long"),
		"v3/order.avsc", record("a.Order", "Money", "b.Lost", "b.Gone"),
		"v4/order.avsc", record("a.Order", "Money"), "v4/money.avsc", `{"type": "record", "namespace": "a", "name": "Money", "fields": [}`,
		"v5/order.avsc", record("a.Order", "Money"), "v5/money.json", `{"type": "record", "name": "a.Money", "fields": [],}`,
		"plain.avsc", "// no namespace\n"+record("Plain"),
		"same/user.avsc", record("User", "s.Tag", "s.Post"), "same/a.avsc", record("s.Post", record("Tag", "int")),
		"same/tag.avsc", `{"doc": "more", "name": "Tag", "namespace": "s", "fields": [{"type": "int", "name": "f0"}], "type": "record"}`,
		"deep/user.avsc", record("User", "Outer"), "deep/a/outer.avsc", record("Outer", "Inner"), "deep/a/inner.avsc", record("Inner", "int"),
		"deep/b/outer.avsc", record("Outer", "Inner"), "deep/b/inner.avsc", record("Inner", "long"),
		"ring/a.avsc", record("A", `["null", "B"]`), "ring/b.avsc", record("B", `["null", "A"]`),
		"idl.avdl", "protocol P {}",
	), map[string]string{
		"v1/order.avsc":  "a.Money=v1/money.avsc",
		"v2/order.avsc":  "a.Money=v2/types/money.json Plain=plain.avsc",
		"v3/order.avsc":  `!"a.Money" could be in v1/money.avsc or v2/types/money.json!v3/order.avsc:1: the type "b.Lost"!"b.Gone"`,
		"v4/order.avsc":  "!v4/money.avsc:1: ",
		"v5/order.avsc":  "!v5/money.json:1: ",
		"same/user.avsc": "s.Tag=same/tag.avsc s.Post=same/a.avsc",
		"deep/user.avsc": `!"Outer" could be in`,
		"ring/a.avsc":    "B=ring/b.avsc",
		"idl.avdl":       "!avro-tools.jar idl2schemata",
	})
}

func imports(names ...string) (text string) {
	for _, name := range names {
		text += fmt.Sprintf("import %q;\n", name)
	}
	return `syntax = "proto3";` + text
}

func TestProtobufImportsAreFoundBelowTheirRoots(t *testing.T) {
	const a, b = `syntax = "proto3"; message A {}`, `syntax = "proto3"; message B {}`
	expectImports(t, inRepository(t,
		"v2/buf.yaml", "version: v2\nmodules: [{path: api}, {path: lib}]\ndeps: [buf.build/x/y]",
		"v2/api/p/m.proto", imports("x.proto", "google/protobuf/any.proto"), "v2/lib/x.proto", a, "v2/api/p/x.proto", b, "v2/api/dep.proto", imports("y/y.proto", "z.proto"),
		"beta/buf.yaml", "version: v1beta1\nbuild: {roots: [api, lib]}", "beta/api/m.proto", imports("x.proto"), "beta/lib/x.proto", a, "beta/other/x.proto", b,
		"work/buf.work.yaml", "version: v1\ndirectories: [api, lib]", "work/api/m.proto", imports("x.proto"), "work/lib/x.proto", a, "work/other/x.proto", b,
		"v1/buf.yaml", "version: v1", "v1/p/m.proto", imports("x.proto"), "v1/x.proto", a, "v1/p/x.proto", b,
		"tab/buf.yaml", "build:\n\troots: [a]", "tab/m.proto", imports("x.proto"),
		"maven/app/src/main/proto/m.proto", imports("shop/s.proto"), "maven/lib/src/main/proto/shop/s.proto", a, "far/shop/s.proto", b,
		"torn/m.proto", imports("shop/s.proto"), "linked/m.proto", imports("in/x.proto"), "linked/in", "-> ../v1",
	), map[string]string{
		"v2/api/p/m.proto":                 "x.proto=v2/lib/x.proto",
		"v2/api/dep.proto":                 `!"y/y.proto"!"z.proto"!buf export`,
		"beta/api/m.proto":                 "x.proto=beta/lib/x.proto",
		"work/api/m.proto":                 "x.proto=work/lib/x.proto",
		"v1/p/m.proto":                     "x.proto=v1/x.proto",
		"tab/m.proto":                      "!tab/buf.yaml, line 2: this line is indented with a tab",
		"maven/app/src/main/proto/m.proto": "shop/s.proto=maven/lib/src/main/proto/shop/s.proto",
		"torn/m.proto":                     "!could be in far/shop/s.proto or maven/lib",
		"linked/m.proto":                   "in/x.proto=linked/in/x.proto",
	})
}

func refs(id string, targets ...string) string {
	for i, target := range targets {
		targets[i] = fmt.Sprintf(`"p%d": {"$ref": %q}`, i, target)
	}
	return fmt.Sprintf(`{"$id": %q, "type": "object", "definitions": {"d": true}, "properties": {%s}}`, id, strings.Join(targets, ", "))
}

func TestRefsAreFoundByPathAndByID(t *testing.T) {
	expectImports(t, inRepository(t,
		"a/paths.json", refs("", "../b/my%20text.yml#/definitions/d", "file://common.json", "/b/leaf", "http://json-schema.org/draft-07/schema#"),
		"b/my text.yml", "definitions:\n  d: {type: string}", "a/common.json", `{"type": "string"}`, "b/leaf.json", "{}",
		"a/ids.json", refs("https://x.example/v1/ids", "money", "urn:x:y"), "b/m.json", refs("https://x.example/v1/money"), "b/u.json", refs("urn:x:y"),
		"a/rooted.json", refs("", "/f/1.0.0#"), "b/f/1.0.0.yaml", "$id: /f/1.0.0\ntype: string", "b/f/current.yaml", "$id: /f/1.0.0\ntype: integer",
		"a/self.json", refs("", "self.json#/definitions/d", "./self.json", "./#/definitions/d"),
		"a/both.json", refs("", "common.json", "../b/user.json"), "b/user.json", refs("", "common.json"), "b/common.json", `{"type": "integer"}`,
		"ring/a.json", refs("", "b.json"), "ring/b.json", refs("", "a.json"),
		"a/lost.json", refs("", "gone.json", "https://x.example/gone", "twin"), "t/1.json", refs("twin"), "t/2.json", refs("twin", "#"),
		"a/idle.json", `{"definitions": {"unused": {"$ref": "gone.json"}}, "default": {"$ref": "common.json"}}`,
		"a/site.json", refs("", "https://x.example/b/leaf.json"), "a/elsewhere.json", refs("", "https://x.example/b/m.json", "https://x.example/common.json"),
		"a/tab.yaml", "type: object\nproperties:\n\ta: true",
	), map[string]string{
		"a/paths.json":     "../b/my%20text.yml=b/my text.yml file://common.json=a/common.json /b/leaf=b/leaf.json",
		"a/ids.json":       "money=b/m.json urn:x:y=b/u.json",
		"a/rooted.json":    "/f/1.0.0=b/f/1.0.0.yaml",
		"a/self.json":      "",
		"a/both.json":      "common.json=a/common.json file:../b/common.json=b/common.json ../b/user.json=b/user.json",
		"ring/a.json":      "a.json=ring/a.json b.json=ring/b.json",
		"a/lost.json":      `!"gone.json"!"https://x.example/gone"!"twin" could be in t/1.json or t/2.json`,
		"a/idle.json":      "",
		"a/site.json":      "https://x.example/b/leaf.json=b/leaf.json",
		"a/elsewhere.json": `!/b/m.json" is neither!/common.json" is neither`,
		"a/tab.yaml":       "!a/tab.yaml, line 3: this line is indented with a tab",
	})
}

func TestWrittenReferencesWin(t *testing.T) {
	inRepository(t,
		"order.json", refs("", "./money.json", "order.json"), "money.json", "{}", "other.json", "true",
		"order.avsc", record("Order", "Money"), "money.avsc", record("Money"), "far/both.avsc", "["+record("Other")+","+record("Money", "int")+"]",
	)
	for path, written := range map[string][]Ref{
		"order.json": {{"money.json", "other.json"}, {"order.json", "other.json"}},
		"order.avsc": {{"Other", "far/both.avsc"}},
	} {
		source, err := Loader{Refs: written}.Load(path)
		if text, _ := os.ReadFile(path); err != nil || source.Text != string(text) || len(source.Imports) == 0 {
			t.Fatalf("%s: got %+v, %v", path, source, err)
		}
		for _, imported := range source.Imports {
			if imported.File != written[0].File {
				t.Errorf("%s got %s from %s", path, imported.Name, imported.File)
			}
		}
	}
}

func TestAWrittenNameDoesNotStandForOneInAnotherFolder(t *testing.T) {
	inRepository(t, "a/order.json", refs("", "money.json", "../money.json"), "money.json", "{}", "other.json", "true")
	source, err := Loader{Refs: []Ref{{"money.json", "other.json"}}}.Load("a/order.json")
	if err != nil || len(source.Imports) != 2 || source.Imports[1].File != "money.json" {
		t.Errorf("got %+v, %v", source.Imports, err)
	}
}

func TestRespellLeavesDataAlone(t *testing.T) {
	const text = `{"const": {"$ref": "s.json#/x"}, "properties": {"const": {"$ref": "%s#/x"}, "b": {"$ref": "t.json"}}}`
	if got := Respell(fmt.Sprintf(text, "s.json"), "s.json", ""); got != fmt.Sprintf(text, "") {
		t.Error(got)
	}
}

func TestARefDoesNotLeaveTheRepository(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "private.json")
	if err := os.WriteFile(outside, []byte("{}"), 0o644); err != nil {
		t.Fatal(err)
	}
	expectImports(t, inRepository(t, "up.json", refs("", strings.Repeat("../", 20)+outside[1:]), "absolute.json", refs("", "file://"+outside)),
		map[string]string{"up.json": "!is neither the path", "absolute.json": "!is neither the path"})
}

func TestFilesAreToldFromOtherJSONAndYAML(t *testing.T) {
	const object = `{"type": "object"}`
	commit := inRepository(t,
		"a.AVSC", `"int"`, "avro.json", record("R"), "house.json", `{"$schema": "http://house.example/1", "self": {}, "type": "object"}`,
		"v/1.0.0", `{"$schema": "http://json-schema.org/draft-04/schema#"}`, "s.yml", "enum: [a]", "t.json", `{"type": "object", "required": ["a"], "meta": 1}`, "p/m.proto", imports(), "idl.avdl", "protocol P {}",
		"cut.json", `{"$schema": "https://json-schema.org/draft-07/schema",`, "latin.json", "{\"title\": \"\xe9\", \"type\": \"object\"}", "latest.yml", "-> s.yml",
		"package.json", `{"name": "x", "type": "module"}`, "geo.json", `{"type": "Feature", "properties": {"type": "string", "a": {"b": 1}}}`,
		"value.json", `{"type": "string", "value": "a"}`, "example.json", `{"$schema": "house.json", "a": "b"}`, "list.json", "[1]", "tsconfig.json", "{,}",
		"api.yaml", "swagger: '2.0'\ndefinitions: {a: {type: string}}", "ci.yml", "on: push\njobs: {}", "chart.yaml", "{{ if }}", "data.avro", "Obj\x01\xff",
		"Makefile", "all:", ".hidden/a.json", object, "node_modules/a.json", object, "p/google/protobuf/any.proto", imports(),
		"p/buf.yaml", "version: v1\nbuild: {excludes: [old]}", "p/old/m.proto", imports(), "dangling.json", "-> nothing",
	)
	const want = "a.AVSC:AVRO avro.json:AVRO cut.json:JSON house.json:JSON idl.avdl: latin.json:JSON p/m.proto:PROTOBUF s.yml:JSON t.json:JSON v/1.0.0:JSON"
	for _, from := range []*Commit{nil, commit} {
		files, err := Loader{Commit: from}.Tree(".").Files()
		var got []string
		for _, f := range files {
			got = append(got, fmt.Sprintf("%s:%s", f.Path, f.Type))
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("commit: %t: got %v, %v", from != nil, got, err)
		}
	}
}

// BenchmarkTree finds every reference of chains that are 60 deep. The time for a file must not grow with their number.
func BenchmarkTree(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var files []string
			for i := range n / 3 {
				avro, proto, json := record(fmt.Sprint("T", i)), imports(), refs(fmt.Sprint("urn:t:", i))
				if i%60 > 0 {
					avro, proto, json = record(fmt.Sprint("T", i), fmt.Sprint("T", i-1)), imports(fmt.Sprintf("t%d.proto", i-1)), refs(fmt.Sprint("urn:t:", i), fmt.Sprint("urn:t:", i-1))
				}
				name := fmt.Sprintf("team%d/t%d", i%7, i)
				files = append(files, name+".avsc", avro, name+".proto", proto, name+".json", json)
			}
			for name, from := range map[string]*Commit{"disk": nil, "commit": inRepository(b, files...)} {
				b.Run(name, func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						findAll(b, Loader{Commit: from}.Tree("."), n/3*3)
					}
				})
			}
		})
	}
}

func findAll(b *testing.B, tree *Tree, want int) {
	files, err := tree.Files()
	if len(files) != want {
		b.Fatal(len(files), err)
	}
	for _, f := range files {
		for _, r := range tree.References(f) {
			if r.Err != nil {
				b.Fatal(r.Err)
			}
		}
	}
}
