package release_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/test/harness"
)

// projectOf returns a folder with these files, and no manifest.
func projectOf(t *testing.T, files map[string]string) project {
	p := project{t, filepath.Join(t.TempDir(), "our contracts"), filepath.Join(t.TempDir(), "b.tar.gz"), harness.Keys(t)}
	for name, text := range files {
		harness.WriteFile(t, filepath.Join(p.dir, name), text)
	}
	return p
}

func (p project) init(flags ...string) harness.Result {
	return harness.Run(p.t, append([]string{"init", p.dir, "--rate", "10000"}, flags...)...)
}

// expectSubjects compares the manifest with lines of the form "subject: file file".
func (p project) expectSubjects(want ...string) {
	p.t.Helper()
	var got []string
	for _, s := range harness.Must(manifest.Load(p.dir)).Subjects {
		line := s.Name + ":"
		for _, v := range s.Versions {
			line += " " + v.File
		}
		got = append(got, line)
	}
	slices.Sort(got)
	slices.Sort(want)
	harness.Expect(p.t, "the manifest", "\n"+strings.Join(got, "\n"), "\n"+strings.Join(want, "\n"))
}

func avroRecord(name string, fieldTypes ...string) string {
	var fields []string
	for i, fieldType := range fieldTypes {
		fields = append(fields, fmt.Sprintf(`{"name":"f%d","type":["null",%q],"default":null}`, i, fieldType))
	}
	return fmt.Sprintf(`{"type":"record","namespace":"shop","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func protoFile(pkg, body string) string {
	return `syntax = "proto3"; package ` + pkg + "; " + body
}

func draft7(members string) string {
	return `{"$schema":"http://json-schema.org/draft-07/schema#",` + members + "}"
}

func TestInitNamesSubjectsAndOrdersVersions(t *testing.T) {
	t.Parallel()
	text := func(most int) string { return draft7(fmt.Sprintf(`"type":"string","maxLength":%d`, most)) }
	p := projectOf(t, map[string]string{
		"src/avro/money/v1.avsc":           avroRecord("Money", "long"),
		"src/avro/money/v2.avsc":           avroRecord("Money", "long", "string"),
		"src/avro/money/v10.avsc":          avroRecord("Money", "long", "string", "int"),
		"src/avro/orders-value.avsc":       avroRecord("Order", "Money"),
		"src/avro/user.v1.avsc":            avroRecord("UserV1"),
		"src/avro/user.v2.avsc":            avroRecord("UserV2"),
		"src/avro/eu/tax.avsc":             avroRecord("Tax", "int"),
		"src/avro/us/tax.avsc":             avroRecord("Tax", "long"),
		"src/proto/shop/money.proto":       protoFile("shop", "message Money {}"),
		"src/proto/shop/v1/cart.proto":     protoFile("shop.v1", `import "shop/money.proto"; message Cart { Money m = 1; }`),
		"src/proto/shop/v2/cart.proto":     protoFile("shop.v2", "message Cart {}"),
		"src/proto/refund/v1/refund.proto": protoFile("shop", "message Refund {}"),
		"src/proto/refund/v2/refund.proto": protoFile("shop", "message Refund { int32 n = 1; }"),
		"src/schemas/name/1.9.0.json":      text(1),
		"src/schemas/name/1.10.0.json":     text(2),
		"src/schemas/bill.v1.schema.json":  draft7(`"$ref":"name/1.9.0.json"`),
		"src/schemas/errors/404.json":      text(3),
		"src/schemas/errors/500.json":      text(4),
		"src/schemas/iso-8859-1.json":      text(7),
		"src/schemas/iso-8859-2.json":      text(8),
		"src/schemas/tie/v1.json":          text(5),
		"src/schemas/tie/1.json":           text(6),
		"src/schemas/note.yaml":            "$schema: http://json-schema.org/draft-07/schema#\ntype: string\n",
		"src/schemas/example.json":         `{"name":"x"}`,
		"package.json":                     `{"name":"x","type":"module"}`,
		"README.md":                        "# Contracts",
	})
	harness.Expect(t, "the warnings", p.init().Exits(t, 0, "19 subjects, 23 versions", "bundle build '"+p.dir+"' --check").Stderr, "")
	p.expectSubjects(
		"shop.Money: src/avro/money/v1.avsc src/avro/money/v2.avsc src/avro/money/v10.avsc",
		"orders-value: src/avro/orders-value.avsc",
		"shop.UserV1: src/avro/user.v1.avsc", "shop.UserV2: src/avro/user.v2.avsc",
		"eu.tax: src/avro/eu/tax.avsc", "us.tax: src/avro/us/tax.avsc",
		"shop/money.proto: src/proto/shop/money.proto",
		"shop/v1/cart.proto: src/proto/shop/v1/cart.proto", "shop/v2/cart.proto: src/proto/shop/v2/cart.proto",
		"refund: src/proto/refund/v1/refund.proto src/proto/refund/v2/refund.proto",
		"name: src/schemas/name/1.9.0.json src/schemas/name/1.10.0.json",
		"bill: src/schemas/bill.v1.schema.json", "note: src/schemas/note.yaml",
		"iso-8859-1: src/schemas/iso-8859-1.json", "iso-8859-2: src/schemas/iso-8859-2.json",
		"errors.404: src/schemas/errors/404.json", "errors.500: src/schemas/errors/500.json",
		"src.schemas.tie.1.json: src/schemas/tie/1.json", "src.schemas.tie.v1.json: src/schemas/tie/v1.json",
	)
	harness.Expect(t, "whether references are written", strings.Contains(p.read(manifest.Name), "references"), false)
	harness.Expect(t, "the number of entries in the folder, which has no lock", len(harness.Must(os.ReadDir(p.dir))), 4)
	p.build().Exits(t, 0, `bundle "our contracts"`)
	harness.Contains(t, p.payload(), `{"name":"shop.Money","subject":"shop.Money","version":3}`, `{"name":"name/1.9.0.json","subject":"name","version":1}`)
}

func TestInitNamesFilesWithOddPaths(t *testing.T) {
	t.Parallel()
	p := projectOf(t, map[string]string{"v1.avsc": `"int"`, "v2.avsc": `"long"`, ":.eu:a\tb.avsc": `"string"`})
	p.init().Exits(t, 0)
	p.expectSubjects("our contracts: v1.avsc v2.avsc", "_.eu_a_b: :.eu:a\tb.avsc")
	p.build().Exits(t, 0)
}

func TestInitLeavesOutWhatCannotBeBuilt(t *testing.T) {
	t.Parallel()
	invalid := map[string][2]string{ // the text, and a part of the reason
		"cut.avsc":      {`{"type":"record","name":"Cut","fields":[`, "cut.avsc"},
		"lost.avsc":     {avroRecord("Lost", "Nowhere"), "Nowhere"},
		"user.avsc":     {avroRecord("User", "Lost"), "lost.avsc"},
		"good/v2.avsc":  {avroRecord("Good", "int", "lnog"), "lnog"},
		"twice.proto":   {protoFile("p", "message M { int32 a = 1; int32 b = 1; }"), "same tag"},
		"imports.proto": {protoFile("p", `import "twice.proto";`), "twice.proto"},
		"typo.json":     {draft7(`"type":"strnig"`), "strnig"},
		"a.json":        {draft7(`"items":{"$ref":"b.json"}`), "b.json"},
		"b.json":        {draft7(`"items":{"$ref":"a.json"}`), "a.json"},
	}
	files := map[string]string{"good/v1.avsc": avroRecord("Good", "int"), "good/v3.avsc": avroRecord("Good", "int", "long")}
	for name, file := range invalid {
		files[name] = file[0]
	}
	p := projectOf(t, files)
	lines := slices.Collect(strings.Lines(p.init().Exits(t, 0).Stderr))
	harness.Expect(t, fmt.Sprint("the number of warnings in ", lines), len(lines), len(invalid))
	for i, name := range slices.Sorted(maps.Keys(invalid)) {
		harness.Contains(t, lines[i], "left out "+filepath.Join(p.dir, name), invalid[name][1])
	}
	p.expectSubjects("shop.Good: good/v1.avsc good/v3.avsc")
	p.build().Exits(t, 0, "2 versions")
}

func TestInitChoosesADialectThatReadsTheFile(t *testing.T) {
	t.Parallel()
	p := projectOf(t, map[string]string{
		"old.json":  `{"$schema":"https://example.com/house","type":"number","minimum":0,"exclusiveMinimum":true}`,
		"new.json":  `{"$schema":"https://example.com/house","type":"number","exclusiveMinimum":0}`,
		"pair.json": `{"$schema":"https://example.com/house","type":"array","prefixItems":[{"type":"number"}]}`,
	})
	p.init("--name", "numbers").Exits(t, 0)
	harness.Expect(t, "the manifest", p.read(manifest.Name), `name: numbers
subjects:
  new:
    versions:
      - {version: 1, file: new.json}
  old:
    dialect: draft-04
    versions:
      - {version: 1, file: old.json}
  pair:
    dialect: 2020-12
    versions:
      - {version: 1, file: pair.json}
`)
	p.build().Exits(t, 0)
}

func TestInitLocksABreakInThePast(t *testing.T) {
	t.Parallel()
	p := projectOf(t, map[string]string{"v1.avsc": avroRecord("R", "int"), "v2.avsc": avroRecord("R", "string")})
	p.init().Exits(t, 0, manifest.LockName, "check:\n    shop.R\n")
	p.build().Exits(t, 0, "2 versions")
	harness.WriteFile(t, filepath.Join(p.dir, "v3.avsc"), avroRecord("R", "boolean"))
	p.edit("v2.avsc}\n", "v2.avsc}\n      - {version: 3, file: v3.avsc}\n")
	p.build().Exits(t, 1, "version 3", "not BACKWARD compatible")
}

func TestInitRefuses(t *testing.T) {
	t.Parallel()
	for _, name := range []string{manifest.Name, manifest.LockName} {
		p := projectOf(t, map[string]string{name: "ours", "r.avsc": avroRecord("R")})
		p.init().Exits(t, 2, name+" exists")
		harness.Expect(t, name, p.read(name), "ours")
	}
	p := projectOf(t, map[string]string{"cut.avsc": "{"})
	p.init().Exits(t, 2, "left out", "no valid schema")
	p.init("--subject", "orders-*").Exits(t, 2, "--upstream")
	harness.Expect(t, "the number of files", len(harness.Must(os.ReadDir(p.dir))), 1)
	harness.Run(t, "init", filepath.Join(p.dir, "cut.avsc")).Exits(t, 2, "give a folder")
	projectOf(t, nil).init().Exits(t, 2, "no such file")
}
