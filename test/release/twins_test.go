package release_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

// The subjects "a" and "b" hold one ID, and each has its name as its owner. By ID, the registry gives that of "a".
func TestVersionsOfOneIDMayDifferOnlyInMetadataOfTheirOwn(t *testing.T) {
	t.Parallel()
	const numbering = `"confluent:version":"1",`
	for name, c := range map[string]struct {
		byNumber, byID string // more properties
		rulesOfB       string
		exit           int
	}{
		"as in AxonOps":                  {byNumber: numbering},
		"but not in rules":               {byNumber: numbering, rulesOfB: `{"domainRules":[{"name":"r"}]}`, exit: 1},
		"nor where an id has metadata":   {exit: 1},
		"nor where an id has its number": {byNumber: numbering, byID: numbering, exit: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, p := registrytest.Start(t, registrytest.Options{Make: registrytest.AxonOps}), newProject(t)
			registry.Register("a", numbered(1))
			registry.Register("b", numbered(1))
			registry.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
				if !strings.HasSuffix(req.URL.Path, "/1") {
					next.ServeHTTP(w, req)
					return
				}
				answer := httptest.NewRecorder()
				next.ServeHTTP(answer, req)
				body, owner, more := registryjson.Without(answer.Body.String(), "metadata"), "a", c.byID
				if rest, byNumber := strings.CutPrefix(req.URL.Path, "/subjects/"); byNumber {
					owner, more = rest[:1], c.byNumber
				}
				if owner == "b" {
					body = registryjson.With(body, "ruleSet", cmp.Or(c.rulesOfB, "null"))
				}
				fmt.Fprint(w, registryjson.With(body, "metadata", fmt.Sprintf(`{"properties":{%s"owner":%q}}`, more, owner)))
			})
			if pulled := p.pull(registry, "--rate", "10000"); c.exit != 0 {
				pulled.Exits(t, c.exit, "other metadata or rules", "nothing was written")
				return
			}
			p.verify(registry).Exits(t, 0)
			sidecar := p.serve()
			harness.Contains(t, sidecar.Get("/subjects/b/versions/1").Body, `"owner":"b"`)
			harness.Contains(t, sidecar.Get("/schemas/ids/1?subject=b").Body, `"owner":"a"`)
		})
	}
}
