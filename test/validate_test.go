package test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

const countSchema = `{"type": "object", "required": ["n"], "properties": {"n": {"type": "integer", "default": 0}, "to": {"format": "email"}}}`

func TestValidateAFolder(t *testing.T) {
	in := schemaFolder(t, "count.json", countSchema,
		"docs/ok.JSON", "\ufeff{\r\n\"n\": 1\r\n}\r\n", "docs/default.json", "{}", "docs/empty.json", "",
		"docs/deep/export.jsonl", "{\"n\": 1}\r\n\r\n{\"n\": \"x\"}\r\n{\"n\": \n{\"n\": 2}",
		"docs/notes.txt", "not JSON", "docs/.git/config.json", "not JSON", "none/notes.txt", "", "two.json", "{\"n\": 1}\n{\"n\": 2}\n",
	)
	expectCall(t, in, "validate docs --schema count.json", 1,
		"docs/default.json: at #", "docs/empty.json: at #", "docs/deep/export.jsonl:3: at #/n: ", "docs/deep/export.jsonl:4: ", "count.json: 3 valid, 4 invalid, 2 skipped")
	if err := os.Symlink("docs", filepath.Join(in.Dir, "link")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"link": "7 4 [link/deep/export.jsonl 3 #/n]", "docs/ok.JSON": "1 0 []"} {
		var report struct {
			Documents, Invalid int
			Failures           []struct {
				File     string
				Line     int
				Findings []struct{ Path string }
			}
		}
		out := in.Run(t, "validate", path, "--schema", "count.json", "--json").Stdout
		if err := json.Unmarshal([]byte(out), &report); err != nil || len(report.Failures) != report.Invalid {
			t.Fatalf("%v in %s", err, out)
		}
		first := ""
		if report.Invalid > 0 {
			first = fmt.Sprint(report.Failures[0].File, " ", report.Failures[0].Line, " ", report.Failures[0].Findings[0].Path)
		}
		if got := fmt.Sprintf("%d %d [%s]", report.Documents, report.Invalid, first); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
	expectCall(t, in, "validate two.json --schema count.json", 1)
	expectCall(t, in, "validate two.json --schema count.json --lines", 0, "2 valid")
	expectCall(t, in, "validate none --schema count.json", 2, "no document")
	expectCall(t, in, "validate --schema count.json", 2, "no document")
	if out := expectCall(t, in, "validate docs missing --schema count.json --json", 2, "missing").Stdout; out != "" {
		t.Errorf("a part of a report was printed: %s", out)
	}
}

func TestValidateEachType(t *testing.T) {
	in := schemaFolder(t, "count.json", countSchema, "count.proto", protoMessage("int32 n = 1; string to = 2;"),
		"count.avsc", avroRecord("Count", `{"name": "n", "type": "int", "default": 0}, {"name": "to", "type": "string"}`))
	for _, file := range []string{"count.json", "count.proto", "count.avsc"} {
		in.Stdin = `{"n": 1, "to": "nobody"}` + "\n" + `{"n": "\u001b[2J", "to": ""}`
		if out := expectCall(t, in, "validate - --schema "+file, 1, "stdin:2: at #/n: ", "1 valid, 1 invalid").Stdout; strings.Contains(out, "\x1b") {
			t.Errorf("got %q", out)
		}
	}
	expectCall(t, in, "validate --schema count.json --assert-format", 1, "stdin:1: at #/to: ")
	in.Stdin = `{"to": ""}`
	expectCall(t, in, "validate --schema count.avsc", 1)
	in.Stdin = "{" + strings.Repeat(" ", 200_000) + "\"n\": 1}\n{\"n\": 1}\n{}\n"
	expectCall(t, in, "validate --schema count.json", 1, "stdin:3: ", "2 valid")
	expectCall(t, in, "validate --schema count.json --max-document 1KiB", 1, "stdin:1: at #: it is larger than --max-document", "stdin:3: ", "1 valid")
}

func TestValidateAgainstANamedVersion(t *testing.T) {
	registry, keys := registrytest.Start(t, registrytest.Options{}), harness.Keys(t)
	registry.Register("counts", schema.Definition{Type: schema.JSON, Text: `{"type": "object"}`})
	registry.Register("counts", schema.Definition{Type: schema.JSON, Text: countSchema})
	in := harness.With{Stdin: "{}"}
	for _, from := range []string{" --upstream " + registry.URL, " --bundle " + harness.Pull(t, registry.URL, keys) + " --trust " + keys.Public} {
		expectCall(t, in, "validate --subject counts --version 1"+from, 0, "counts version 1: 1 valid")
		expectCall(t, in, "validate --subject counts --version 2"+from, 1, "counts version 2: 0 valid")
		expectCall(t, in, "validate --subject counts --version 3"+from, 2, "40402")
		expectCall(t, in, "validate --subject counts"+from, 2, "--version")
		expectCall(t, in, "validate --subject counts --version=-1"+from, 2, "--version")
		expectCall(t, in, "validate --subject counts --version 1 --schema count.json"+from, 2, "one schema")
	}
}

func TestValidateReportsBeforeItsInputEndsAndHeedsASignal(t *testing.T) {
	command := exec.CommandContext(t.Context(), harness.Binary(t), "validate", "--schema", "count.json")
	command.Dir = schemaFolder(t, "count.json", countSchema).Dir
	input, err := command.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	output, err := command.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := io.WriteString(input, "{\"n\": true}\n"); err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(output).ReadString('\n'); !strings.HasPrefix(line, "stdin:1: ") {
		t.Errorf("got %q, %v", line, err)
	}
	if err := command.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := command.Wait(); command.ProcessState.ExitCode() != 1 {
		t.Errorf("got %v", err)
	}
}

func TestValidateIndentedJSONAndYAML(t *testing.T) {
	const documents = "n: 1\nto: 2024-01-01\n---\n# nothing\n---\nn: \"2\"\n"
	in := schemaFolder(t, "count.json", countSchema, "pretty.jsonl", "{\n\"n\": 1\n}\n",
		"docs/a.YML", "\ufeff"+strings.ReplaceAll(documents, "\n", "\r\n"), "docs/b.yaml", "n: 1\n---\nn:\n\t- 1\n", "docs/c.yaml", "n: 3",
		"large.yaml", "n: 1\n---\nn: 1\nto: "+strings.Repeat("x", 20_000), "many.yaml", strings.Repeat("n: 1\n---\n", 2000))
	expectCall(t, in, "validate docs --schema count.json", 1, "docs/a.YML:6: at #/n: ", "docs/b.yaml: at #: line 4: this line is indented with a tab", "3 valid, 2 invalid")
	expectCall(t, in, "validate large.yaml many.yaml --schema count.json --max-document 1KiB", 1, "larger than --max-document", "2001 valid, 1 invalid")
	expectCall(t, in, "validate pretty.jsonl --schema count.json", 1, "0 valid")
	in.Stdin = documents
	expectCall(t, in, "validate --yaml --schema count.json", 1, "stdin:6: at #/n: ", "1 valid, 1 invalid")
	in.Stdin = "{\n  \"n\": 1\n}\n{\"n\":\n{\n  \"n\": true\n}\n{\"n\": 2}\n"
	expectCall(t, in, "validate --schema count.json", 1, "stdin:4: at #: ", "stdin:5: at #/n: ", "2 valid, 2 invalid")
	expectCall(t, in, "validate --schema count.json --lines", 1, "1 valid, 7 invalid")
}

func TestValidateANamedMessage(t *testing.T) {
	in := schemaFolder(t, "count.json", countSchema, "m.proto", protoMessage("message Inner { int32 n = 1; }")+"package p; message Other { int32 n = 1; }")
	in.Stdin = `{"n": 1}`
	expectCall(t, in, "validate --schema m.proto", 1, `no field "n"`)
	expectCall(t, in, "validate --schema m.proto --message Other", 0)
	expectCall(t, in, "validate --schema m.proto --message p.M.Inner", 0)
	expectCall(t, in, "validate --schema m.proto --message Nope", 2, `no message "Nope"`)
	expectCall(t, in, "validate --schema count.json --message M", 2, "only Protobuf")
}
