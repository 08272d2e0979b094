package release_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func (p project) pull(registry *registrytest.Server, flags ...string) harness.Result {
	return harness.Run(p.t, append([]string{"bundle", "pull", "--upstream", registry.URL, "--key", p.keys.Private, "--out", p.out}, flags...)...)
}

// startChain returns a registry in which orders-value refers to link/2, that to link/1, and that to the deleted link/0.
func startChain(t *testing.T) *registrytest.Server {
	registry := registrytest.Start(t, registrytest.Options{})
	registry.Register("link/0", harness.Record("L0"))
	for i, subject := range []string{"link/1", "link/2", "orders-value"} {
		registry.Register(subject, schema.Definition{
			Text:       fmt.Sprintf(`{"type":"record","name":"L%d","fields":[{"name":"next","type":"L%d"}]}`, i+1, i),
			References: []schema.Reference{{Name: fmt.Sprint("L", i), Subject: fmt.Sprint("link/", i), Version: 1}},
		})
	}
	registry.Delete("link/0", 1, false)
	registry.Register("unrelated-value", harness.Record("Unrelated"))
	return registry
}

func TestPullTakesEveryReference(t *testing.T) {
	t.Parallel()
	registry, p := startChain(t), newProject(t)
	p.pull(registry, "--subject", "order?-*", "--rate", "10000").Exits(t, 0, "4 versions")
	first := p.payload()
	if strings.Contains(first, "unrelated") {
		t.Errorf("the bundle names a subject that was not asked for")
	}
	p.pull(registry, "--subject", "orders-value", "--rate", "10000").Exits(t, 0)
	harness.Expect(t, "the second payload", p.payload(), first)

	sidecar := harness.Serve(t, "--bundle", p.out, "--trust", p.keys.Public)
	sidecar.Get("/subjects/link%2F0/versions/1?deleted=true").From(t, "bundle")
	sidecar.Get("/subjects/link%2F0/versions/1").Refused(t, schema.CodeSubjectNotFound)
}

func TestPullIsAllOrNothing(t *testing.T) {
	t.Parallel()
	registry, p := startChain(t), newProject(t)
	harness.WriteFile(t, p.out, "the last release")
	p.pull(registry, "--subject", "orders-value", "--subject", "odrers-*").Exits(t, 1, `no subject that matches "odrers-*"`)
	for _, code := range []int{50001, 401, 40401} {
		registry.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			if strings.HasSuffix(req.URL.Path, "link/1/versions/1") {
				registrytest.Refuse(code)(w, req, next)
			} else {
				next.ServeHTTP(w, req)
			}
		})
		p.pull(registry, "--timeout", "1s", "--rate", "10000").Exits(t, 1, "nothing was written", `subject "link/1", version 1`)
	}
	registry.Intercept(nil)
	registry.Reset()
	p.pull(registry).Exits(t, 1, "no subject")
	harness.Expect(t, "the file", harness.ReadFile(t, p.out), "the last release")
}

func TestPullOutlastsThrottling(t *testing.T) {
	t.Parallel()
	registry, p := startChain(t), newProject(t)
	var seen atomic.Int32
	registry.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if n := seen.Add(1); n%5 == 0 && n < 25 {
			registrytest.Refuse(42901)(w, req, next)
		} else {
			next.ServeHTTP(w, req)
		}
	})
	harness.Expect(t, "standard error, which is no terminal", p.pull(registry).Exits(t, 0, "5 versions").Stderr, "")
}

func TestPullFromASmallRegistry(t *testing.T) {
	t.Parallel()
	known := regexp.MustCompile(`^/(subjects(/.+/versions(/\d+)?)?|schemas/ids/\d+)$`)
	for _, status := range []int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			registry, p := registrytest.Start(t, registrytest.Options{}), newProject(t)
			registry.Register("orders-value", harness.Order(t, 1))
			registry.Register("orders-value", harness.Order(t, 2))
			registry.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
				switch {
				case !known.MatchString(req.URL.Path):
					http.Error(w, "<html>no such page</html>", status)
				case req.URL.RawQuery != "" && status == http.StatusBadRequest:
					http.Error(w, "unknown parameter", status)
				default:
					next.ServeHTTP(w, req)
				}
			})
			p.pull(registry, "--rate", "10000", "--registry", "small").Exits(t, 0, "2 versions")
			registry.Stop()
			sidecar := harness.Serve(t, "--bundle", p.out, "--trust", p.keys.Public, "--upstream", registry.URL, "--registry", "small")
			sidecar.Get("/associations/resources/-/orders?resourceType=topic&associationType=value").Refused(t, http.StatusNotFound)
			sidecar.Get("/schemas/ids/2?subject=other-value&format=serialized").From(t, "bundle")
		})
	}
}

func TestPullKeepsContextsApart(t *testing.T) {
	t.Parallel()
	registry, p := registrytest.Start(t, registrytest.Options{}), newProject(t)
	registry.Register("a", harness.Record("A1"))
	registry.Register("a", harness.Record("A2"))
	registry.Delete("a", 1, false)
	registry.Register(":.eu:a", harness.Record("EuA"))
	registry.Register(":.eu:b", harness.Record("EuB"))
	registry.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.URL.Path == "/contexts" {
			next = http.NotFoundHandler()
		}
		next.ServeHTTP(w, req)
	})
	p.pull(registry, "--rate", "10000").Exits(t, 0)
	sidecar := harness.Serve(t, "--bundle", p.out, "--trust", p.keys.Public)
	t.Run("when only the subjects show that there are several", func(t *testing.T) {
		harness.Contains(t, sidecar.Get("/schemas/ids/2?subject=b").Body, "EuB")
	})
	t.Run("when a namesake hides a deleted version", func(t *testing.T) {
		harness.Contains(t, sidecar.Get("/schemas/ids/1").Body, "A1")
	})
}

func TestPullTakesNullForTheEndOfAList(t *testing.T) {
	t.Parallel()
	registry, p := startChain(t), newProject(t)
	registry.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.URL.Query().Has("offset") {
			fmt.Fprintln(w, "null")
		} else {
			next.ServeHTTP(w, req)
		}
	})
	p.pull(registry, "--rate", "10000").Exits(t, 0, "5 versions")
}
