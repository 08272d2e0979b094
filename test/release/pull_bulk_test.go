package release_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func isBulk(req *http.Request) bool {
	return strings.HasSuffix(req.URL.Path, "/schemas") && !req.URL.Query().Has("aliases")
}

// pulled returns the records of a pull, and how many calls it took.
func pulled(t *testing.T, registry *registrytest.Server, through registrytest.Interceptor, flags ...string) (records string, calls int) {
	t.Helper()
	p := project{t: t, out: filepath.Join(t.TempDir(), "b.tar.gz"), keys: harness.Keys(t)}
	registry.ForgetRequests()
	registry.Intercept(through)
	p.pull(registry, append(flags, "--rate", "100000")...).Exits(t, 0)
	return p.payload(), len(registry.Requests())
}

// expectAsOneByOne compares a pull with one from the same registry without its list of schemas, and returns the calls of the first.
func expectAsOneByOne(t *testing.T, registry *registrytest.Server, through registrytest.Interceptor, flags ...string) int {
	t.Helper()
	got, calls := pulled(t, registry, through, flags...)
	want, _ := pulled(t, registry, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		switch {
		case isBulk(req):
			http.NotFound(w, req)
		case through != nil:
			through(w, req, next)
		default:
			next.ServeHTTP(w, req)
		}
	}, flags...)
	ours, theirs := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(ours), len(theirs)) {
		if ours[i] != theirs[i] {
			t.Fatalf("in bulk:\n%s\none by one:\n%s", ours[i], theirs[i])
		}
	}
	return calls
}

func topicSubject(i int) string { return fmt.Sprintf("t%02d-value", i) }

func message(name string) schema.Definition {
	return schema.Definition{Type: schema.Protobuf, Text: `syntax = "proto3"; message ` + name + ` {}`}
}

func startPlain(t *testing.T, options registrytest.Options, subjects, versions int) *registrytest.Server {
	return startWith(t, options, subjects, versions, harness.Record)
}

func startWith(t *testing.T, options registrytest.Options, subjects, versions int, define func(name string) schema.Definition) *registrytest.Server {
	registry := registrytest.Start(t, options)
	for i := range subjects * versions {
		registry.Import(schema.Version{Subject: topicSubject(i / versions), Definition: define(fmt.Sprint("R", i))})
	}
	return registry
}

// fillAtRandom makes most subjects plain, so that the samples pass, and gives the last ones each something that no sample has.
func fillAtRandom(registry *registrytest.Server, random *rand.Rand, formatOf func(subject int) int) {
	const subjects, versions = 22, 3
	registry.Import(schema.Version{Subject: "money", Definition: harness.Record("Money")})
	oddities := random.Perm(14)
	for i := range subjects {
		subject, oddity, odd := topicSubject(i), -1, 1+random.IntN(versions)
		if at := subjects - 1 - i; at < len(oddities) {
			oddity = oddities[at]
		}
		if oddity == 0 || oddity == 1 {
			subject = ":.eu:" + topicSubject(random.IntN(2)*i)
		}
		for number := 1; number <= versions; number++ {
			name := fmt.Sprintf("R%dv%d", i, number)
			d := []schema.Definition{harness.Record(name), {Type: schema.JSON, Text: `{"title":"` + name + `"}`}, message(name)}[formatOf(i)]
			switch {
			case number != odd:
			case oddity == 2:
				d.Metadata = []byte(`{"properties":{"owner":"<a>"}}`)
			case oddity == 3:
				d.RuleSet = []byte(`{"domainRules":[{"name":"r","kind":"CONDITION","type":"CEL","mode":"WRITE","expr":"true"}]}`)
			case oddity == 4:
				d = schema.Definition{Text: `{"type":"array","items":"Money"}`, References: schema.References{{Name: "Money", Subject: "money", Version: 1}}}
			case oddity == 5 || oddity == 6:
				d = harness.Record("R0v1")
			}
			registry.Import(schema.Version{Subject: subject, Definition: d})
		}
		switch oddity {
		case 6, 7, 8:
			registry.Delete(subject, odd, oddity == 8)
		case 9:
			registry.Delete(subject, 0, false)
		case 10:
			registry.SetConfig(subject, `{"compatibility":"FULL"}`)
		case 11:
			registry.SetConfig(subject, `{"alias":"t03-value"}`)
		case 12:
			registry.Associate(strings.TrimSuffix(subject, "-value"), []string{"key", "value"}[odd%2], "money")
		case 13:
			registry.SetConfig(":.eu:", `{"compatibility":"FORWARD"}`)
		}
	}
}

func TestPullInBulkEqualsOneByOne(t *testing.T) {
	t.Parallel()
	for _, kind := range registrytest.Makes() {
		for seed, flags := range [][]string{nil, {"--exclude", "t00*", "--exclude", "t02*"}} {
			if seed > 0 && kind != registrytest.Confluent8 && kind != registrytest.AxonOps {
				break // one make with GUIDs and one without will do for short pages
			}
			t.Run(fmt.Sprint(kind, ", seed ", seed), func(t *testing.T) {
				t.Parallel()
				registry := registrytest.Start(t, registrytest.Options{Make: kind, PageLimit: 25 * seed})
				fillAtRandom(registry, rand.New(rand.NewPCG(uint64(seed), uint64(kind))), func(subject int) int { return subject % 3 })
				expectAsOneByOne(t, registry, nil, flags...)
			})
		}
	}
}

func TestPullOfProtobufFromARegistryWithoutGUIDs(t *testing.T) {
	t.Parallel()
	for _, kind := range []registrytest.Make{registrytest.Confluent7, registrytest.Karapace, registrytest.AxonOps} {
		t.Run(kind.String(), func(t *testing.T) {
			t.Parallel()
			odd := registrytest.Start(t, registrytest.Options{Make: kind})
			fillAtRandom(odd, rand.New(rand.NewPCG(2, uint64(kind))), func(int) int { return 2 })
			expectAsOneByOne(t, odd, nil)

			oneOtherText := rewriting(func(req *http.Request, body string) string {
				if isBulk(req) {
					return strings.ReplaceAll(body, "R140", "R140x")
				}
				return body
			})
			if calls := expectAsOneByOne(t, startWith(t, registrytest.Options{Make: kind}, 40, 5, message), oneOtherText); calls > 2*40*5 {
				t.Errorf("%d calls for 200 versions", calls)
			}
		})
	}
}

func TestPullOfProtobufWhereAnswersLeaveTheContextOut(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{Make: registrytest.AxonOps})
	for i := range 200 {
		registry.Import(schema.Version{Subject: ":.eu:" + topicSubject(i/5), Definition: message(fmt.Sprint("R", i))})
	}
	pulled(t, registry, nil)
	byNumber := slices.DeleteFunc(registry.Requests(), func(line string) bool { return !strings.Contains(line, "-value/versions/") })
	if len(byNumber) > 210 {
		t.Errorf("%d calls by number for 200 versions", len(byNumber))
	}
	expectAsOneByOne(t, registry, nil)
}

func TestPullMakesAtMostTwoCallsAVersion(t *testing.T) {
	t.Parallel()
	for _, kind := range []registrytest.Make{registrytest.Confluent7, registrytest.AxonOps} {
		registry := startPlain(t, registrytest.Options{Make: kind}, 30, 5)
		if _, calls := pulled(t, registry, nil); calls > 2*30*5 {
			t.Errorf("%v: %d calls for 150 versions", kind, calls)
		}
	}
}

func TestMirrorAndVerifyReadInBulk(t *testing.T) {
	t.Parallel()
	m := &mirrored{startPlain(t, registrytest.Options{}, 30, 5), t, harness.Keys(t), filepath.Join(t.TempDir(), "mirror.tar.gz")}
	cheap := func(what string, run func()) {
		m.ForgetRequests()
		if run(); len(m.Requests()) > 2*30*5 {
			t.Errorf("%s: %d calls for 150 versions", what, len(m.Requests()))
		}
	}
	cheap("the first round", func() { m.round().Exits(t, 0) })
	m.Delete("t27-value", 2, false)
	m.Delete("t28-value", 5, true)
	m.Import(schema.Version{Subject: "t28-value", Version: 5, Definition: harness.Record("Other")})
	m.SetConfig("t29-value", `{"compatibility":"FULL"}`)
	cheap("verify", func() {
		harness.Run(t, "bundle", "verify", m.path, "--trust", m.keys.Public, "--upstream", m.URL, "--rate", "100000").
			Exits(t, 1, "has deleted this version", "the registry has id 151 under this number", "differ in compatibilityLevel")
	})
	cheap("a sweep", func() { m.round("--sweep", "0s").Exits(t, 0) })
	set := m.set()
	harness.Expect(t, "what the sweep has found", fmt.Sprint(set.Version("t27-value", 2).Deleted, " ", set.Subject("t29-value").Compatibility), "true FULL")
}

func TestPullOfFewSubjectsListsFew(t *testing.T) {
	t.Parallel()
	registry := startPlain(t, registrytest.Options{}, 100, 2)
	registry.Import(schema.Version{Subject: "t99-value", Definition: harness.Record("R39")}) // which t19-value has
	expectAsOneByOne(t, registry, nil, "--subject", "t1*")
	pulled(t, registry, nil, "--subject", "t1*")
	listed := slices.DeleteFunc(registry.Requests(), func(line string) bool { return !strings.HasPrefix(line, "GET /schemas?deleted") })
	harness.Expect(t, "the lists", strings.Join(listed, "\n"),
		"GET /schemas?deleted=true&limit=1000&offset=0&subjectPrefix=t1\nGET /schemas?deleted=true&limit=1000&offset=10&subjectPrefix=t1")
}

// rewriting returns an interceptor that changes the model's answers.
func rewriting(change func(req *http.Request, body string) string) registrytest.Interceptor {
	return func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, req)
		w.WriteHeader(answer.Code)
		fmt.Fprint(w, change(req, answer.Body.String()))
	}
}

func TestPullDoesNotTrustTheList(t *testing.T) {
	t.Parallel()
	inList := func(change func(list string) string) registrytest.Interceptor {
		return rewriting(func(req *http.Request, body string) string {
			if isBulk(req) {
				return change(body)
			}
			return body
		})
	}
	without := func(query string) registrytest.Interceptor {
		return inList(func(list string) string { return gjson.Get(list, query).Raw })
	}
	for name, through := range map[string]registrytest.Interceptor{
		"that has another member":      inList(func(list string) string { return strings.ReplaceAll(list, `"ts":`, `"more":1,"ts":`) }),
		"that has one other text":      inList(func(list string) string { return strings.ReplaceAll(list, "R22", "R22x") }),
		"that lacks the first numbers": without(`#(version!=1)#`),
		"that lacks the last numbers":  without(`#(version!=2)#`),
		"that is too long to read":     inList(func(list string) string { return list + strings.Repeat(" ", 20_000) }),
		"for ids that have more to say": rewriting(func(req *http.Request, body string) string {
			if strings.HasPrefix(req.URL.Path, "/schemas/ids/") {
				return strings.Replace(body, `"version":`, `"path":"`+req.URL.Path+`","version":`, 1)
			}
			return body
		}),
		"of credentials that see only some subjects": rewriting(func(req *http.Request, body string) string {
			switch {
			case strings.HasSuffix(req.URL.Path, "/schemas"):
				return gjson.Get(body, `#(subject!="unseen")#`).Raw
			case req.URL.Path == "/subjects":
				return gjson.Get(body, `#(!="unseen")#`).Raw
			}
			return body
		}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry := startPlain(t, registrytest.Options{}, 12, 2)
			for _, record := range []string{"R20", "Own"} {
				registry.Import(schema.Version{Subject: "unseen", Definition: harness.Record(record)})
			}
			expectAsOneByOne(t, registry, through, "--max-answer", "16KiB")
		})
	}
}

func TestPullFromARegistryThatChangesWhileItIsListed(t *testing.T) {
	t.Parallel()
	registry := startPlain(t, registrytest.Options{PageLimit: 10}, 12, 2)
	registry.Delete("t07-value", 2, true)
	registry.Import(schema.Version{Subject: "t07-value", Version: 2, Definition: harness.Record("R20")}) // which t10-value has
	var change sync.Once
	expectAsOneByOne(t, registry, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if isBulk(req) && req.URL.Query().Get("offset") == "10" {
			change.Do(func() {
				for i := range 3 { // so that the next page skips version 2 of t07-value
					registry.Delete(topicSubject(i), 0, true)
				}
				registry.Delete("t04-value", 0, true)
				registry.Import(schema.Version{Subject: "t04-value", Version: 1, Definition: harness.Record("Other")})
				registry.Import(schema.Version{Subject: "t03-value", Definition: harness.Record("New")})
			})
		}
		next.ServeHTTP(w, req)
	}, "--exclude", "t00*", "--exclude", "t01*", "--exclude", "t02*", "--exclude", "t07*")
}

func TestExcludedSubjectsAreNotNamed(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.add("orders", "Shared", "Own")
	m.add("secret", "Shared")
	m.round("--exclude", "secret").Exits(t, 0)
	for _, p := range []project{{t: t, out: m.path}, {t: t, out: harness.Pull(t, m.URL, m.keys, "--exclude", "secret")}} {
		harness.Expect(t, "the excluded name in the bundle", strings.Contains(p.payload(), "secret"), false)
	}
	pod := m.newPod()
	pod.Get("/schemas/ids/2/versions").From(t, "bundle")
	harness.Expect(t, "the status for a list that the bundle has only a part of", pod.Get("/schemas/ids/1/versions").Status, http.StatusServiceUnavailable)
}
