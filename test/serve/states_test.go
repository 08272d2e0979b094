package serve_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// reissue changes the release, before any sidecar serves it.
func (s *incident) reissue(args ...string) {
	next := filepath.Join(s.t.TempDir(), "next.tar.gz")
	harness.MustRun(s.t, append([]string{"bundle", "reissue", s.bundle, "--trust", s.keys.Public, "--key", s.keys.Private, "--out", next}, args...)...)
	s.bundle = next
}

func (s *incident) addWithMajor(symbol string, major int) {
	s.Register("s", schema.Definition{Text: enumOf(symbol), Metadata: fmt.Appendf(nil, `{"properties":{"major":"%d"}}`, major)})
}

func TestStatesHoldWhereverAProducerChooses(t *testing.T) {
	s := newIncident(t)
	s.addWithMajor("A", 1)
	s.addWithMajor("B", 2)
	s.addWithMajor("C", 1)
	s.addWithMajor("D", 3)
	s.release(nil)
	s.reissue("--retire", "s:3", "--retire", "s:4")
	sidecar := s.serve()
	for range 2 {
		s.expect(sidecar.Get("/subjects/s/versions/latest"), "B")
		s.expect(sidecar.Get("/subjects/s/metadata?key=major&value=1"), "A")
		sidecar.Get("/subjects/s/metadata?key=major&value=3").Refused(t, schema.CodeNotPermitted, "may not be written")
		s.expect(sidecar.Get("/subjects/s/versions/4"), "D")
		s.Stop()
	}
	s.expect(s.serve().Get("/subjects/s/versions/latest").From(t, "stale"), "B")
	s.expect(harness.Serve(t, "--bundle", s.bundle, "--trust", s.keys.Public).Get("/subjects/s/metadata?key=major&value=1"), "A")
}

func TestSearchByMetadataStopsAtThePin(t *testing.T) {
	s := newIncident(t)
	s.addWithMajor("A", 1)
	s.release(nil, "--pin")
	s.addWithMajor("B", 1)
	s.expect(s.serve().Get("/subjects/s/metadata?key=major&value=1"), "A")
}

func TestNoVersionIsChosenWhileABundleIsMissing(t *testing.T) {
	s := newIncident(t)
	s.addWithMajor("A", 1)
	absent := harness.Serve(t, "--upstream", s.URL) // it answers the OCI routes with 404
	sidecar := s.serve("--bundle", "oci://"+absent.URL[len("http://"):]+"/schemas:live", "--trust", harness.Keys(t).Public)
	for _, uri := range []string{"/schemas/ids/1", "/subjects/s/versions/1"} {
		s.expect(sidecar.Get(uri), "A")
	}
	for _, uri := range []string{"/subjects/s/versions/latest", "/subjects/s/metadata?key=major&value=1"} {
		sidecar.Get(uri).Refused(t, unavailable, "not loaded")
	}
	for _, uri := range []string{"/subjects/s", "/subjects/s/versions"} {
		sidecar.Post(uri, lookupOf("A")).Refused(t, unavailable, "not loaded")
	}
}

func TestPinHoldsThroughAnAliasWhenItsSubjectIsDeleted(t *testing.T) {
	s := newIncident(t)
	s.add("s", "Pinned")
	s.SetConfig("alias", `{"alias":"s"}`)
	s.release(nil, "--pin", "--subject", "s", "--subject", "alias")
	s.Delete("s", 0, false)
	sidecar := s.serve()
	s.expect(sidecar.Get("/subjects/alias/versions/latest"), "Pinned")
	s.add(":.eu:s", "Foreign")
	s.expect(sidecar.Get("/subjects/alias/versions/latest"), "Pinned")
	s.SetConfig("alias", `{"alias":":.eu:s"}`)
	s.expect(sidecar.Get("/subjects/alias/versions/latest"), "Foreign")
}

func TestListThatVanishesIsNo404ForLatest(t *testing.T) {
	s := newIncident(t)
	s.add("s", "A", "B")
	s.release(nil)
	harness.MustRun(t, "bundle", "reissue", s.bundle, "--trust", s.keys.Public, "--key", s.keys.Private, "--out", s.bundle, "--candidate", "s:2")
	s.Intercept(only("/subjects/s/versions", registrytest.Refuse(40401)))
	s.expect(s.serve().Get("/subjects/s/versions/latest"), "503")
}

// The registry fails the caller's own question, and has been rebuilt by the time that a lower version is read.
func TestChosenVersionNeverMixesTwoRegistries(t *testing.T) {
	for uri, amendment := range map[string][]string{"/subjects/s/versions/latest": {"--candidate", "s:2"}, byMajor + "1": {"--active", "s:2"}} {
		t.Run(amendment[0], func(t *testing.T) {
			s := newIncident(t)
			s.addMajors("1", "2")
			s.release(nil)
			harness.MustRun(t, append([]string{"bundle", "reissue", s.bundle, "--trust", s.keys.Public, "--key", s.keys.Private, "--out", s.bundle}, amendment...)...)
			s.Delete("s", 0, false)
			s.Delete("s", 0, true)
			s.add("s", "Other")
			s.Intercept(registrytest.RefuseIf(500, func(req *http.Request) bool {
				return strings.HasPrefix(req.URL.Path, "/subjects/s/") && req.URL.Path != "/subjects/s/versions/1"
			}))
			maxStale := map[string]string{"--candidate": "1h", "--active": "1ns"}[amendment[0]]
			s.expect(s.serve("--max-stale", maxStale).Get(uri), "503")
		})
	}
}
