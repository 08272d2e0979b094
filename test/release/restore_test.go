package release_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/schemacar/schemacar/internal/release/restore"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// A target is a registry to restore into.
type target struct {
	*registrytest.Server
	harness.Client
	t *testing.T
}

func newTarget(t *testing.T, server registrytest.Make) target {
	started := registrytest.Start(t, registrytest.Options{Make: server})
	return target{started, harness.NewClient(t, started.URL), t}
}

func (to target) put(subject string, number, id int, name string) {
	to.Import(schema.Version{Subject: subject, Version: number, ID: id, Definition: harness.Record(name)})
}

func (to target) restore(from *mirrored, flags ...string) harness.Result {
	to.t.Helper()
	to.ForgetRequests()
	return harness.Run(to.t, append([]string{"bundle", "restore", from.path, "--trust", from.keys.Public, "--upstream", to.Server.URL, "--rate", "100000", "--timeout", "10s"}, flags...)...)
}

func (to target) expectNoWrite() {
	to.t.Helper()
	harness.Expect(to.t, "the writes", len(to.Requests())-to.Count("GET "), 0)
}

func (to target) nextID(subject string) int {
	return to.Post("/subjects/"+subject+"/versions", harness.Body(harness.Record("Next"))).Version().ID
}

// threeSubjects has the IDs 1 to 4, of which 2 is soft-deleted.
func threeSubjects(t *testing.T) *mirrored {
	m := newMirror(t, registrytest.Options{})
	m.add("a", "A1", "A2")
	m.add("b", "B")
	m.add("c", "C")
	m.Delete("a", 2, false)
	m.round().Exits(t, 0)
	return m
}

func named(m *mirrored) []string { return []string{"--registry", strings.TrimPrefix(m.URL, "http://")} }

func TestRestoreRefusesBeforeAnyWrite(t *testing.T) {
	m := threeSubjects(t)
	m.add("d", "D")
	m.SetConfig("alias", `{"alias":"a"}`)
	m.round().Exits(t, 0)
	m.purge("d", 0)
	m.round().Exits(t, 0)
	for _, c := range []struct {
		says    string
		server  registrytest.Make
		prepare func(target)
	}{
		{says: "given this id to another schema", prepare: func(to target) { to.put("other", 1, 3, "Other") }},
		{says: `subject "d", version 1, id 5: the registry has given this id`, prepare: func(to target) { to.put("other", 1, 5, "Other") }},
		{says: "has id 9 under this number", prepare: func(to target) { to.put("b", 1, 9, "B") }},
		{says: "has id 9 under this number", prepare: func(to target) { to.put("b", 1, 9, "Other"); to.Delete("b", 1, false) }},
		{says: "another schema under this number", prepare: func(to target) { to.put("b", 1, 3, "Other") }},
		{says: `an alias of "x"`, prepare: func(to target) { to.SetConfig("b", `{"alias":"x"}`) }},
		{says: "which the alias would hide", prepare: func(to target) { to.put("alias", 1, 9, "Other") }},
		{says: "READONLY_OVERRIDE", prepare: func(to target) { to.Do(http.MethodPut, "/mode", `{"mode":"READONLY_OVERRIDE"}`) }},
		{says: "Karapace", server: registrytest.Karapace},
		{says: "Apicurio", server: registrytest.Apicurio},
	} {
		to := newTarget(t, c.server)
		if c.prepare != nil {
			c.prepare(to)
		}
		to.restore(m, named(m)...).Exits(t, 1, c.says, "nothing was written")
		to.expectNoWrite()
	}

	to := newTarget(t, registrytest.Confluent8)
	to.restore(m, "--registry", "staging").Exits(t, 1, "made for registry")
	to.restore(m, "--id-floor=-1").Exits(t, 2, "--id-floor")
	to.restore(&mirrored{path: m.path, keys: harness.Keys(t)}).Exits(t, 1, "is refused")
	harness.Expect(t, "the calls", len(to.Requests()), 0)
	pod := harness.Serve(t, append(named(m), "--bundle", m.path, "--trust", m.keys.Public, "--upstream", m.URL)...)
	harness.Run(t, "bundle", "restore", m.path, "--trust", m.keys.Public, "--upstream", pod.URL).Exits(t, 1, "it is a schemacar sidecar")

	m.add(":.eu:a", "Eu")
	m.round().Exits(t, 0)
	flat := registrytest.Start(t, registrytest.Options{NoContexts: true})
	target{flat, harness.Client{}, t}.restore(m).Exits(t, 1, "it has no contexts")
}

func TestRestorePlansAndThenDoesThat(t *testing.T) {
	m, to := threeSubjects(t), newTarget(t, registrytest.Confluent8)
	to.restore(m, "--dry-run").Exits(t, 0, `write: subject "b", version 1, id 3`, "Would write 4 versions and 1 delete.")
	to.expectNoWrite()
	var planned, done restore.Report
	harness.Must(0, json.Unmarshal([]byte(to.restore(m, "--dry-run", "--json", "--id-floor", "50").Exits(t, 0).Stdout), &planned))
	harness.Must(0, json.Unmarshal([]byte(to.restore(m, "--json", "--id-floor", "50").Exits(t, 0, "Writing").Stdout), &done))
	harness.Expect(t, "the results", fmt.Sprint(planned.Result, " ", done.Result), "planned restored")
	harness.Expect(t, "the changes", fmt.Sprint(done.Changes), fmt.Sprint(planned.Changes))
	harness.Expect(t, "the versions", done.Present, 4)
	harness.Expect(t, "the floor", done.Floors["."], 51)
	harness.Expect(t, "the subjects", to.Get("/subjects").Body, `["a","b","c"]`)
	to.restore(m, "--id-floor", "60").Exits(t, 0, "above 61")
	harness.Expect(t, "the next ID", to.nextID("d"), 62)
}

func TestRestoreIntoAnOldBackup(t *testing.T) {
	m, to := threeSubjects(t), newTarget(t, registrytest.Confluent8)
	m.add("secret", "Secret")
	m.SetConfig("", `{"compatibility":"FULL"}`)
	m.round().Exits(t, 0)
	m.purge("secret", 0)
	m.round("--sweep", "1ns").Exits(t, 0)
	to.put("a", 1, 1, "A1")
	to.put("a", 2, 2, "A2")
	to.put("b", 1, 3, "B")
	to.put("secret", 1, 5, "Secret")
	to.put("unbundled", 1, 3, "B")
	to.Delete("b", 1, false)
	to.Delete("unbundled", 1, false)
	to.restore(m).Exits(t, 1, "add --registry")
	to.expectNoWrite()
	to.restore(m, named(m)...).Exits(t, 0, "Wrote 1 version and 2 deletes", "has soft-deleted it, and that stands", "deleted for good", "still differs in compatibilityLevel")
	harness.Expect(t, "the live subjects", to.Get("/subjects").Body, `["a","c"]`)
	harness.Expect(t, "all subjects", to.Get("/subjects?deleted=true").Body, `["a","b","c","secret","unbundled"]`)
	harness.Expect(t, "the live versions", to.Get("/subjects/a/versions").Body, "[1]")
	harness.Contains(t, to.Get("/config").Body, "BACKWARD")
}

func TestRestoreTakesSeveralBundles(t *testing.T) {
	m, to := threeSubjects(t), newTarget(t, registrytest.Confluent7)
	first := harness.Pull(t, m.URL, m.keys, "--subject", "a", "--name", "first")
	second := harness.Pull(t, m.URL, m.keys, "--subject", "c", "--name", "second")
	harness.Run(t, "bundle", "restore", first, second, "--trust", m.keys.Public, "--upstream", to.Server.URL).
		Exits(t, 1, "--id-floor", "Wrote 3 versions and 1 delete", "it gives no GUIDs")
	harness.Expect(t, "the ID", to.Get("/subjects/c/versions/1").Version().ID, 4)
}

func TestRestoreOverwritesNoVersionThatComesDuringThePlan(t *testing.T) {
	m, to := threeSubjects(t), newTarget(t, registrytest.Confluent8)
	var once sync.Once
	to.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut {
			once.Do(func() { to.put("b", 1, 1, "Quick") })
		}
		next.ServeHTTP(w, r)
	})
	to.restore(m).Exits(t, 1, "nothing was written")
	harness.Contains(t, to.Get("/subjects/b/versions/1").Body, "Quick")
	harness.Contains(t, to.Get("/mode").Body, "READWRITE")
}

func TestRestoreTrustsNo200(t *testing.T) {
	m, to := threeSubjects(t), newTarget(t, registrytest.Confluent8)
	m.SetConfig("b", `{"compatibility":"FULL"}`)
	m.round("--sweep", "1ns").Exits(t, 0)
	to.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch r.Method + " " + r.URL.Path {
		case "DELETE /subjects/a/versions/2", "PUT /config/b", "POST /subjects/c/versions":
			_, _ = w.Write([]byte(`{"id":4}`))
		default:
			next.ServeHTTP(w, r)
		}
	})
	to.restore(m).Exits(t, 1, "Restored in part", `dropped: the config of subject "b"`, `failed: the delete of subject "a", version 2`,
		`failed: subject "c", version 1, id 4: the registry accepted the write, and has not kept it`, "DELETE /mode/schemacar-restore")
	harness.Expect(t, "the next ID", to.nextID("d"), 6)

	to.Intercept(nil)
	to.restore(m, named(m)...).Exits(t, 0, "Wrote 1 version, 1 delete and 1 config")
	to.Get("/mode/schemacar-restore").Refused(t, 40409)
}

func TestRestoreStopsAtTheFirstIDThatIsNotKept(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	m.Import(schema.Version{Subject: "a", ID: 7, Definition: harness.Record("A")})
	m.add("b", "B")
	m.round().Exits(t, 0)
	to := newTarget(t, registrytest.Apicurio) // but not to be told from its answers
	to.Intercept(registrytest.RefuseIf(404, func(r *http.Request) bool { return r.URL.Path == "/contexts" }))
	to.restore(m).Exits(t, 1, "has given it id 1")
	harness.Expect(t, "the imports", to.Count("POST "), 1)
	harness.Contains(t, to.Get("/mode").Body, "READWRITE")
}

func TestRestoreGoesOnPastASchemaThatIsRefused(t *testing.T) {
	m := threeSubjects(t)
	m.Register("d", referring("D", "B", "b"))
	m.round().Exits(t, 0)
	for _, code := range []int{42201, 50001} {
		to := newTarget(t, registrytest.Confluent8)
		to.Intercept(registrytest.RefuseIf(code, func(r *http.Request) bool { return r.Method == http.MethodPost && r.URL.Path == "/subjects/b/versions" }))
		to.restore(m, "--timeout", "2s").Exits(t, 1, `failed: subject "b"`, `it must follow subject "b"`, "Wrote 3 versions")
		harness.Expect(t, "the next ID", to.nextID("e"), 7)
	}
}

func TestRestoreWithoutTheRightToSetAMode(t *testing.T) {
	m, to := threeSubjects(t), newTarget(t, registrytest.Confluent8)
	to.Intercept(registrytest.RefuseIf(403, func(r *http.Request) bool { return r.Method == http.MethodPut && r.URL.Path == "/mode" }))
	result := to.restore(m).Exits(t, 1, "IMPORT cannot be set", "nothing was written")
	harness.Expect(t, "whether a mode is said to be stuck", strings.Contains(result.Stdout, "failed:"), false)
	harness.Expect(t, "the imports", to.Count("POST "), 0)
}

func TestRestoreThatLosesTheRegistryIsFinishedByTheNext(t *testing.T) {
	m, to := threeSubjects(t), newTarget(t, registrytest.Confluent8)
	to.Intercept(registrytest.RefuseIf(50301, func(*http.Request) bool { return to.Count("POST ") > 1 }))
	to.restore(m, "--timeout", "2s").Exits(t, 1, "Stopped", "the next run puts it back")
	to.Intercept(nil)
	harness.Contains(t, to.Get("/mode").Body, "IMPORT")
	to.restore(m, "--dry-run").Exits(t, 0)
	to.expectNoWrite()
	to.restore(m).Exits(t, 0)
	harness.Contains(t, to.Get("/mode").Body, "READWRITE")

	to.Reset()
	to.Do(http.MethodPut, "/mode", `{"mode":"IMPORT"}`)
	to.restore(m).Exits(t, 0)
	harness.Contains(t, to.Get("/mode").Body, "IMPORT")
}

func TestRestoreIsNotNormalized(t *testing.T) {
	m := newMirror(t, registrytest.Options{})
	text := m.Register("a", schema.Definition{Type: schema.JSON, Text: `{"type":"object","title":"A"}`}).Text
	for _, normalize := range []string{"true", "false"} {
		m.SetConfig("a", `{"normalize":`+normalize+`}`)
		m.round("--sweep", "1ns").Exits(t, 0)
		to := newTarget(t, registrytest.Confluent8)
		to.SetConfig("", `{"normalize":true}`)
		to.SetConfig("a", `{"normalize":true}`)
		to.restore(m).Exits(t, 0)
		harness.Expect(t, "the text", to.Get("/subjects/a/versions/1").Version().Text, text)
		harness.Contains(t, to.Get("/config").Body, `"normalize":true`)
		harness.Contains(t, to.Get("/config/a").Body, `"normalize":`+normalize)
	}
}

// encrypted has a subject with metadata and a rule, and two data keys, of which the first is deleted.
func encrypted(t *testing.T) *mirrored {
	m := newMirror(t, registrytest.Options{})
	d := harness.Record("Card")
	d.Metadata = json.RawMessage(`{"properties":{"owner":"billing"}}`)
	d.RuleSet = json.RawMessage(`{"domainRules":[{"name":"hide","kind":"TRANSFORM","mode":"WRITEREAD","type":"ENCRYPT","tags":["PII"],"params":{"encrypt.kek.name":"k"}}]}`)
	m.Register("cards-value", d)
	m.Associate("cards", "value", "cards-value")
	c := harness.NewClient(t, m.URL)
	c.Post("/dek-registry/v1/keks", `{"name":"k","kmsType":"local-kms","kmsKeyId":"key"}`)
	c.Post("/dek-registry/v1/keks/k/deks", `{"subject":"cards-value","version":1,"encryptedKeyMaterial":"AAAA"}`)
	c.Post("/dek-registry/v1/keks/k/deks", `{"subject":"cards-value","version":2,"encryptedKeyMaterial":"BBBB"}`)
	c.Do(http.MethodDelete, "/dek-registry/v1/keks/k/deks/cards-value/versions/1", "")
	m.round().Exits(t, 0)
	return m
}

func TestRestoreBringsKeysBack(t *testing.T) {
	const deks = "/dek-registry/v1/keks/k/deks"
	m, to := encrypted(t), newTarget(t, registrytest.Confluent8)
	to.restore(m).Exits(t, 0, "3 keys")
	harness.Contains(t, to.Get(deks+"/cards-value/versions/1?deleted=true").Body, "AAAA", `"deleted":true`)
	harness.Contains(t, to.Get(deks+"/cards-value/versions/latest").Body, "BBBB")
	harness.Contains(t, to.Get("/subjects/cards-value/versions/1").Body, "ENCRYPT", "billing")

	to.Reset() // and a producer makes a new key
	to.Post("/dek-registry/v1/keks", `{"name":"k","kmsType":"local-kms","kmsKeyId":"key"}`)
	to.Post(deks, `{"subject":"cards-value","encryptedKeyMaterial":"CCCC"}`)
	to.restore(m).Exits(t, 1, "version 1: the registry has another key in its place", "Wrote 1 version")
	harness.Contains(t, to.Get(deks+"/cards-value").Body, "CCCC")
}

func TestRestoreSaysWhatTheServerDropped(t *testing.T) {
	m := encrypted(t)
	community := registrytest.Start(t, registrytest.Options{NoRules: true})
	for to, says := range map[target][]string{
		{community, harness.Client{}, t}:    {"without its rules"},
		newTarget(t, registrytest.AxonOps):  {"without its metadata and rules", "has no associations"},
		newTarget(t, registrytest.Redpanda): {"keeps no keys", "gives no GUIDs"},
	} {
		to.restore(m).Exits(t, 1, says...)
		to.restore(m).Exits(t, 1, append(says, "Wrote nothing")...)
		to.expectNoWrite()
	}
}

func TestRestoreMovesFromAxonOpsToConfluent(t *testing.T) {
	m, to := newMirror(t, registrytest.Options{Make: registrytest.AxonOps}), newTarget(t, registrytest.Confluent8)
	m.add("a", "A", "B")
	m.add("b", "B")
	m.Delete("a", 1, false)
	m.add("a", "A") // whose import removes version 1 there
	m.round().Exits(t, 0)
	to.restore(m).Exits(t, 0)
	harness.Expect(t, "all versions", to.Get("/subjects/a/versions?deleted=true").Body, "[1,2,3]")
	harness.Expect(t, "the live versions", to.Get("/subjects/a/versions").Body, "[2,3]")
	harness.Expect(t, "the metadata", string(to.Get("/subjects/b/versions/1").Version().Metadata), "")
}

// The drill kills at random. This kills after each write in turn.
func TestRestoreKilledAfterEachWrite(t *testing.T) {
	m := threeSubjects(t)
	m.add("d", "D")
	m.round().Exits(t, 0)
	m.purge("d", 0)
	m.round().Exits(t, 0)
	to := newTarget(t, registrytest.Confluent8)
	d := newDrill(t, to.Server.URL)
	d.mirror, d.keys = m.path, m.keys
	var scopes []string // of the notes and the mark, which must not be left
	for n := 1; ; n++ {
		to.Reset()
		to.SetConfig("", `{"normalize":true}`)
		d.must(http.MethodPut, "/mode/b", `{"mode":"READONLY"}`)
		if d.restore(atCall(n, true, os.Kill, false)).Code != -1 {
			harness.Expect(t, "whether there were writes to kill at", n > 20, true)
			return
		}
		for _, request := range to.Requests() {
			if scope, ok := strings.CutPrefix(request, "PUT /mode/schemacar"); ok && !slices.Contains(scopes, scope) {
				scopes = append(scopes, scope)
			}
		}
		to.restore(m).Exits(t, 0)
		harness.Expect(t, fmt.Sprint("the state after a kill at write ", n),
			fmt.Sprint(to.Get("/mode").Body, to.Get("/mode/b").Body, to.Get("/config").Body, to.Get("/subjects").Body, to.Get("/subjects/a/versions").Body, to.nextID("e")),
			`{"mode":"READWRITE"}{"mode":"READONLY"}{"compatibilityLevel":"BACKWARD","normalize":true}["a","b","c"][1]7`)
		for _, scope := range scopes {
			to.Get("/mode/schemacar"+scope).Refused(t, 40409)
		}
	}
}
