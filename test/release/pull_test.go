package release_test

import (
	"fmt"
	"net/http"
	"path/filepath"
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
		registry.Intercept(registrytest.RefuseIf(code, func(req *http.Request) bool {
			return strings.HasSuffix(req.URL.Path, "link/1/versions/1")
		}))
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

func TestPullTakesAnAliasInsideAContext(t *testing.T) {
	t.Parallel()
	for alias, target := range map[string]string{"money": ":.eu:money", ":.us:money": ":.us:money", ":.:money": "money"} {
		t.Run(alias, func(t *testing.T) {
			t.Parallel()
			registry, p := registrytest.Start(t, registrytest.Options{}), newProject(t)
			registry.Register(target, harness.Record("Money"))
			registry.SetConfig(":.eu:cash", fmt.Sprintf(`{"alias": %q}`, alias))
			registry.Import(schema.Version{Subject: ":.eu:orders", Definition: schema.Definition{
				Text: `{"type":"array","items":"Money"}`, References: []schema.Reference{{Name: "Money", Subject: "cash", Version: 1}},
			}})
			candidate := filepath.Join(p.dir, "money.avsc")
			harness.WriteFile(t, candidate, harness.Record("Money").Text)
			compat := func(flags ...string) {
				harness.Run(t, append([]string{"compat", candidate, "--subject", ":.eu:cash"}, flags...)...).Exits(t, 0, " "+target+" version 1")
			}
			for _, glob := range []string{":.eu:orders", ":.eu:cash", ":.eu:c*", "*"} {
				p.pull(registry, "--subject", glob, "--rate", "10000").Exits(t, 0)
				bundled := []string{"--bundle", p.out, "--trust", p.keys.Public}
				harness.Expect(t, "the alias's target", harness.Serve(t, bundled...).Get("/subjects/:.eu:cash/versions/1").From(t, "bundle").Version().Subject, target)
				compat(bundled...)
			}
			compat("--upstream", registry.URL)
		})
	}
}

func TestSensitiveMetadataIsBundledOnlyOnRequest(t *testing.T) {
	t.Parallel()
	const metadata = `{"properties":{"token":"s3cret"},"sensitive":["token"]}`
	for where, mark := range map[string]func(*registrytest.Server){
		`subject "s", version 2`: func(r *registrytest.Server) {
			r.Import(schema.Version{Subject: "s", Definition: schema.Definition{Text: `"long"`, Metadata: []byte(metadata)}})
		},
		`subject "s": the config`: func(r *registrytest.Server) { r.SetConfig("s", `{"overrideMetadata":`+metadata+`}`) },
		"the config":              func(r *registrytest.Server) { r.SetConfig("", `{"defaultMetadata":`+metadata+`}`) },
	} {
		registry, p := registrytest.Start(t, registrytest.Options{}), newProject(t)
		registry.Register("s", schema.Definition{Text: `"int"`})
		registry.Register("other", schema.Definition{Text: `"long"`})
		mark(registry)
		registry.Import(schema.Version{Subject: "s", Definition: schema.Definition{Text: `"long"`}})
		harness.WriteFile(t, filepath.Join(p.dir, "s.avsc"), `"long"`)
		harness.WriteFile(t, filepath.Join(p.dir, "schemacar.yaml"), "name: s\nsubjects: {s: {versions: [{version: 2, file: s.avsc}]}}\n")
		for _, run := range []func(...string) harness.Result{
			func(flags ...string) harness.Result { return p.pull(registry, append(flags, "--rate", "10000")...) },
			func(flags ...string) harness.Result { return p.build(append(flags, "--upstream", registry.URL)...) },
		} {
			harness.WriteFile(t, p.out, "")
			refused := run().Exits(t, 1, where, "--allow-sensitive")
			harness.Expect(t, "the secret in the message", strings.Contains(refused.Stderr, "s3cret"), false)
			harness.Expect(t, "the file", harness.ReadFile(t, p.out), "")
			run("--allow-sensitive").Exits(t, 0)
			harness.Contains(t, p.payload(), "s3cret")
		}
	}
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
