// Package story holds the contracts that the tests of usage and report share.
package story

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

// Hostile is a subject that would be markup in HTML, Markdown, PromQL and a terminal.
const Hostile = "<script>alert(\"x\")</script>'`|\\| *a* [b](c) @d \"} or up{a=\"(.+\x1b[31m"

// Fields of an Avro record.
const (
	ID               = `{"name":"id","type":"string"}`
	Currency         = `{"name":"currency","type":"string","default":"EUR"}`
	RequiredCurrency = `{"name":"currency","type":"string"}`
	Note             = `{"name":"note","type":"string","default":""}`
)

// Record returns an Avro record.
func Record(fields ...string) string {
	return `{"type":"record","name":"Order","fields":[` + strings.Join(fields, ",") + `]}`
}

// Orders is three versions that all read each other.
func Orders() []Version {
	return []Version{{Text: Record(ID)}, {Text: Record(ID, Currency)}, {Text: Record(ID, Currency, Note)}}
}

// Candidate reads versions 2 and 3 of Orders, and not version 1.
func Candidate(t testing.TB) string {
	t.Helper()
	return File(t, t.TempDir(), "order.avsc", Record(ID, RequiredCurrency, Note))
}

// A Subject is an entry of schemacar.yaml.
type Subject struct {
	Owner         string         `json:"owner,omitempty"`
	Compatibility string         `json:"compatibility,omitempty"`
	Active        int            `json:"active,omitempty"`
	Producers     map[string]int `json:"producers,omitempty"`
	Consumers     map[string]int `json:"consumers,omitempty"`
	Versions      []Version      `json:"versions"`
}

// A Version is an Avro schema. Build gives it its number and its file.
type Version struct {
	Text       string      `json:"-"`
	Version    int         `json:"version"`
	File       string      `json:"file"`
	State      string      `json:"state,omitempty"`
	Note       string      `json:"note,omitempty"`
	References []Reference `json:"references,omitempty"`
}

// A Reference names another subject's version.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

// Build makes a bundle, and returns the flags that make a command read it.
func Build(t testing.TB, subjects map[string]Subject) []string {
	t.Helper()
	folder, files := t.TempDir(), 0
	for _, subject := range subjects {
		for i := range subject.Versions {
			files++
			v := &subject.Versions[i]
			v.Version, v.File = i+1, fmt.Sprintf("%d.avsc", files)
			File(t, folder, v.File, v.Text)
		}
	}
	manifest, err := json.Marshal(struct {
		Name     string             `json:"name"`
		Subjects map[string]Subject `json:"subjects"`
	}{"story", subjects})
	if err != nil {
		t.Fatal(err)
	}
	File(t, folder, "schemacar.yaml", string(manifest))
	keys, out := harness.Keys(t), filepath.Join(folder, "story.tar.gz")
	harness.MustRun(t, "bundle", "build", folder, "--key", keys.Private, "--out", out)
	return []string{"--bundle", out, "--trust", keys.Public}
}

// Many returns subjects of four versions, whose rollouts take each of the four orders in turn.
func Many(count int) map[string]Subject {
	subjects := map[string]Subject{}
	for i := range count {
		own := fmt.Sprintf(`{"name":"field%d","type":"int","default":0}`, i)
		newest := [][]string{{ID, Currency, Note}, {}, {ID, Currency, `{"name":"total","type":"long"}`}, {`{"name":"id","type":"long"}`}}[i%4]
		subjects[fmt.Sprintf("topic-%03d-value", i)] = Subject{
			Owner: fmt.Sprintf("team-%02d", i%25), Active: 3, Compatibility: "NONE",
			Producers: map[string]int{fmt.Sprintf("producer-%02d", i%60): 3},
			Consumers: map[string]int{fmt.Sprintf("consumer-%02d", i%90): 2},
			Versions: []Version{
				{Text: Record(ID)}, {Text: Record(ID, own)}, {Text: Record(ID, own, Currency)},
				{Text: Record(append(newest, own)...), State: "candidate"},
			},
		}
	}
	return subjects
}

// File writes a file, and returns its path.
func File(t testing.TB, folder, name, content string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	harness.WriteFile(t, path, content)
	return path
}

// Produce looks a schema up as a serializer does, and returns its ID.
func Produce(t testing.TB, sidecar *harness.Sidecar, escapedSubject, text string) int {
	t.Helper()
	body, _ := json.Marshal(map[string]string{"schema": text}) // strings always encode
	response := sidecar.Post("/subjects/"+escapedSubject, string(body))
	var found struct{ ID int }
	if err := json.Unmarshal([]byte(response.Body), &found); err != nil || found.ID == 0 {
		t.Fatalf("the lookup in %s: %d %s", escapedSubject, response.Status, response.Body)
	}
	return found.ID
}

// Consume fetches an ID as a deserializer does.
func Consume(t testing.TB, sidecar *harness.Sidecar, id int) {
	t.Helper()
	if response := sidecar.Get(fmt.Sprintf("/schemas/ids/%d", id)); response.Status != 200 {
		t.Fatalf("id %d: %d %s", id, response.Status, response.Body)
	}
}

// Expect runs schemacar, and checks its exit status and that it says each
// phrase. Runs of white space count as one space, so a phrase can be a table's row.
func Expect(t testing.TB, code int, args []string, phrases ...string) string {
	t.Helper()
	result := harness.Run(t, args...)
	output := result.Stdout + result.Stderr
	if result.Code != code {
		t.Errorf("%q: exit status %d, want %d\n%s", args, result.Code, code, output)
	}
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), phrase) {
			t.Errorf("%q does not say %q:\n%s", args, phrase, output)
		}
	}
	return output
}

// Args joins words and a list of flags.
func Args(flags []string, words ...string) []string { return append(words, flags...) }
