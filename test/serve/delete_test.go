package serve_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

func TestHardDeleteIsNoticedAfterASoftOne(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Kept", "Doomed")
	s.release(nil)
	sidecar := s.serve("--revalidate", "100ms")
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s/versions/2", ""), "200")
	lookup := func() harness.Response { return sidecar.Post("/subjects/s?deleted=true", lookupOf("Doomed")) }
	s.expect(lookup(), "Doomed")
	s.Delete("s", 2, true)
	harness.Eventually(t, "the hard delete is noticed", func() bool { return lookup().Status == http.StatusNotFound })
}

func TestDeleteIsNoticedWhenOnlyALookupIsCached(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Kept", "Doomed")
	folder := t.TempDir()
	first := s.serve("--cache-dir", folder)
	s.expect(first.Post("/subjects/s", lookupOf("Doomed")), "Doomed")
	first.Stop()
	entries, _ := filepath.Glob(filepath.Join(folder, "entries", "*"))
	for _, path := range entries {
		if entry, _ := os.ReadFile(path); !strings.Contains(string(entry), "POST ") {
			os.Remove(path) // as eviction might
		}
	}
	s.Delete("s", 2, false)
	s.Stop()
	sidecar := s.serve("--cache-dir", folder)
	s.expect(sidecar.Post("/subjects/s", lookupOf("Doomed")), "Doomed")
	awaitRecovery(t, s.Server, sidecar)
	s.expect(sidecar.Post("/subjects/s", lookupOf("Doomed")), "404")
	s.Stop()
	s.expect(sidecar.Post("/subjects/s", lookupOf("Doomed")), "503")
}

func TestDeleteHidesNoVersionThatIsBundledLater(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A")
	s.release(nil)
	sidecar := s.serve()
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s", ""), "200")
	s.add("s", "B")
	s.release(sidecar)
	s.Stop()
	s.expect(sidecar.Get("/subjects/s/versions/2"), "B")
	s.expect(sidecar.Get("/subjects/s/versions/1"), "503")
}

func TestSoftDeleteRevivesNothingThatWasPurged(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A", "Purged")
	sidecar := s.serve()
	s.expect(sidecar.Get("/subjects/s/versions/2"), "Purged")
	s.Delete("s", 2, false)
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s/versions/2?permanent=true", ""), "200")
	s.add("s", "Next")
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s/versions/2", ""), "200")
	s.expect(sidecar.Get("/subjects/s/versions/2?deleted=true"), "Next")
}
