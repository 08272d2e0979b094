package serve_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/testing/registrytest"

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

func TestSwapInsideAContextIsFoundThoughTheRegistrySays404(t *testing.T) {
	s := newIncident(t)
	s.add(":.eu:a", "A")
	s.add(":.eu:b", "B")
	s.release(nil)
	s.Reset()
	s.add(":.eu:b", "B")
	s.add(":.eu:a", "A")
	s.expect(s.serve().Get("/schemas/ids/1?subject=:.eu:a"), "503")
}

func TestAnotherContextsSchemaIsNoDrift(t *testing.T) {
	for name, c := range map[string]struct {
		uri     string
		manner  registrytest.Interceptor
		bundled bool
	}{
		"a registry that heeds a context only in the path": {"/schemas/ids/1?subject=:.eu:t", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			r.RequestURI, r.URL.RawQuery = strings.Split(r.RequestURI, "?subject=")[0], strings.Split(r.URL.RawQuery, "subject=")[0]
			next.ServeHTTP(w, r)
		}, true},
		"one that has no such path": {"/schemas/ids/1?subject=:.eu:t", lacking(http.StatusNotFound, "/contexts/"), false},
		"one that names no subject": {"/schemas/ids/1?subject=t", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, r)
			w.WriteHeader(answer.Code)
			if strings.HasPrefix(r.URL.Path, "/schemas/ids/") && strings.HasPrefix(answer.Body.String(), "{") {
				answer.Body = bytes.NewBufferString(registryjson.Without(answer.Body.String(), "subject", "version", "guid"))
			}
			_, _ = answer.Body.WriteTo(w)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newIncident(t)
			s.add("s", "A", "B")
			if !c.bundled {
				s.release(nil)
			}
			s.add(":.eu:t", "Foreign")
			if c.bundled {
				s.release(nil)
			}
			s.Intercept(c.manner)
			sidecar := s.serve()
			s.expect(sidecar.Get(c.uri), "Foreign")
			s.Stop()
			s.expect(sidecar.Get("/schemas/ids/1"), "A")
			s.expect(sidecar.Get("/schemas/ids/2"), "B")
		})
	}
}
