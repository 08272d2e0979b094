package serve_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func TestMostReadSchemaIsNotEvicted(t *testing.T) {
	s := newIncident(t)
	for i := range 100 {
		s.add("s", fmt.Sprint("S", i))
	}
	flags := with("--cache-dir", t.TempDir(), "--cache-disk", "128KiB", "--ttl", "1h")
	sidecar := front(t, s.Server, flags)
	for id := 1; id <= 100; id++ {
		sidecar.Get(fmt.Sprint("/schemas/ids/", id, "?subject=s"))
		s.expect(sidecar.Get("/schemas/ids/1?subject=s"), "S0")
	}
	sidecar.Kill()
	s.Stop()
	sidecar = front(t, s.Server, flags)
	s.expect(sidecar.Get("/schemas/ids/1?subject=s"), "S0")
	s.expect(sidecar.Get("/schemas/ids/2?subject=s"), "503")
}

func TestSecretsStayOutOfTheFolder(t *testing.T) {
	const metadata = `{"properties":{"key":"s3cr3t"},"sensitive":["key"]}`
	s := newIncident(t)
	secret := s.Register("s", schema.Definition{Text: enumOf("A"), Metadata: []byte(metadata)})
	s.SetConfig("other", `{"defaultMetadata":`+metadata+`}`)
	s.Intercept(only("/dek-registry/v1/keks/k/deks/s", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		fmt.Fprint(w, `{"encryptedKeyMaterial":"wrapped","keyMaterial":"s3cr3t"}`)
	}))
	folder := t.TempDir()
	sidecar := s.serve("--cache-dir", folder)
	for _, uri := range []string{"/schemas/ids/1", "/schemas/guids/" + secret.GUID, "/subjects/s/versions/latest", "/schemas", "/config/other", "/dek-registry/v1/keks/k/deks/s"} {
		harness.Contains(t, sidecar.Get(uri).Body, "s3cr3t")
	}
	harness.Contains(t, sidecar.Post("/subjects/s/versions", harness.Body(secret.Definition)).Body, "s3cr3t")
	s.Stop()
	harness.Contains(t, sidecar.Get("/schemas/ids/1").From(t, "memory").Body, "s3cr3t")
	sidecar.Stop()
	expectNoTrace(t, sidecar, folder, "s3cr3t")
}

func expectNoTrace(t *testing.T, sidecar *harness.Sidecar, folder, secret string) {
	t.Helper()
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(harness.ReadFile(t, path), secret) {
			t.Errorf("%s holds the secret", path)
		}
		return err
	})
	if err != nil || strings.Contains(sidecar.Log(), secret) {
		t.Errorf("the log holds the secret, or: %v", err)
	}
}

func TestNeighbourAtALaggingNodeUndoesNoDelete(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A", "B")
	lagging := registrytest.Start(t, registrytest.Options{})
	for _, symbol := range []string{"A", "B"} {
		lagging.Register("s", schema.Definition{Text: enumOf(symbol)})
	}
	s.release(nil, "--registry", "r")
	shared := with("--registry", "r", "--cache-dir", t.TempDir(), "--bundle", s.bundle, "--trust", s.keys.Public, "--ttl", "1h")
	sidecar, neighbour := front(t, s.Server, shared), front(t, lagging, shared)
	const doomed = "/subjects/s/versions/2"
	s.expect(sidecar.Get(doomed), "B")
	s.expect(sidecar.Do(http.MethodDelete, doomed, ""), "200")
	// Whoever records something takes in what the other has recorded.
	s.expect(neighbour.Do(http.MethodPut, "/config/other", `{"compatibility":"NONE"}`), "200")
	s.expect(neighbour.Get(doomed), "B")
	s.expect(sidecar.Do(http.MethodPut, "/config/other", `{"compatibility":"NONE"}`), "200")
	s.expect(sidecar.Get(doomed), "404")
}
