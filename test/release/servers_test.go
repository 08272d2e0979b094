package release_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func (p project) verify(registry *registrytest.Server) harness.Result {
	return harness.Run(p.t, "bundle", "verify", p.out, "--trust", p.keys.Public, "--upstream", registry.URL, "--rate", "10000")
}

func (p project) serve() *harness.Sidecar {
	return harness.Serve(p.t, "--bundle", p.out, "--trust", p.keys.Public)
}

// manifest makes the project one subject "s" with these versions, of which N is numbered(N).
func (p project) manifest(numbers ...int) {
	text := "name: s\nsubjects:\n  s:\n    compatibility: NONE\n    versions:\n"
	for _, number := range numbers {
		harness.WriteFile(p.t, filepath.Join(p.dir, fmt.Sprint(number, ".avsc")), numbered(number).Text)
		text += fmt.Sprintf("      - {version: %d, file: %[1]d.avsc}\n", number)
	}
	harness.WriteFile(p.t, filepath.Join(p.dir, "schemacar.yaml"), text)
}

func numbered(number int) schema.Definition { return harness.Record(fmt.Sprint("R", number)) }

func TestTheExampleIsReleasedToEveryMake(t *testing.T) {
	t.Parallel()
	for _, product := range registrytest.Makes() {
		t.Run(product.String(), func(t *testing.T) {
			t.Parallel()
			registry, p := registrytest.Start(t, registrytest.Options{Make: product}), newProject(t)
			p.build("--upstream", registry.URL, "--register").Exits(t, 0, "7 versions")
			p.verify(registry).Exits(t, 0)
			harness.Expect(t, "the warnings", p.pull(registry, "--rate", "10000").Exits(t, 0, "7 versions").Stderr, "")
			p.verify(registry).Exits(t, 0)
			harness.Run(t, "usage", "--sidecar", p.serve().Admin, "--upstream", registry.URL, "--subject", "*Carrier").Exits(t, 0, "Carrier")
			harness.Expect(t, "calls in a context that it lacks", registry.Count("GET /contexts/"), 0)
		})
	}
}

func TestContextsNeedNoPathOfTheirOwn(t *testing.T) {
	t.Parallel()
	registry, p := registrytest.Start(t, registrytest.Options{Make: registrytest.Redpanda}), newProject(t)
	registry.Register("a", harness.Record("Home"))
	registry.Register(":.eu:a", harness.Record("Abroad"))
	registry.Register(":.eu:b", harness.Record("Abroad"))
	p.pull(registry, "--rate", "10000").Exits(t, 0, "3 versions")
	p.verify(registry).Exits(t, 0)
	sidecar := p.serve()
	harness.Contains(t, sidecar.Get("/schemas/ids/1").Body, "Home")
	harness.Contains(t, sidecar.Get("/schemas/ids/1?subject=:.eu:a").Body, "Abroad")
	harness.Contains(t, sidecar.Get("/schemas/ids/1/versions?subject=:.eu:").Body, ":.eu:a", ":.eu:b")
}

func TestASubjectThatTheRegistryHidesIsLeftOut(t *testing.T) {
	t.Parallel()
	registry, p := registrytest.Start(t, registrytest.Options{Make: registrytest.Apicurio}), newProject(t)
	registry.Register("gone", numbered(1))
	registry.Register("gone", numbered(2))
	registry.Register("here", numbered(3))
	p.pull(registry, "--rate", "10000").Exits(t, 0, "3 versions")
	registry.Delete("gone", 0, false)
	p.verify(registry).Exits(t, 1, "deleted: gone version 2")
	pulled := p.pull(registry, "--rate", "10000").Exits(t, 0, "1 version", `subject "gone" is not bundled: it is soft-deleted`)
	harness.Expect(t, "the warnings", strings.Count(pulled.Stderr, "\n"), 1)
	p.pull(registry, "--subject", "gone").Exits(t, 1, "soft-deleted", "nothing was written")
}

func TestVersionsPastTheEndOfAListAreFound(t *testing.T) {
	t.Parallel()
	registry, p := registrytest.Start(t, registrytest.Options{Make: registrytest.Apicurio}), newProject(t)
	for number := 1; number <= 505; number++ {
		registry.Import(schema.Version{Subject: "s", Definition: numbered(number)})
	}
	registry.Delete("s", 502, true)
	registry.Delete("s", 503, false)
	registry.Delete("s", 505, false)
	p.pull(registry, "--pin", "--rate", "10000").Exits(t, 0, "504 versions")
	sidecar := p.serve()
	harness.Expect(t, "the pin", sidecar.Get("/subjects/s/versions/latest").Version().Version, 504)
	harness.Contains(t, sidecar.Get("/schemas/ids/505").Body, "R505")

	p.manifest(506)
	harness.Run(t, "compat", filepath.Join(p.dir, "506.avsc"), "--subject", "s", "--upstream", registry.URL).Exits(t, 1, "R504")
	registry.SetConfig("s", `{"compatibility": "NONE"}`)
	p.build("--upstream", registry.URL, "--register").Exits(t, 0, "1 version")
	registry.Delete("s", 1, false) // which brings version 501 into the list
	p.verify(registry).Exits(t, 0)
}

func TestSubjectsBehindOtherArtifactsAreFound(t *testing.T) {
	t.Parallel()
	registry, p := registrytest.Start(t, registrytest.Options{Make: registrytest.Apicurio}), newProject(t)
	registry.Register("first", numbered(1))
	registry.Register("last", numbered(2))
	registry.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.URL.Path != "/subjects" {
			next.ServeHTTP(w, req)
			return
		}
		artifacts := []string{"first", "", "", "", "", "last"} // those with no name are no schemas
		offset, _ := strconv.Atoi(req.FormValue("offset"))
		limit, _ := strconv.Atoi(cmp.Or(req.FormValue("limit"), "3"))
		page := artifacts[offset:min(offset+limit, len(artifacts))]
		_ = json.NewEncoder(w).Encode(slices.DeleteFunc(page, func(name string) bool { return name == "" }))
	})
	p.pull(registry, "--rate", "10000").Exits(t, 0, "2 versions")
}

func TestADescriptorThatTheRegistryFailsOnIsDerived(t *testing.T) {
	t.Parallel()
	const versions = 20
	registry, p := registrytest.Start(t, registrytest.Options{Make: registrytest.Apicurio}), newProject(t)
	for number := range versions {
		registry.Import(schema.Version{Subject: "s", Definition: schema.Definition{Type: schema.Protobuf, Text: fmt.Sprintf("package p; message M%d {}", number)}})
	}
	registry.Intercept(registrytest.RefuseIf(500, func(req *http.Request) bool { return req.URL.Query().Has("format") }))
	p.pull(registry, "--rate", "10000").Exits(t, 0, "20 versions")
	harness.Expect(t, "the descriptors", strings.Count(p.payload(), `"serialized":"`), versions)
	harness.Expect(t, "calls for the last one", registry.Count("GET /subjects/s/versions/20?deleted=true&format"), 0)

	t.Run("unless it has gone down", func(t *testing.T) {
		var down atomic.Bool
		registry.Intercept(registrytest.RefuseIf(500, func(req *http.Request) bool {
			if req.URL.Query().Has("format") {
				down.Store(true)
			}
			return down.Load()
		}))
		p.pull(registry, "--rate", "10000").Exits(t, 1, "500", "nothing was written")
	})
}

// AxonOps lists only the default context's subjects, and takes the hint beside an ID for a filter.
func TestCommandsSeeEveryContext(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{Make: registrytest.AxonOps})
	registry.Register("home", numbered(1))
	registry.Register(":.eu:abroad", numbered(2))
	registry.Register(":.eu:gone", numbered(3))
	registry.Delete(":.eu:gone", 0, false)
	registry.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		switch {
		case req.URL.Path == "/subjects":
			fmt.Fprint(w, `["home"]`)
		case strings.HasSuffix(req.URL.Path, "/ids/1/versions") && req.URL.Query().Has("subject"):
			fmt.Fprint(w, "[]")
		default:
			next.ServeHTTP(w, req)
		}
	})
	sidecar := harness.Serve(t, "--upstream", registry.URL)
	listed := harness.With{Concurrent: true}.Run(t, "usage", "--sidecar", sidecar.Admin, "--upstream", registry.URL).Exits(t, 0, "home", ":.eu:abroad")
	harness.Expect(t, "a deleted subject is listed", strings.Contains(listed.Stdout, "gone"), false)
	harness.Run(t, "decode", messageOfID1(t), "--subject", ":.eu:abroad", "--upstream", registry.URL).Exits(t, 0, "from :.eu:abroad version 1")
}

func TestAnIDOfAnotherContextIsNotTakenFromARegistryThatHasNone(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{Make: registrytest.Apicurio})
	registry.Register("home", numbered(1))
	harness.Run(t, "decode", messageOfID1(t), "--subject", ":.eu:home", "--upstream", registry.URL).Exits(t, 1, `no context ".eu"`)
}

func TestANameMayLookLikeAContextOnARegistryThatHasNone(t *testing.T) {
	t.Parallel()
	for _, product := range []registrytest.Make{registrytest.Apicurio, registrytest.Karapace} {
		t.Run(product.String(), func(t *testing.T) {
			t.Parallel()
			registry, p := registrytest.Start(t, registrytest.Options{Make: product}), newProject(t)
			registry.Register("home", numbered(1))
			registry.Register(":.eu:abroad", numbered(1))
			harness.Run(t, "decode", messageOfID1(t), "--subject", ":.eu:abroad", "--upstream", registry.URL).Exits(t, 0, `"n": 1`)
			publish := []string{"bundle", "publish", "--upstream", registry.URL, "--rate", "10000", "--key", p.keys.Private, "--to", p.out}
			harness.Run(t, publish...).Exits(t, 0)
			registry.Register("new", numbered(2))
			harness.Run(t, publish...).Exits(t, 0)
			p.verify(registry).Exits(t, 0, "3 versions")
		})
	}
}

func messageOfID1(t *testing.T) (file string) {
	file = filepath.Join(t.TempDir(), "message")
	harness.WriteFile(t, file, "\x00\x00\x00\x00\x01\x02")
	return file
}

func TestBuildRefusesAGapAmongMigrations(t *testing.T) {
	t.Parallel()
	const rules = `{"migrationRules":[{"name":"m","kind":"TRANSFORM","mode":"UPGRADE","type":"JSONATA","expr":"$"}]}`
	for name, c := range map[string]struct {
		ruled   int // the version that has the rules
		config  string
		deleted bool // version 2 is, for good
		listed  []int
		says    string
	}{
		"in the gap":                {ruled: 2, listed: []int{1, 3}, says: "leaves out the versions [2], and version 2 has migration rules"},
		"after the gap":             {ruled: 3, listed: []int{1, 3, 4}, says: "leaves out the versions [2], and version 3 has migration rules"},
		"for a new version":         {config: `{"defaultRuleSet":` + rules + `}`, listed: []int{1, 4}, says: "leaves out the versions [2 3], and its config has"},
		"with no rules":             {listed: []int{1, 3}},
		"with no gap":               {ruled: 3, listed: []int{2, 3}},
		"that the registry has too": {ruled: 3, deleted: true, listed: []int{1, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, p := registrytest.Start(t, registrytest.Options{}), newProject(t)
			for number := 1; number <= 3; number++ {
				d := numbered(number)
				if number == c.ruled {
					d.RuleSet = []byte(rules)
				}
				registry.Import(schema.Version{Subject: "s", Definition: d, Deleted: number == 2})
			}
			if c.deleted {
				registry.Delete("s", 2, true)
			}
			if c.config != "" {
				registry.SetConfig("s", c.config)
			}
			p.manifest(c.listed...)
			if built := p.build("--upstream", registry.URL, "--register"); c.says == "" {
				built.Exits(t, 0)
			} else {
				built.Exits(t, 1, c.says)
			}
			harness.Expect(t, "the registrations", registry.Count("POST /subjects/s/versions"), 0)
		})
	}
}
