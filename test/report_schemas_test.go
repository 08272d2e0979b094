package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/azuretest"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
	"github.com/schemacar/schemacar/test/internal/story"
)

func TestReportShowsSchemasAndChanges(t *testing.T) {
	t.Parallel()
	const secret = "s3cr3t"
	registry := registrytest.Start(t, registrytest.Options{})
	add := func(subject string, d schema.Definition) {
		registry.Import(schema.Version{Subject: subject, Definition: d})
	}
	for _, v := range story.Widened() {
		add("avro", schema.Definition{Text: v.Text})
	}
	add("avro", schema.Definition{Text: story.Widened()[2].Text, Metadata: json.RawMessage(`{"properties":{"key":"` + secret + `"},"sensitive":["key"]}`)})
	for version := 1; version <= 2; version++ {
		add("outer", schema.Definition{Text: `{"type":"array","items":"Order"}`, References: schema.References{{Name: "Order", Subject: "avro", Version: version}}})
		add("proto", harness.Order(t, version))
	}
	flags := []string{"report", "--upstream", registry.URL, "--versions", "2"}
	for _, format := range [][]string{nil, {"--markdown"}, {"--json"}} {
		if output := story.Expect(t, 0, append(flags, format...), "string currency = 5;"); strings.Contains(output, secret) {
			t.Errorf("%q shows sensitive metadata", format)
		}
	}

	var report struct {
		Subjects []struct {
			Schemas []struct {
				Schema string
				Change struct {
					From, Added, Removed int
					Diff                 string
				}
			}
		}
	}
	if err := json.Unmarshal([]byte(harness.MustRun(t, append(flags, "--json")...).Stdout), &report); err != nil {
		t.Fatal(err)
	}
	avro, outer := report.Subjects[0].Schemas, report.Subjects[1].Schemas
	harness.Expect(t, "a schema that is not compared", avro[0].Schema, story.Widened()[0].Text)
	harness.Contains(t, fmt.Sprint(avro[1].Change), "{1 1 1 ", "\n"+`-    {"name": "amount", "type": "int"}`+"\n"+`+    {"name": "amount", "type": "long"}`+"\n")
	harness.Contains(t, fmt.Sprint(avro[2].Change), "{2 1 0 ", "\n"+`+    {"name": "currency",`)
	harness.Expect(t, "a change of metadata alone", fmt.Sprint(avro[3].Change), "{3 0 0 }")
	harness.Contains(t, outer[1].Change.Diff, "-(refers to avro v1)\n+(refers to avro v2)")
}

func TestReportShowsAzuresIDsAndCustomSchemas(t *testing.T) {
	t.Parallel()
	azure, keys := azuretest.Start(t, azuretest.Options{}), harness.Keys(t)
	azure.Register("forms/order", azuretest.Custom, "<order>\r\n</order>\r\n")
	newest := azure.Register("forms/order", azuretest.Custom, "<order>\r\n\t<note/>\r\n</order>\r\n")
	flags := []string{"report", "--bundle", harness.Pull(t, azure.URL, keys, "--api", "azure", "--subject", "forms/order"), "--trust", keys.Public}
	story.Expect(t, 0, flags, "id "+newest.ID, "CUSTOM", "<ins> &lt;note/></ins>", "not proved", "type CUSTOM cannot be checked")
	story.Expect(t, 0, append(flags, "--markdown"), "<order> + <note/> </order>")
	story.Expect(t, 0, append(flags, "--json"), `"id": "`+newest.ID+`"`, `"schema": "<order>\r\n</order>\r\n"`)
}

func TestPageSaysWhatItLeavesOut(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{})
	// The newest version has too many lines, and the others have lines that are too long.
	for version := range 8 {
		lines := strings.Repeat(fmt.Sprintf("// %d %s\n", version, strings.Repeat("x", 1100)), 180)
		if version == 7 {
			lines = strings.Repeat("//\n", 2500)
		}
		registry.Import(schema.Version{Subject: "long", Definition: schema.Definition{Type: schema.Protobuf, Text: lines + `syntax = "proto3"; message Last {}`}})
	}
	flags := []string{"report", "--upstream", registry.URL, "--versions", "2"}
	page := harness.MustRun(t, flags...).Stdout
	harness.Contains(t, page, "… and 501 more lines, which --json has", "x… (cut)", "6 older versions", "no room for this schema", "leaves out some schemas")
	if len(page) > 2<<20 {
		t.Errorf("the page has %d bytes", len(page))
	}
	harness.Expect(t, "the whole schemas in JSON", strings.Count(harness.MustRun(t, append(flags, "--json")...).Stdout, `message Last {}",`+"\n          \"change\""), 7)
	if markdown := harness.MustRun(t, append(flags, "--markdown")...).Stdout; len(markdown) > 65_536 || !strings.Contains(markdown, "### `long`") {
		t.Errorf("the Markdown has %d bytes: %.2000s", len(markdown), markdown)
	}
}

func TestFullPageListsEverySubject(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{})
	comments := strings.Repeat("//"+strings.Repeat("&", 900)+"\n", 500) // five times as long in HTML
	for i := range 15 {
		registry.Import(schema.Version{Subject: fmt.Sprint("s", 10+i), Definition: schema.Definition{Type: schema.Protobuf, Text: comments + `syntax = "proto3";`}})
	}
	for _, v := range story.Widened()[:2] {
		registry.Import(schema.Version{Subject: "urgent", Definition: schema.Definition{Text: v.Text}})
	}
	page := harness.MustRun(t, "report", "--upstream", registry.URL).Stdout
	for _, part := range []string{"has the details of only 13 subjects", `id="s-s24">The page has no room`, `id="s-urgent_v2"`} {
		if !strings.Contains(page, part) {
			t.Errorf("the page lacks %s", part)
		}
	}
}
