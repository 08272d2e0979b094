package serve_test

import (
	"net/http"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

func TestNamesakeInAnotherContextIsNotTheSubjectsVersion(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Own", "Second")
	s.add(":.eu:s", "Foreign")
	s.release(nil, "--subject", "s")
	sidecar := s.serve()
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s/versions/1", ""), "200")
	s.expect(sidecar.Get("/subjects/s/versions/1"), "Foreign")
	s.expect(sidecar.Post("/subjects/s", lookupOf("Own")), "404")
	s.expect(sidecar.Post("/subjects/s/versions", lookupOf("Own")), "Own")

	unbundled := harness.Serve(t, "--upstream", s.URL)
	s.add(":.eu:s", "Foreign2")
	s.Delete("s", 2, false)
	s.expect(unbundled.Get("/subjects/s/versions/2"), "Foreign2")
	s.expect(unbundled.Get("/subjects/s/versions/2?deleted=true"), "Second")
}

func TestDeleteLeavesTheNamesakeAlone(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Own")
	s.add(":.eu:s", "Foreign1", "Foreign2")
	s.release(nil, "--subject", ":.eu:s")
	sidecar := s.serve()
	s.expect(sidecar.Get("/subjects/s/versions/2"), "Foreign2")
	s.expect(sidecar.Do(http.MethodDelete, "/subjects/s", ""), "200")
	s.Stop()
	s.expect(sidecar.Get("/subjects/:.eu:s/versions/1"), "Foreign1")
}

func TestNamesakeDoesNotHideThatAVersionWasDeleted(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Own")
	s.add(":.eu:s", "Foreign")
	s.release(nil, "--subject", "s")
	sidecar := s.serve("--revalidate", "100ms")
	s.expect(sidecar.Post("/subjects/s", lookupOf("Own")), "Own")
	s.Delete("s", 1, false)
	harness.Eventually(t, "the delete is noticed", func() bool { return sidecar.Post("/subjects/s", lookupOf("Own")).Status == http.StatusNotFound })
}

func TestNamesakeKeepsNoDeletedVersionOutOfABundle(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Deleted", "Live")
	s.add(":.eu:s", "Foreign")
	s.Delete("s", 1, false)
	s.release(nil, "--subject", "s")
	s.Stop()
	sidecar := s.serve()
	s.expect(sidecar.Get("/schemas/ids/1?subject=s"), "Deleted")
	s.expect(sidecar.Get("/subjects/s/versions/1"), "503")
}

func TestOldListOfHoldersVouchesForNoNewSchema(t *testing.T) {
	s := newIncident(t)
	s.add(":.eu:before", "Old")
	sidecar := s.serve()
	s.expect(sidecar.Get("/schemas/ids/1/versions?subject=:.eu:"), "200")
	s.Reset()
	s.add(":.eu:after", "New")
	s.expect(sidecar.Get("/schemas/ids/1?subject=:.eu:"), "New")
	s.expect(sidecar.Get("/schemas/ids/1?subject=:.eu:before"), "404")
}
