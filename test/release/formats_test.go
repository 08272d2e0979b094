package release_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

// The files in testdata were written by the first release, and every later one must open them.
func TestFirstFormatsStillOpen(t *testing.T) {
	t.Parallel()
	sidecar := harness.Serve(t, "--bundle", "testdata/format1.tar.gz", "--trust", "testdata/format1.pub")
	for version := 1; version <= 3; version++ {
		harness.Expect(t, "the ID", sidecar.Post("/subjects/orders-value", harness.Body(harness.Order(t, version))).From(t, "bundle").Version().ID, version)
	}
	harness.Expect(t, "the reference", sidecar.Get("/schemas/ids/7").Version().References[0].Subject, "shop.shipping.Carrier")
	sidecar.Get("/associations/resources/-/orders?resourceType=topic&associationType=value").From(t, "bundle")
	harness.Expect(t, "what is unbundled", len(sidecar.Status().Unbundled.Topics), 0)
}

// The sidecar that wrote testdata/cache1 served format1.tar.gz, read extra-value, and deleted gone-value.
func TestFirstCacheFolderStillOpens(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "cache")
	if err := os.CopyFS(dir, os.DirFS("testdata/cache1")); err != nil {
		t.Fatal(err)
	}
	saveForThisHost(t, dir, `{"uses":[{"subject":"extra-value","version":2,"id":15,"via":"latest","lookups":3,"lastUsed":"2026-12-26T07:29:54Z"}],`+
		`"wants":[{"subject":"extra-value","version":2},{"context":".","id":14}]}`)
	registry := registrytest.Start(t, registrytest.Options{})
	registry.Stop()
	sidecar := harness.Serve(t, "--cache-dir", dir, "--bundle", "/nonexistent/example.tar.gz", "--trust", "testdata/format1.pub",
		"--upstream", registry.URL, "--registry", "local:example", "--max-stale", "1000000h")

	harness.Expect(t, "the lookups", sidecar.Metric("schemacar_schema_lookups_total", "subject", "extra-value", "via", "latest"), 3)
	harness.Expect(t, "the unbundled IDs", len(sidecar.Status().Unbundled.IDs), 1)
	sidecar.Get("/schemas/ids/7").From(t, "bundle")
	harness.Expect(t, "the schema", sidecar.Get("/schemas/ids/14").From(t, "disk").Version().Text, harness.Record("First").Text)
	harness.Expect(t, "version 1", sidecar.Get("/subjects/extra-value/versions/1").Version().ID, 14)
	harness.Expect(t, "latest", sidecar.Get("/subjects/extra-value/versions/latest").Version().ID, 15)
	harness.Expect(t, "the lookup", sidecar.Post("/subjects/extra-value", harness.Body(harness.Record("Second"))).Version().ID, 15)
	sidecar.Get("/subjects/gone-value/versions/1").Refused(t, 50301)
	harness.Expect(t, "the deleted version", sidecar.Get("/subjects/gone-value/versions/1?deleted=true").Version().ID, 16)
}

// saveForThisHost adds a record of usage, which no file in testdata can hold, since its key has the host's name.
func saveForThisHost(t *testing.T, dir, usage string) {
	t.Helper()
	folder, err := cache.Open(cache.Config{Dir: dir, Disk: 1 << 20, Log: slog.Default()})
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	host, _ := os.Hostname()
	harness.Expect(t, "saving", folder.SaveState("usage "+host+" local:example", usage), true)
}
