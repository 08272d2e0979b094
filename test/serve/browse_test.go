package serve_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

const moneyUsers = "/subjects/money/versions/1/referencedby"

// browsed returns a registry with references, deletes, a mode and a second context.
func browsed(t *testing.T, server registrytest.Make) *incident {
	s := newIncidentAt(t, server)
	s.add("money", "EUR")
	for i, subject := range []string{"orders-key", "orders-value", "orders-value", "orders-value", "pay", "gone"} {
		s.Register(subject, schema.Definition{
			Text:       fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"f","type":"E"}]}`, i),
			References: []schema.Reference{{Name: "E", Subject: "money", Version: 1}},
		})
	}
	s.add(":.eu:orders-value", "EU")
	s.Delete("orders-value", 2, false)
	s.Delete("gone", 1, false)
	harness.Expect(t, "setting a mode", s.direct().Do(http.MethodPut, "/mode/money", `{"mode":"READONLY"}`).Status, http.StatusOK)
	return s
}

func (s *incident) direct() harness.Client { return harness.NewClient(s.t, s.URL) }

// serveDown starts a sidecar whose calls fail at once when the registry has stopped.
func (s *incident) serveDown(args ...string) *harness.Sidecar {
	s.Stop()
	return s.serve(args...)
}

func sameJSON(t *testing.T, what, got, want string) {
	t.Helper()
	sorted := func(text string) string {
		var value any
		if err := json.Unmarshal([]byte(text), &value); err != nil {
			t.Fatalf("%s: %v in %s", what, err, text)
		}
		return string(harness.Must(json.Marshal(value)))
	}
	harness.Expect(t, what, sorted(got), sorted(want))
}

func TestPagesInAnOutageAreTheRegistrys(t *testing.T) {
	t.Parallel()
	pages := strings.Fields(`/ /config /config?defaultToGlobal=true /contexts/.eu/config /contexts/.eu/config?defaultToGlobal=true /mode /mode/money /mode/pay /mode/pay?defaultToGlobal=true
		/mode/money?defaultToGlobal=true /contexts/.eu/mode /mode/:.eu:orders-value?defaultToGlobal=true /schemas/types /contexts /contexts?offset=1
		/subjects /subjects?subjectPrefix= /subjects?subjectPrefix=or /subjects?subjectPrefix=none /subjects?deletedOnly=true /subjects?offset=1&limit=2
		/contexts/.eu/subjects /subjects/orders-value/versions?offset=1 /subjects/orders-value/versions?deletedOnly=true /subjects/pay/versions?deletedOnly=true
		/subjects/money/versions/latest/referencedby /subjects/pay/versions/1/referencedby /schemas/ids/4/versions?deleted=true ` + moneyUsers)
	ofConfluent := strings.Fields(`/schemas /schemas?deleted=true /schemas?latestOnly=true /schemas?subjectPrefix=or&offset=1&limit=1 /schemas?offset=99
		/schemas?subjectPrefix=:*: /contexts/.eu/schemas /subjects?subjectPrefix=:*:orders /subjects?subjectPrefix=:.eu:&deleted=true ` + moneyUsers + "?deleted=true&offset=1")
	for server, more := range map[registrytest.Make][]string{registrytest.Confluent8: ofConfluent, registrytest.Cloud: ofConfluent, registrytest.AxonOps: nil} {
		t.Run(server.String(), func(t *testing.T) {
			s, theirs := browsed(t, server), map[string]harness.Response{}
			for _, uri := range append(more, pages...) {
				theirs[uri] = s.direct().Get(uri)
			}
			s.release(nil)
			sidecar := s.serveDown()
			for uri, want := range theirs {
				got := sidecar.Get(uri)
				sameJSON(t, uri, got.Body, want.Body)
				harness.Expect(t, uri, fmt.Sprint(got.Status, got.Source, got.Header.Get("Age") != ""), fmt.Sprint(want.Status, "stale", true))
			}
			for _, uri := range []string{"/schemas?aliases=true", "/schemas?format=resolved", "/subjects?offset=-1", "/subjects?limit=1&limit=2"} {
				sidecar.Get(uri).Refused(t, unavailable, "these parameters")
			}
			for _, uri := range []string{"/subjects/none/versions/1/referencedby", "/subjects/gone/versions?offset=1", "/schemas/ids/99/versions?deleted=true", "/mode/none"} {
				sidecar.Get(uri).Refused(t, unavailable)
			}
			harness.Expect(t, "a reader that usage cannot count", sidecar.Metric("schemacar_uncounted_reads", "reason", "schema_list") == 1, more != nil)
		})
	}
}

func TestOnlyWhatABundleCoversIsListed(t *testing.T) {
	s := browsed(t, registrytest.Confluent8)
	s.keys = harness.Keys(t)
	pull := func(flags ...string) string {
		return harness.Pull(t, s.URL, s.keys, append(flags, "--rate", "10000")...)
	}
	mirror := func(code int, flags ...string) string {
		path := filepath.Join(t.TempDir(), "mirror.tar.gz")
		harness.Run(t, append(flags, "--upstream", s.URL, "--key", s.keys.Private, "--to", path, "--rate", "10000")...).Exits(t, code)
		return path
	}
	prefix, excluding, named := pull("--subject", "orders-*"), pull("--exclude", "pay"), pull("--subject", "orders-key", "--subject", "orders-value")
	whole := mirror(0, "bundle", "publish")
	reissued := filepath.Join(t.TempDir(), "reissued.tar.gz")
	harness.MustRun(t, "bundle", "reissue", whole, "--trust", s.keys.Public, "--key", s.keys.Private, "--active", "orders-value:1", "--out", reissued)
	s.Intercept(registrytest.RefuseIf(http.StatusForbidden, func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/subjects/pay/") }))
	skipping := mirror(1, "bundle", "publish")
	s.Intercept(registrytest.RefuseIf(http.StatusForbidden, func(r *http.Request) bool { return r.URL.Path == "/contexts" }))
	contextless := pull()

	pages := []string{"/schemas?subjectPrefix=orders-", "/schemas?subjectPrefix=o", "/contexts/.eu/schemas", "/schemas", "/schemas?subjectPrefix=p", moneyUsers}
	for name, c := range map[string]struct{ bundle, answered string }{
		"a prefix": {prefix, "y-----"}, "an exclusion": {excluding, "yyy---"}, "subjects by name": {named, "------"},
		"a reissued mirror": {reissued, "yyyyyy"}, "a skipped subject": {skipping, "yyy---"}, "unknown contexts": {contextless, "yy-yy-"},
	} {
		s.bundle = c.bundle
		sidecar := s.serveDown()
		for i, uri := range pages {
			if c.answered[i] == 'y' {
				harness.Expect(t, name+": "+uri, sidecar.Get(uri).Source, "stale")
			} else {
				sidecar.Get(uri).Refused(t, unavailable, "more than any bundle holds")
			}
		}
		harness.Expect(t, name+": the config", sidecar.Get("/config").Source, "stale")
	}
}

func TestWhatWasSeenSinceEndsAPage(t *testing.T) {
	t.Parallel()
	const schemas, names, others = "/schemas?subjectPrefix=p", "/subjects?subjectPrefix=p", "/schemas?subjectPrefix=o"
	for name, c := range map[string]struct {
		event       func(*incident, *harness.Sidecar)
		ended, kept []string
	}{
		"a registration": {
			func(_ *incident, sidecar *harness.Sidecar) { sidecar.Post("/subjects/post/versions", lookupOf("NEW")) },
			[]string{schemas, names, "/subjects", moneyUsers}, []string{others},
		},
		"a delete": {
			func(_ *incident, sidecar *harness.Sidecar) { sidecar.Do(http.MethodDelete, "/subjects/pay", "") },
			[]string{schemas, names, "/mode/pay"}, []string{others, "/mode"},
		},
		"a read of a new version": {
			func(s *incident, sidecar *harness.Sidecar) {
				s.add("pay", "NEW")
				sidecar.Get("/subjects/pay/versions/2")
			},
			[]string{schemas}, []string{others, names, "/subjects"},
		},
		"a read of a new subject": {
			func(s *incident, sidecar *harness.Sidecar) {
				s.add("post", "NEW")
				sidecar.Get("/subjects/post/versions/1")
			},
			[]string{schemas, names, "/subjects"}, []string{others},
		},
		"a list without a subject": {
			func(s *incident, sidecar *harness.Sidecar) { s.Delete("pay", 1, false); sidecar.Get("/subjects") },
			[]string{schemas, names}, []string{others, "/subjects"},
		},
		"a list with a new version": {
			func(s *incident, sidecar *harness.Sidecar) { s.add("pay", "NEW"); sidecar.Get("/schemas") },
			[]string{schemas}, []string{others, "/schemas"},
		},
		"writes of settings": {
			func(_ *incident, sidecar *harness.Sidecar) {
				sidecar.Do(http.MethodPut, "/config", `{"compatibility":"NONE"}`)
				sidecar.Do(http.MethodPut, "/mode", `{"mode":"READONLY"}`)
			},
			[]string{"/config", "/mode", "/mode/pay?defaultToGlobal=true"}, []string{schemas, "/"},
		},
		"reads of changed settings": {
			func(s *incident, sidecar *harness.Sidecar) {
				s.SetConfig("", `{"compatibility":"FULL"}`)
				harness.Contains(s.t, sidecar.Get("/config").From(s.t, "upstream").Body, "FULL")
				sidecar.Get("/mode").From(s.t, "upstream")
			},
			[]string{"/config"}, []string{"/mode"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, folder := browsed(t, registrytest.Confluent8), t.TempDir()
			s.release(nil)
			sidecar := s.serve("--cache-dir", folder)
			c.event(s, sidecar)
			sidecar.Stop()
			sidecar = s.serveDown("--cache-dir", folder)
			for _, uri := range c.ended {
				sidecar.Get(uri).Refused(t, unavailable, "changed since")
			}
			for _, uri := range c.kept {
				sidecar.Get(uri).From(t, "stale")
			}
		})
	}
}

func TestListsOfSeveralBundles(t *testing.T) {
	s := browsed(t, registrytest.Confluent8)
	s.keys = harness.Keys(t)
	pull := func(name string, flags ...string) string {
		return harness.Pull(t, s.URL, s.keys, append(flags, "--name", name, "--rate", "10000")...)
	}
	earlier := pull("earlier", "--subject", "pay")
	s.Delete("pay", 1, true)
	s.bundle = pull("whole")
	want := s.direct().Get("/schemas?deleted=true").Body
	agreeing := pull("agreeing", "--subject", "orders-key")
	s.add("orders-key", "NEW")
	s.Delete("orders-value", 3, true)
	later := pull("later", "--subject", "orders-key", "--subject", "orders-value")

	sameJSON(t, "the list", s.serveDown("--bundle", earlier, "--bundle", agreeing).Get("/schemas?deleted=true").From(t, "stale").Body, want)
	sidecar := s.serveDown("--bundle", later)
	sidecar.Get("/schemas?subjectPrefix=orders-k").Refused(t, unavailable, "orders-key")
	sidecar.Get("/schemas?subjectPrefix=orders-v").Refused(t, unavailable, "orders-value")
	sidecar.Get("/subjects?subjectPrefix=orders-k").From(t, "stale")
	sidecar.Get("/schemas?subjectPrefix=m").From(t, "stale")
}

func TestPagesHeedRightsAgeAndSilence(t *testing.T) {
	s := browsed(t, registrytest.Confluent8)
	s.release(nil)
	sidecar, refused := s.serve(), []string{"Authorization", "Bearer guest"}
	s.Intercept(registrytest.RefuseIf(http.StatusForbidden, func(r *http.Request) bool { return r.Header.Get("Authorization") == refused[1] }))
	sidecar.Get("/schemas", refused...).Refused(t, http.StatusForbidden)

	s.Intercept(registrytest.Hang) // for longer than the test waits
	impatient := s.serve("--confirm-wait", "20ms")
	impatient.Get("/schemas").From(t, "stale")
	impatient.Get("/mode").From(t, "stale")
	s.Stop()
	sidecar.Get("/schemas").From(t, "stale")
	sidecar.Get("/schemas", refused...).Refused(t, unavailable, "refused these credentials")

	sidecar = s.serve("--max-stale", "1ms")
	for _, uri := range []string{"/", "/config", "/mode", "/schemas", moneyUsers} {
		sidecar.Get(uri).Refused(t, unavailable, "--max-stale")
	}
}
