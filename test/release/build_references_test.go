package release_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/catalog/manifest"
	"github.com/schemacar/schemacar/internal/release/build"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// emptyProject has only the given files.
func emptyProject(t *testing.T, files ...string) project {
	return project{t, t.TempDir(), filepath.Join(t.TempDir(), "b.tar.gz"), harness.Keys(t)}.write(files...)
}

// write takes names and texts in turn.
func (p project) write(files ...string) project {
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(p.dir, files[i])
		harness.Must(0, os.MkdirAll(filepath.Dir(path), 0o755))
		harness.WriteFile(p.t, path, files[i+1])
	}
	return p
}

// list writes the manifest. Each subject is its name and its files, with spaces between.
func (p project) list(subjects ...string) project {
	manifest := "name: a\nsubjects:\n"
	for _, subject := range subjects {
		words := strings.Fields(subject)
		manifest += fmt.Sprintf("  %q:\n    versions:\n", words[0])
		for i, file := range words[1:] {
			manifest += fmt.Sprintf("      - {version: %d, file: %s}\n", i+1, file)
		}
	}
	return p.write("schemacar.yaml", manifest)
}

func (p project) check(flags ...string) harness.Result {
	return harness.Run(p.t, append([]string{"bundle", "build", p.dir, "--check", "--rate", "10000"}, flags...)...)
}

func (p project) report(status int, flags ...string) (report build.Report) {
	p.t.Helper()
	harness.Must(0, json.Unmarshal([]byte(p.check(append(flags, "--json")...).Exits(p.t, status).Stdout), &report))
	return report
}

// plans expects the changes, each with its references.
func (p project) plans(want string, flags ...string) {
	p.t.Helper()
	var changes []string
	for _, c := range p.report(0, flags...).Changes {
		changes = append(changes, strings.TrimSuffix(fmt.Sprintf("%s %s %d %v", c.Action, c.Subject, c.Version, c.References), " []"))
	}
	harness.Expect(p.t, "the plan", strings.Join(changes, "; "), want)
}

// A language writes a type with a field for each word. A word in upper case is a type of another file.
type language struct {
	ending, moneyRef string
	text             func(name, words string) string
}

func fieldsOf(words, between string, field func(word string, isType bool, number int) string) string {
	var fields []string
	for i, word := range strings.Fields(words) {
		fields = append(fields, field(word, word != strings.ToLower(word), i+1))
	}
	return strings.Join(fields, between)
}

var avro, protobuf, jsonSchema = language{".avsc", "Money", func(name, words string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, fieldsOf(words, ",", func(word string, isType bool, _ int) string {
		return fmt.Sprintf(`{"name":%q,"type":["null",%q],"default":null}`, word, map[bool]string{true: word, false: "int"}[isType])
	}))
}}, language{".proto", "Money.proto", func(name, words string) string {
	imports := fieldsOf(words, "", func(word string, isType bool, _ int) string {
		return map[bool]string{true: `import "` + word + `.proto";`}[isType]
	})
	return fmt.Sprintf(`syntax = "proto3"; %s message %s {%s}`, imports, name, fieldsOf(words, "", func(word string, isType bool, number int) string {
		return fmt.Sprintf("%s f%s = %d;", map[bool]string{true: word, false: "int32"}[isType], word, number)
	}))
}}, language{".json", "Money.json", func(name, words string) string {
	return fmt.Sprintf(`{"title":%q,"additionalProperties":false,"properties":{%s}}`, name, fieldsOf(words, ",", func(word string, isType bool, _ int) string {
		return fmt.Sprintf("%q:%s", word, map[bool]string{true: `{"$ref":"` + word + `.json"}`, false: `{"type":"integer"}`}[isType])
	}))
}}

func inEachLanguage(t *testing.T, test func(*testing.T, language, func(string) string)) {
	t.Helper()
	for _, l := range []language{avro, protobuf, jsonSchema} {
		t.Run(l.ending, func(t *testing.T) {
			t.Parallel()
			test(t, l, strings.NewReplacer(".X", l.ending, "REF", l.moneyRef, "LINE", strings.Replace(l.moneyRef, "Money", "Line", 1)).Replace)
		})
	}
}

func TestALockedVersionKeepsItsReferences(t *testing.T) {
	t.Parallel()
	inEachLanguage(t, func(t *testing.T, l language, x func(string) string) {
		p := emptyProject(t, x("Money.X"), l.text("Money", "a"), x("Line.X"), l.text("Line", "Money"))
		p.list(x("line Line.X"), x("money Money.X")).plans(x("add money 1; add line 1 [{REF money 1}]"))
		p.build().Exits(t, 0)

		p.write(x("old/Money.X"), l.text("Money", "a"), x("Money.X"), l.text("Money", "a b"))
		p.build().Exits(t, 1, `version 1 of subject "money" has changed`)
		p.edit("{version: 1, file: Money", "{version: 2, file: Money")
		p.build().Exits(t, 2, `version 1 of subject "line"`, "list the file that it was")
		p.list(x("line Line.X"), x("money old/Money.X Money.X")).plans("add money 2")

		p.write(x("Order.X"), l.text("Order", "Line Money"))
		p.list(x("line Line.X"), x("money old/Money.X Money.X"), x("order Order.X")).build().Exits(t, 2, `both version 1 and version 2 of subject "money"`)
		p.list(x("line Line.X Line.X"), x("money old/Money.X Money.X"), x("order Order.X"))
		p.plans(x("add money 2; add line 2 [{REF money 2}]; add order 1 [{LINE line 2} {REF money 2}]"))
	})
}

func TestAnUnlistedFileBecomesASubject(t *testing.T) {
	t.Parallel()
	inEachLanguage(t, func(t *testing.T, l language, x func(string) string) {
		registry := registrytest.Start(t, registrytest.Options{})
		flags := []string{"--upstream", registry.URL, "--register"}
		p := emptyProject(t, x("Money.X"), l.text("Money", "a"), x("Line.X"), l.text("Line", "Money"), x("Order.X"), l.text("Order", "Line"))
		p.list(x(":.eu:order Order.X")).plans(x("register :.eu:REF 1; register :.eu:LINE 1 [{REF REF 1}]; register :.eu:order 1 [{LINE LINE 1}]"), flags...)
		p.build(flags...).Exits(t, 0, "3 versions")
		p.build().Exits(t, 0, "3 versions")
		p.write(x("Money.X"), l.text("Money", "a b")).build().Exits(t, 1, "has changed", "list the subject with it")
	})
}

func TestAllThatIsMissingIsReportedAtOnce(t *testing.T) {
	t.Parallel()
	inEachLanguage(t, func(t *testing.T, l language, x func(string) string) {
		p := emptyProject(t, x("A.X"), l.text("A", "Lost Gone"), x("B.X"), l.text("B", "A"), x("C.X"), l.text("C", "D"), x("D.X"), l.text("D", "C"), x("E.X"), l.text("E", "e"))
		p.list(x("a A.X"), x("b B.X"), x("c C.X"), x("d D.X"), x("e E.X"), x("f F.X"))
		var got []string
		for _, problem := range p.report(2).Problems {
			got = append(got, problem.Subject)
		}
		harness.Expect(t, "the subjects", fmt.Sprint(got), "[a a b c d f]")
		p.build().Exits(t, 2, `"Lost`, `"Gone`, `"b" refers to`, "cycle of references", x("F.X: no such file"))
	})
}

func TestWhichVersionAFoundNameMeans(t *testing.T) {
	t.Parallel()
	p := emptyProject(t, "money/1.avsc", avro.text("Money", "a"), "money/2.avsc", avro.text("Money", "a b"), "order/2.avsc", avro.text("Order", "Money"))
	p.list("money money/1.avsc money/2.avsc", "order order/2.avsc").plans("add money 1; add money 2; add order 1 [{Money money 2}]")
	p.edit("money/2.avsc", "money/2.avsc, state: candidate")
	p.plans("add money 1; add money 2; add order 1 [{Money money 1}]")
	p.edit("order/2.avsc", "order/2.avsc, references: [{name: Money, subject: money, version: 2}]")
	p.plans("add money 1; add money 2; add order 1 [{Money money 2}]")
	p.list("one money/1.avsc", "two money/2.avsc", "order order/2.avsc").build().Exits(t, 2, "could be in", "write the reference")

	p.write("order/1.avsc", strings.Replace(avro.text("Order", "Money"), `"Money"]`, avro.text("Money", "a")+"]", 1))
	p.list("money money/1.avsc money/2.avsc", "order order/1.avsc order/2.avsc").plans("add money 1; add money 2; add order 1; add order 2 [{Money money 2}]")
}

func TestVersionsThatAgreeOnATypeAreAllCandidates(t *testing.T) {
	t.Parallel()
	money := avro.text("Money", "a")
	p := emptyProject(t, "1.avsc", money, "2.avsc", strings.Replace(money, "{", `{"doc":"d",`, 1), "order.avsc", avro.text("Order", "Money"))
	p.list("money 1.avsc 2.avsc", "order order.avsc").plans("add money 1; add money 2; add order 1 [{Money money 2}]")
	p.edit("2.avsc", "2.avsc, deleted: true")
	p.plans("add money 1; add money 2; add order 1 [{Money money 1}]")
	p.edit("1.avsc", "1.avsc, deleted: true")
	p.check().Exits(t, 0, "which is deleted")
}

func TestWrittenReferencesMayBeDroppedOnceLocked(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.build().Exits(t, 0)
	want := p.payload()
	p.edit("        references:\n          - {name: shop.shipping.Carrier, subject: shop.shipping.Carrier, version: 1}\n", "")
	p.build().Exits(t, 0)
	harness.Expect(t, "the payload", p.payload(), want)
}

func TestWhatWasReleasedStillBuilds(t *testing.T) {
	t.Parallel()
	for _, text := range []string{`{"schema":"{}"}`, `{"$defs":{"a":{"$ref":"s.json#/$defs/b"},"b":{}}}`} {
		p := emptyProject(t, "s.json", text).list("s s.json")
		lock := harness.Must(manifest.ReadLock(filepath.Join(p.dir, manifest.LockName)))
		entry := harness.Must(manifest.NewEntry(schema.Definition{}, schema.Source{Type: schema.JSON, Text: text}))
		entry.ID = "5"
		lock.Set("production", "s", 1, entry)
		harness.Must(0, lock.Save())
		p.build().Exits(t, 0)
		harness.Contains(t, p.payload(), `"id":5,`, strconv.Quote(text))
	}
}

func TestOneRefMayMeanAnotherFileInEachFolder(t *testing.T) {
	t.Parallel()
	p := emptyProject(t, "top.json", `{"properties":{"a":{"$ref":"a/x.json"},"b":{"$ref":"b/x.json"}}}`,
		"a/x.json", `{"$ref":"common.json#/$defs/v"}`, "a/common.json", `{"$defs":{"v":{"type":"string"},"idle":{"$ref":"nowhere.json"}}}`,
		"b/x.json", `{"allOf":[{"$ref":"common.json#/$defs/v"},{"$ref":"c/y.json"}]}`, "b/c/y.json", `{"$ref":"../common.json"}`, "b/common.json", `{"$defs":{"v":{"type":"integer"}}}`,
		"good.json", `{"a":"s","b":1}`, "bad/a.json", `{"a":1}`, "bad/b.json", `{"b":"s"}`)
	p.list("a a/x.json").build().Exits(t, 0)
	p.list("a a/x.json", "top top.json").edit("top.json", "top.json, examples: {valid: good.json, invalid: bad}")
	p.check().Exits(t, 0, `  a/common.json is version 1 of subject "a/common.json"`, `  b/common.json?subject=b%2Fcommon.json is version 1`)
	p.build().Exits(t, 0)
	want := p.payload()
	p.build().Exits(t, 0)
	harness.Expect(t, "the payload once it is locked", p.payload(), want)

	harness.Must(0, os.Remove(filepath.Join(p.dir, "schemacar.lock")))
	p.editFile("b/x.json", "{", `{"$id":"https://example.com/b/x.json",`)
	p.build().Exits(t, 0)
	p.build().Exits(t, 0)
	harness.Contains(t, p.payload(), `"references":[{"name":"https://example.com/b/common.json","subject":"b/common.json"`)
}

func TestOneIDGetsOneNameInTheNewerDrafts(t *testing.T) {
	t.Parallel()
	head := `{"$schema":"https://json-schema.org/draft/2020-12/schema","$id":"https://example.com/`
	p := emptyProject(t, "top.json", head+`top.json","allOf":[{"$ref":"c.json"},{"$ref":"./c.json"},{"$ref":"a/x.json"}]}`, "a/x.json", head+`a/x.json","$ref":"../c.json"}`, "c.json", head+`c.json"}`)
	p.list("c c.json", "x a/x.json", "top top.json").plans("add c 1; add x 1 [{https://example.com/c.json c 1}]; add top 1 [{https://example.com/c.json c 1} {a/x.json x 1}]")
	p.build().Exits(t, 0)
	p.plans("")
}

func TestAnImportIsValidByItself(t *testing.T) {
	t.Parallel()
	p := emptyProject(t, "top.json", `{"$ref":"part.json#/$defs/used"}`, "part.json", `{"$defs":{"used":{}},"properties":{"p":{"$ref":"#/$defs/gone"}}}`)
	p.list("top top.json", "part part.json").build().Exits(t, 2, `subject "part"`, "points at nothing")

	p.write("Money.avsc", avro.text("Money", "a"), "Line.avsc", avro.text("Line", "Money"), "Order.avsc", avro.text("Order", "Money Line"))
	p.list("money Money.avsc", "line Line.avsc", "order Order.avsc").edit("Line.avsc", "Line.avsc, references: []")
	p.build().Exits(t, 2, `subject "line": `, `Money" is not defined`)
}
