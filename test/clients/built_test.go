//go:build external

package clients

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// writeContracts writes the fixtures as files and a schemacar.yaml, with each client's subjects.
func writeContracts(t *testing.T, scenarios []scenario) (folder string) {
	type version struct {
		Version    int                `json:"version"`
		File       string             `json:"file"`
		References []schema.Reference `json:"references,omitempty"`
	}
	subjects := map[string]map[string][]version{}
	for _, c := range scenarios {
		var references []schema.Reference
		for _, d := range append(slices.Clone(c.job.fixture.imports), dependency{subject: c.job.Subject, file: c.job.fixture.file}) {
			subjects[d.subject] = map[string][]version{"versions": {{1, d.file, references}}}
			references = []schema.Reference{{Name: d.name, Subject: d.subject, Version: 1}}
		}
	}
	folder = t.TempDir()
	manifest := fmt.Appendf(nil, "name: orders\nsubjects: %s\n", must(json.Marshal(subjects)))
	if err := errors.Join(os.CopyFS(folder, os.DirFS("testdata")), os.WriteFile(filepath.Join(folder, "schemacar.yaml"), manifest, 0o644)); err != nil {
		t.Fatal(err)
	}
	return folder
}

// rewrites reports whether a client makes another schema of the file, which only a registry could add.
func rewrites(c scenario) bool {
	switch c.client.name {
	case "js": // infers it from the value
		return c.job.Schema.Type != schema.Protobuf
	case "go": // infers JSON, and drops Avro's docs and defaults
		return c.job.Schema.Type == schema.JSON || c.job.fixture.name == "avro"
	case "replayed": // adds avro.java.string
		return c.job.fixture.name == "avro"
	}
	return false
}

// A bundle that is built from files has no registry behind it: the sidecar serves
// the files' own text, and derives descriptors and GUIDs.
func TestColdStartsWithABundleBuiltFromFiles(t *testing.T) {
	s := seedFixtures(startModel(t, registrytest.Options{}), startClients(t)).where(func(c scenario) bool {
		return c.job.fixture.context == "" && !c.job.fixture.associated && (!c.job.Mode.posts() || !rewrites(c))
	})
	keys, bundle := harness.Keys(t), filepath.Join(t.TempDir(), "orders.tar.gz")
	harness.MustRun(t, "bundle", "build", writeContracts(t, s.scenarios), "--key", keys.Private, "--out", bundle)
	sidecar := harness.Serve(t, "--bundle", bundle, "--trust", keys.Public)
	for i := range s.scenarios {
		c := &s.scenarios[i]
		var built schema.Version
		if answer := sidecar.Get("/subjects/" + url.PathEscape(c.job.Subject) + "/versions/1"); json.Unmarshal([]byte(answer.Body), &built) != nil || built.ID == 0 {
			t.Fatalf("%s: %s", c.job.Subject, answer.Body)
		}
		c.job.ID, c.job.Message, c.job.Compatibility = built.ID, c.job.frame(built.ID, built.GUID), "BACKWARD"
		s.want[c.name] = summary(*c, outcome{c.job.Message, c.job.Order})
	}
	s.mustPass(t, sidecar.URL)
}
