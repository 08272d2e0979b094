package registry_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// A scratch is one test's part of a registry: the names that hold its random prefix. Its
// send refuses any other write, and notes what there is to remove.
type scratch struct {
	prefix  string
	session *session
	stop    context.Context

	mu      sync.Mutex
	written []trace // oldest first
}

// open checks that the registry answers. What the test writes is removed when it ends.
func open(t testing.TB, to target) *scratch {
	t.Helper()
	session, err := signIn(to)
	if err != nil {
		t.Fatal(err)
	}
	r := &scratch{prefix: "schemacar-test-" + strings.ToLower(rand.Text()[:10]), session: session, stop: to.stop}
	t.Cleanup(session.pools.CloseIdle)
	if list := r.get(t, "/subjects"); list.Status != http.StatusOK || json.Unmarshal([]byte(list.Body), new([]string)) != nil {
		t.Fatalf("GET /subjects gave no list; check the URL, its path and the credentials: %s", brief(list))
	}
	t.Logf("All that this test writes has %s in its name.", r.prefix)
	t.Cleanup(func() { r.clean(t) })
	return r
}

// subject returns a name under the prefix.
func (r *scratch) subject(name string) string { return r.prefix + "-" + name }

// record returns an Avro record that no other subject holds, with a field for each name.
// Each has a default, so any compatibility level accepts one more.
func (r *scratch) record(name string, fields ...string) schema.Definition {
	var declared []string
	for _, field := range fields {
		declared = append(declared, fmt.Sprintf(`{"name":%q,"type":"string","default":""}`, field))
	}
	return schema.Definition{Text: fmt.Sprintf(`{"type":"record","name":%q,"namespace":%q,"fields":[%s]}`, name, r.namespace(), strings.Join(declared, ","))}
}

// namespace is the prefix as Avro and Protobuf can spell it.
func (r *scratch) namespace() string { return strings.ReplaceAll(r.prefix, "-", "_") }

func (r *scratch) send(q request, header http.Header) (harness.Response, error) {
	path, _, _ := strings.Cut(q.uri, "?")
	if q.method != http.MethodGet && !strings.Contains(path, r.prefix) {
		return harness.Response{}, fmt.Errorf("%s %s was not sent, since it is outside the prefix", q.method, q.uri)
	}
	if subject, ok := strings.CutSuffix(path, "/versions"); ok && q.method == http.MethodPost && strings.HasPrefix(path, "/subjects/") {
		r.willRemove(trace{route: subject, probe: path + "?deleted=true", permanent: true})
	} else if q.method == http.MethodPut {
		// Some servers answer for a subject that has no setting with the global one.
		before, err := r.session.send(request{http.MethodGet, path, ""}, header)
		if err != nil {
			return before, err
		}
		r.willRemove(trace{route: path, probe: path, absent: brief(before)})
	}
	return r.session.send(q, header)
}

// create posts what has its name in the body and not in the path, and returns the registry's answer.
func (r *scratch) create(t testing.TB, uri, body string, made trace) harness.Response {
	t.Helper()
	r.goOn(t)
	r.willRemove(made)
	answer, err := r.session.send(request{http.MethodPost, uri, body}, headers(true))
	if err != nil {
		t.Fatalf("POST %s: %v", uri, err)
	}
	if answer.Status/100 == 4 || answer.Status == http.StatusNotImplemented {
		r.forget(made)
	}
	return answer
}

const (
	contentType   = "application/vnd.schemaregistry.v1+json"
	acceptUnknown = "Confluent-Accept-Unknown-Properties"
)

// headers are those of a current client, or else of one that takes only the members it knows.
func headers(current bool) http.Header {
	header := http.Header{"Content-Type": {contentType}}
	if current {
		header.Set(acceptUnknown, "true")
	}
	return header
}

// goOn ends the test if the user has interrupted the run.
func (r *scratch) goOn(t testing.TB) {
	t.Helper()
	if r.stop.Err() != nil {
		t.Fatal("interrupted")
	}
}

// do calls the registry as a current client.
func (r *scratch) do(t testing.TB, method, uri, body string) harness.Response {
	t.Helper()
	return r.doAs(t, true, request{method, uri, body})
}

func (r *scratch) doAs(t testing.TB, current bool, q request) harness.Response {
	t.Helper()
	r.goOn(t)
	answer, err := r.send(q, headers(current))
	if err != nil {
		t.Fatalf("%s %s: %v", q.method, q.uri, err)
	}
	return answer
}

func (r *scratch) get(t testing.TB, uri string) harness.Response {
	t.Helper()
	return r.do(t, http.MethodGet, uri, "")
}

// must is do for a call that has to succeed.
func (r *scratch) must(t testing.TB, method, uri, body string) {
	t.Helper()
	if answer := r.do(t, method, uri, body); !succeeded(answer) {
		t.Fatalf("the registry refused %s: %s", request{method, uri, body}, brief(answer))
	}
}

// register returns the registry's answer, which may be a refusal.
func (r *scratch) register(t testing.TB, subject string, d schema.Definition) harness.Response {
	t.Helper()
	return r.do(t, http.MethodPost, subjectURI(subject)+"/versions", harness.Body(d))
}

func (r *scratch) mustRegister(t testing.TB, subject string, d schema.Definition) {
	t.Helper()
	r.must(t, http.MethodPost, subjectURI(subject)+"/versions", harness.Body(d))
}

// configure sets a subject's config, such as {"compatibility":"FULL"}, and returns the registry's answer.
func (r *scratch) configure(t testing.TB, subject, config string) harness.Response {
	t.Helper()
	return r.do(t, http.MethodPut, configURI(subject), config)
}

func subjectURI(subject string) string { return "/subjects/" + registry.Escape(subject) }

func configURI(subject string) string { return "/config/" + registry.Escape(subject) }

func succeeded(answer harness.Response) bool { return answer.Status/100 == 2 }

// brief is an answer on one line.
func brief(answer harness.Response) string {
	const most = 1200
	text := strings.Join(strings.Fields(answer.Body), " ")
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	return fmt.Sprint(answer.Status, " ", text)
}
