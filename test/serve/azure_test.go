package serve_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/testing/azuretest"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

const (
	azureQuery  = "?api-version=2022-10"
	azureOrder  = "{\n  \"type\": \"record\", \"name\": \"Order\",\n  \"fields\": [{\"name\": \"id\", \"type\": \"long\"}]\n}\n"
	azureOrder2 = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},{"name":"note","type":"string","default":""}]}`
)

// An azureCall is one request. Its path follows /$schemaGroups.
type azureCall struct {
	method, path, text string
	format             azuretest.Format
}

func azurePath(subject string) string {
	return "/" + strings.NewReplacer("/", "/schemas/", " ", "%20").Replace(subject)
}

func azureByID(id string) azureCall {
	return azureCall{method: http.MethodGet, path: "/$schemas/" + id}
}

func azureByNumber(subject string, number int) azureCall {
	return azureCall{method: http.MethodGet, path: azurePath(subject) + "/versions/" + strconv.Itoa(number)}
}

func azureLookup(subject string, format azuretest.Format, text string) azureCall {
	return azureCall{http.MethodPost, azurePath(subject) + ":get-id", text, format}
}

func azureRegister(subject string, format azuretest.Format, text string) azureCall {
	return azureCall{http.MethodPut, azurePath(subject), text, format}
}

// azureCalls returns the four calls that lead to a version.
func azureCalls(v azuretest.Version, text string) []azureCall {
	return []azureCall{azureByID(v.ID), azureByNumber(v.Subject, v.Version), azureLookup(v.Subject, v.Format, text), azureRegister(v.Subject, v.Format, text)}
}

func (c azureCall) to(client harness.Client, headers ...string) harness.Response {
	if c.format != "" {
		headers = append(headers, "Content-Type", string(c.format))
	}
	return client.Do(c.method, "/$schemaGroups"+c.path+azureQuery, c.text, headers...)
}

// gives fails the test unless the call is answered with a version, as Azure spells that.
func (c azureCall) gives(t *testing.T, s *harness.Sidecar, v azuretest.Version, headers ...string) harness.Response {
	t.Helper()
	r := c.to(s.Client, headers...)
	got := azuretest.Version{
		ID: r.Header.Get("Schema-Id"), Subject: r.Header.Get("Schema-Group-Name") + "/" + r.Header.Get("Schema-Name"),
		Format: azuretest.Format(r.Header.Get("Content-Type")), Text: r.Body,
	}
	got.Version, _ = strconv.Atoi(r.Header.Get("Schema-Version"))
	status := http.StatusOK
	if c.method != http.MethodGet {
		status, v.Format, v.Text = http.StatusNoContent, "", ""
	}
	if r.Status != status || got != v {
		t.Fatalf("%s %s: got %d %+v from %q, want %d %+v", c.method, c.path, r.Status, got, r.Source, status, v)
	}
	return r
}

// azureRefusal fails the test unless an answer is an error in Azure's shape.
func azureRefusal(t *testing.T, r harness.Response, status int, code string, texts ...string) {
	t.Helper()
	if r.Status != status || gjson.Get(r.Body, "error.code").Str != code || r.Header.Get("X-Ms-Error-Code") != code ||
		r.Header.Get("Content-Type") != "application/json" || r.Header.Get("Schema-Id") != "" {
		t.Fatalf("got %d %v %s, want %d %s", r.Status, r.Header, r.Body, status, code)
	}
	harness.Contains(t, gjson.Get(r.Body, "error.message").Str, texts...)
}

// azureBundle returns the flags that serve a new bundle, pulled with some arguments.
func azureBundle(t *testing.T, registry *azuretest.Server, pull ...string) []string {
	t.Helper()
	keys := harness.Keys(t)
	return []string{"--bundle", harness.Pull(t, registry.URL, keys, append([]string{"--api", "azure"}, pull...)...), "--trust", keys.Public}
}

// serveAzure waits for every confirmation, and has none that lasts, unless args say otherwise.
func serveAzure(t *testing.T, registry *azuretest.Server, args ...string) *harness.Sidecar {
	t.Helper()
	patient := harness.With{Env: []string{"SCHEMACAR_TTL=0s", "SCHEMACAR_NEGATIVE_TTL=0s", "SCHEMACAR_CONFIRM_WAIT=30s", "SCHEMACAR_TIMEOUT=30s"}}
	return patient.Serve(t, append([]string{"--api", "azure", "--upstream", registry.URL}, args...)...)
}

func TestAzureIsAnsweredFromABundle(t *testing.T) {
	t.Parallel()
	registry := azuretest.Start(t, azuretest.Options{})
	texts, pull := map[azuretest.Version]string{}, []string{}
	for _, v := range []azuretest.Version{
		{Subject: "avro/com.example.Order", Format: azuretest.Avro, Text: azureOrder},
		{Subject: "avro/com.example.Order", Format: azuretest.Avro, Text: azureOrder2},
		{Subject: "avro/Name", Format: azuretest.Avro, Text: `{"type":"string"}`},
		{Subject: "json/Name", Format: azuretest.JSON, Text: `{"type":"string"}`},
		{Subject: "custom/an order", Format: azuretest.Custom, Text: "<order é=\"1\"/>\r\n"},
		{Subject: "custom/an order", Format: azuretest.Custom, Text: "<order é=\"1\"/>\n"},
	} {
		texts[registry.Register(v.Subject, v.Format, v.Text)], pull = v.Text, append(pull, "--subject", v.Subject)
	}
	bundled := azureBundle(t, registry, pull...)
	unknown := []azureCall{
		azureByID(strings.Repeat("a", 32)), azureByNumber("avro/com.example.Order", 3), azureByNumber("json/com.example.Order", 1),
		azureLookup("avro/com.example.Order", azuretest.Avro, strings.Replace(azureOrder, "long", "int", 1)),
		azureLookup("json/com.example.Order", azuretest.Avro, azureOrder), azureLookup("avro/com.example.order", azuretest.Avro, azureOrder),
		azureLookup("avro/Name", azuretest.JSON, `{"type":"string"}`), azureLookup("json/Name", azuretest.Custom, `{"type":"string"}`),
		azureLookup("custom/an order", azuretest.Custom, "<order é=\"1\"/>"),
	}
	check := func(t *testing.T, s *harness.Sidecar, status int, code string) {
		for v, text := range texts {
			for _, call := range azureCalls(v, text) {
				for range 2 { // the repeat is a hit
					r := call.gives(t, s, v)
					harness.Expect(t, "the source", r.Source, "bundle")
					harness.Expect(t, "the location", r.Header.Get("Location"), "/$schemaGroups"+azureByNumber(v.Subject, v.Version).path+azureQuery)
					harness.Expect(t, "the id's location", r.Header.Get("Schema-Id-Location"), "/$schemaGroups"+azureByID(v.ID).path+azureQuery)
				}
			}
			harness.Expect(t, "the lookups of "+v.Subject, s.Metric("schemacar_schema_lookups_total", "subject", v.Subject, "version", strconv.Itoa(v.Version), "id", v.ID), 8)
		}
		harness.Expect(t, "the subjects in use", strings.Join(s.Status().Used.Subjects, ","), "avro/Name,avro/com.example.Order,custom/an order,json/Name")
		for _, call := range unknown {
			azureRefusal(t, call.to(s.Client), status, code)
		}
	}
	t.Run("the registry is up", func(t *testing.T) {
		check(t, serveAzure(t, registry, append(bundled, "--ttl", "1h")...), http.StatusNotFound, "ItemNotFound")
		harness.Expect(t, "the registrations sent", registry.Count("PUT"), 0)
		for _, request := range registry.Requests() { // none is of Confluent's API
			harness.Contains(t, request, " /$schemaGroups")
		}
	})
	t.Run("the registry is down", func(t *testing.T) {
		registry.Stop()
		s := serveAzure(t, registry, append(bundled, "--ttl", "1h")...)
		check(t, s, http.StatusServiceUnavailable, "ServiceUnavailable")
		r := unknown[1].to(s.Client)
		harness.Contains(t, r.Body, "Version 3", "neither bundled nor cached")
		harness.Expect(t, "Retry-After", r.Header.Get("Retry-After"), "1")
	})
	t.Run("there is no upstream", func(t *testing.T) {
		s := harness.Serve(t, append(bundled, "--api", "azure")...)
		check(t, s, http.StatusNotFound, "ItemNotFound")
		azureRefusal(t, azureRegister("avro/New", azuretest.Avro, azureOrder).to(s.Client), http.StatusForbidden, "Forbidden", "read-only")
		azureRefusal(t, s.Get("/$schemaGroups"+azureQuery), http.StatusServiceUnavailable, "ServiceUnavailable", "no --upstream")
	})
}

func TestAzureIsCachedAcrossARestart(t *testing.T) {
	t.Parallel()
	registry, folder := azuretest.Start(t, azuretest.Options{}), t.TempDir()
	read, looked := registry.Register("custom/Read", azuretest.Custom, "one\ntwo"), registry.Register("g/Order", azuretest.Avro, azureOrder)
	s := serveAzure(t, registry, "--cache-dir", folder)
	azureByID(read.ID).gives(t, s, read)
	twice := string(harness.Must(json.Marshal(azureOrder))) // as the JavaScript SDK sends it
	harness.Expect(t, "the source", azureLookup("g/Order", azuretest.Avro, twice).gives(t, s, looked).Source, "upstream")
	id := azureRegister("g/Order", azuretest.Avro, azureOrder2).to(s.Client).Header.Get("Schema-Id")
	written := registry.Register("g/Order", azuretest.Avro, azureOrder2)
	harness.Expect(t, "the new id", id, written.ID)
	harness.Expect(t, "the reads by id", s.Metric("schemacar_schema_lookups_total", "subject", "custom/Read", "version", "1"), 1)
	s.Stop()

	registry.Intercept(registrytest.Hang)
	s = serveAzure(t, registry, "--cache-dir", folder, "--confirm-wait", "10ms", "--timeout", "100ms")
	azureByID(read.ID).gives(t, s, read)
	for v, text := range map[azuretest.Version]string{looked: azureOrder, written: azureOrder2} {
		for _, call := range azureCalls(v, text) {
			call.gives(t, s, v)
		}
	}
	azureRefusal(t, azureLookup("g/Order", azuretest.JSON, azureOrder).to(s.Client), http.StatusServiceUnavailable, "ServiceUnavailable")
}

func TestAzureConfirmsWhatIsHeld(t *testing.T) {
	t.Parallel()
	registry := azuretest.Start(t, azuretest.Options{})
	old, kept := registry.Register("g/Order", azuretest.Avro, azureOrder), registry.Register("g/Kept", azuretest.Avro, azureOrder)
	s := serveAzure(t, registry, azureBundle(t, registry, "--subject", "g/Order", "--subject", "g/Kept")...)
	azureLookup("g/Order", azuretest.Avro, azureOrder).gives(t, s, old)
	harness.Expect(t, "the reads for its text", registry.Count("GET /$schemaGroups"+azureByID(old.ID).path+azureQuery), 0)

	// The schema is deleted, and its number goes to another. Its id may still be in messages.
	registry.Delete("g/Order")
	next := registry.Register("g/Order", azuretest.Avro, azureOrder2)
	azureRefusal(t, azureLookup("g/Order", azuretest.Avro, azureOrder).to(s.Client), http.StatusNotFound, "ItemNotFound")
	azureByNumber("g/Order", 1).gives(t, s, next)
	azureByID(old.ID).gives(t, s, old)

	registry.Intercept(azuretest.Refuse(http.StatusServiceUnavailable))
	azureRefusal(t, azureLookup("g/Order", azuretest.Avro, azureOrder).to(s.Client), http.StatusServiceUnavailable, "ServiceUnavailable")
	azureByNumber("g/Order", 1).gives(t, s, next)
	azureByID(old.ID).gives(t, s, old)
	azureByNumber("g/Kept", 1).gives(t, s, kept)
}

// azureRewritten stands for a registry that changes its successful answers to a GET.
func azureRewritten(change func(http.Header, string) string) registrytest.Interceptor {
	return func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, req)
		maps.Copy(w.Header(), answer.Header())
		body := answer.Body.String()
		if answer.Code == http.StatusOK && answer.Header().Get("Schema-Id") != "" {
			body = change(w.Header(), body)
		}
		w.WriteHeader(answer.Code)
		_, _ = io.WriteString(w, body)
	}
}

func TestAzureNeverSubstitutes(t *testing.T) {
	t.Parallel()
	registry := azuretest.Start(t, azuretest.Options{})
	bundled, other := registry.Register("g/Order", azuretest.Avro, azureOrder), registry.Register("g/Other", azuretest.Avro, azureOrder)
	s := serveAzure(t, registry, azureBundle(t, registry, "--subject", "g/Order")...)
	for _, wrong := range []struct {
		call          azureCall
		header, value string
	}{
		{azureByID(other.ID), "Schema-Id", strings.Repeat("b", 32)},
		{azureByID(other.ID), "Content-Type", "text/html"},
		{azureByNumber("g/Other", 1), "Schema-Version", "2"},
		{azureByNumber("g/Other", 1), "Schema-Group-Name", "h"},
		{azureLookup("g/Other", azuretest.Avro, azureOrder), "Content-Type", string(azuretest.JSON)},
	} {
		registry.Intercept(azureRewritten(func(header http.Header, body string) string {
			header.Set(wrong.header, wrong.value)
			return body
		}))
		azureRefusal(t, wrong.call.to(s.Client), http.StatusServiceUnavailable, "ServiceUnavailable")
	}

	registry.Intercept(azureRewritten(func(http.Header, string) string { return azureOrder2 }))
	azureRefusal(t, azureByID(bundled.ID).to(s.Client), http.StatusServiceUnavailable, "ServiceUnavailable", bundled.ID, "ambiguous")
	azureRefusal(t, azureLookup("g/Order", azuretest.Avro, azureOrder).to(s.Client), http.StatusServiceUnavailable, "ServiceUnavailable", "ambiguous")
	harness.Expect(t, "the id that has drifted", gjson.Get(s.AdminGet("/status").Body, "drift.0.id").Str, bundled.ID)
	registry.Intercept(nil)
	harness.Eventually(t, "the drift ends", func() bool { return azureByID(bundled.ID).to(s.Client).Body == bundled.Text })
}

func TestAnAzureNamespaceWithNoGroupHasLostItsData(t *testing.T) {
	t.Parallel()
	registry := azuretest.Start(t, azuretest.Options{})
	v := registry.Register("g/Order", azuretest.Avro, azureOrder)
	bundled, caching := serveAzure(t, registry, azureBundle(t, registry, "--subject", "g/Order")...), serveAzure(t, registry)
	lookup := azureLookup("g/Order", azuretest.Avro, azureOrder)
	lookup.gives(t, caching, v)

	registry.Reset()
	lookup.gives(t, caching, v)
	for _, call := range azureCalls(v, azureOrder) {
		call.gives(t, bundled, v)
	}
	harness.Expect(t, "data_lost", bundled.Status().DataLost, true)
	azureRefusal(t, azureByNumber("g/Order", 2).to(bundled.Client), http.StatusServiceUnavailable, "ServiceUnavailable", "lost data", "Create its groups")

	// With its group back, it gives new ids, and the bundle still has the old one.
	next := registry.Register("g/Order", azuretest.Avro, azureOrder)
	harness.Eventually(t, "the new id is given", func() bool { return lookup.to(bundled.Client).Header.Get("Schema-Id") == next.ID })
	azureByID(v.ID).gives(t, bundled, v)
}

func TestAzureVersionsHaveStates(t *testing.T) {
	t.Parallel()
	registry := azuretest.Start(t, azuretest.Options{})
	retired, allowed := registry.Register("g/Order", azuretest.Avro, azureOrder), registry.Register("g/Order", azuretest.Avro, azureOrder2)
	keys, reissued := harness.Keys(t), filepath.Join(t.TempDir(), "next.bundle")
	harness.MustRun(t, "bundle", "reissue", harness.Pull(t, registry.URL, keys, "--api", "azure", "--subject", "g/Order"),
		"--retire", "g/Order:1", "--key", keys.Private, "--trust", keys.Public, "--out", reissued)
	s := serveAzure(t, registry, "--bundle", reissued, "--trust", keys.Public)
	for _, call := range azureCalls(retired, azureOrder) {
		if call.method == http.MethodGet {
			call.gives(t, s, retired)
		} else {
			azureRefusal(t, call.to(s.Client), http.StatusForbidden, "Forbidden", "retired")
		}
	}
	azureLookup("g/Order", azuretest.Avro, azureOrder2).gives(t, s, allowed)
	harness.Expect(t, "the registrations sent", registry.Count("PUT"), 0)
}

func TestAzureCallersKeepTheirTokens(t *testing.T) {
	t.Parallel()
	const good, bad = "good-token-0123456789", "bad-token-0123456789"
	registry, folder := azuretest.Start(t, azuretest.Options{Accepts: func(token string) bool { return token == good }}), t.TempDir()
	first, second := registry.Register("g/Order", azuretest.Avro, azureOrder), registry.Register("g/Order", azuretest.Avro, azureOrder2)
	s := serveAzure(t, registry, "--cache-dir", folder, "--log-level", "debug")
	for _, call := range azureCalls(first, azureOrder) {
		call.gives(t, s, first, "Authorization", "Bearer "+good)
	}
	for _, call := range append(azureCalls(second, azureOrder2), azureCall{method: http.MethodGet}) {
		azureRefusal(t, call.to(s.Client, "Authorization", "Bearer "+bad), http.StatusUnauthorized, "Unauthorized")
		azureRefusal(t, call.to(s.Client), http.StatusUnauthorized, "Unauthorized")
	}
	azureByID(second.ID).gives(t, s, second, "Authorization", "Bearer "+good)

	pages := s.AdminGet("/status").Body + s.Metrics()
	harness.Expect(t, "whether an admin page has a token", strings.Contains(pages, "token-0123456789"), false)
	s.Stop()
	expectNoTrace(t, s, folder, "token-0123456789")
}

func TestOtherAzureRequestsPassThrough(t *testing.T) {
	t.Parallel()
	registry := azuretest.Start(t, azuretest.Options{})
	v := registry.Register("g/Order", azuretest.Avro, azureOrder)
	s, direct := serveAzure(t, registry, "--read-only", "--max-body", "1KiB"), harness.NewClient(t, registry.URL)
	for _, call := range []azureCall{
		{method: http.MethodGet}, {method: http.MethodGet, path: "/g/schemas/Order/versions"}, {method: http.MethodGet, path: "/g/schemas/None/versions"},
		azureByID("a"), azureByNumber("g/Order", 0), azureByNumber("g%2Fh/Order", 1), azureLookup("g/Order", azuretest.Avro, ""),
		azureLookup("g/Order", "application/json; serialization=Other", azureOrder), azureLookup("g/Order", azuretest.Protobuf, azureOrder),
	} {
		gist := func(r harness.Response) string {
			body, _, _ := strings.Cut(r.Body, "TrackingId")
			return fmt.Sprint(r.Status, r.Header["Content-Type"], r.Header["X-Ms-Error-Code"], body)
		}
		harness.Expect(t, "the answer to "+call.path, gist(call.to(s.Client)), gist(call.to(direct)))
	}
	azureByID(v.ID).gives(t, s, v)
	azureRefusal(t, s.Get("/$schemaGroups"+azureByID(v.ID).path+"?api-version=1999-01"), http.StatusBadRequest, "InvalidRequest", "api-version")
	harness.Expect(t, "the text", s.Get("/%24schemagroups/%24schemas/"+v.ID+"?api-version=2021-10").From(t, "memory").Body, v.Text)

	// The sidecar's own refusals have Azure's shape too.
	azureRegister("g/Order", azuretest.Avro, azureOrder).gives(t, s, v)
	azureRefusal(t, azureRegister("g/Order", azuretest.Avro, azureOrder2).to(s.Client), http.StatusForbidden, "Forbidden", "--read-only")
	azureRefusal(t, azureCall{method: http.MethodDelete, path: "/g/schemas/Order"}.to(s.Client), http.StatusForbidden, "Forbidden", "--read-only")
	azureRefusal(t, azureLookup("g/Order", azuretest.Custom, strings.Repeat("x", 2000)).to(s.Client), http.StatusRequestEntityTooLarge, "InvalidRequest", "--max-body")
	azureRefusal(t, azureByID(v.ID).to(s.Client, "Origin", "https://example.com"), http.StatusForbidden, "Forbidden", "web page")
	azureRefusal(t, s.Get("/$schemaGroups/%2e%2e/x"), http.StatusBadRequest, "InvalidRequest", "plain path")
	harness.Expect(t, "the writes sent", registry.Count("PUT")+registry.Count("DELETE"), 0)

	// A gateway's 404 does not say that a schema is missing.
	registry.Intercept(func(w http.ResponseWriter, req *http.Request, _ http.Handler) { http.NotFound(w, req) })
	azureRefusal(t, azureByNumber("g/Order", 2).to(s.Client), http.StatusServiceUnavailable, "ServiceUnavailable")
	azureByID(v.ID).gives(t, s, v)
}

func TestABundleOfTheOtherAPIIsRefused(t *testing.T) {
	t.Parallel()
	azure, confluent, keys := azuretest.Start(t, azuretest.Options{}), registrytest.Start(t, registrytest.Options{}), harness.Keys(t)
	azure.Register("g/Order", azuretest.Avro, azureOrder)
	confluent.Register("g/Order", schema.Definition{Text: azureOrder})
	serve := []string{"serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"}
	harness.Run(t, append(serve, azureBundle(t, azure, "--subject", "g/Order")...)...).Exits(t, 1, "--api azure")
	harness.Run(t, append(serve, "--api", "azure", "--bundle", harness.Pull(t, confluent.URL, keys), "--trust", keys.Public)...).Exits(t, 1, "--api confluent")
}

func TestASidecarOfTheOtherAPISaysSo(t *testing.T) {
	t.Parallel()
	registry := azuretest.Start(t, azuretest.Options{})
	v := registry.Register("g/Order", azuretest.Avro, azureOrder)
	s := harness.Serve(t, "--upstream", registry.URL)
	for range 2 {
		azureByID(v.ID).gives(t, s, v)
	}
	s.Stop()
	harness.Expect(t, "the warnings", strings.Count(s.Log(), "set --api azure"), 1)
}

// While the registry is up a sidecar answers as it does, but that a deleted id may stay readable.
// Without its word the sidecar refuses, or gives a version that the question has once led to.
func TestAzureAgreesWithItsRegistryThroughRandomChanges(t *testing.T) {
	t.Parallel()
	random, registry := rand.New(rand.NewPCG(1, 2)), azuretest.Start(t, azuretest.Options{})
	subjects, texts := []string{"g/A", "g/B", "h/A"}, []string{azureOrder, azureOrder2, `{"type":"string"}`, `["null","int"]`}
	var calls []azureCall
	once := map[azureCall][]azuretest.Version{}
	register := func(subject, text string) {
		v := registry.Register(subject, azuretest.Avro, text)
		for _, call := range azureCalls(v, text)[:3] {
			calls, once[call] = append(calls, call), append(once[call], v)
		}
	}
	for i, subject := range subjects {
		register(subject, texts[i])
	}
	s := serveAzure(t, registry, append(azureBundle(t, registry, "--subject", "g/A", "--subject", "g/B"), "--cache-dir", t.TempDir())...)
	// A 429 would start a pause, and a 503 an outage that takes a second to end. To the sidecar, any of them is no word.
	direct, silent := harness.NewClient(t, registry.URL), azuretest.Refuse(http.StatusUnauthorized)
	for range 400 {
		switch subject := subjects[random.IntN(len(subjects))]; random.IntN(12) {
		case 0:
			registry.Delete(subject)
		case 1, 2:
			register(subject, texts[random.IntN(len(texts))])
		}
		call := calls[random.IntN(len(calls))]
		id := call.to(direct).Header.Get("Schema-Id")
		isSilent := random.IntN(3) == 0
		if isSilent {
			registry.Intercept(silent)
		}
		r := call.to(s.Client)
		registry.Intercept(nil)
		got := r.Header.Get("Schema-Id")
		if !isSilent && got != id && (id != "" || !strings.Contains(call.path, "$schemas")) {
			t.Fatalf("%s %s: got %d with id %q, and the registry gives %q", call.method, call.path, r.Status, got, id)
		}
		if got != "" && !slices.ContainsFunc(once[call], func(v azuretest.Version) bool {
			return v.ID == got && strconv.Itoa(v.Version) == r.Header.Get("Schema-Version") && (r.Body == v.Text || call.method != http.MethodGet)
		}) {
			t.Fatalf("%s %s: got %v %s, which it never meant", call.method, call.path, r.Header, r.Body)
		}
	}
}

// No source says whether Azure heeds letter case, so the sidecar must work either way.
func TestAzureMayIgnoreLetterCase(t *testing.T) {
	t.Parallel()
	registry := azuretest.Start(t, azuretest.Options{})
	v := registry.Register("g/order", azuretest.Avro, azureOrder)
	s := serveAzure(t, registry, azureBundle(t, registry, "--subject", "g/order")...)
	registry.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		req.URL.Path = strings.ToLower(req.URL.Path)
		next.ServeHTTP(w, req)
	})
	for range 2 {
		for _, subject := range []string{"G/Order", "g/order"} {
			azureByNumber(subject, 1).gives(t, s, v)
			azureLookup(subject, azuretest.Avro, azureOrder).gives(t, s, v)
			azureRegister(subject, azuretest.Avro, azureOrder).gives(t, s, v)
		}
		registry.Stop()
	}
}

func TestTheAzurePageStartsASidecar(t *testing.T) {
	t.Parallel()
	registry := azuretest.Start(t, azuretest.Options{})
	registry.Register("orders/com.example.Order", azuretest.Avro, azureOrder)
	harness.RunDoc(t, "docs/azure.md", "https://example.servicebus.windows.net", registry.URL, "--entra", "",
		"localhost.crt", "localhost.crt --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 2>log &\nuntil grep -qs serving log; do kill -0 $!; sleep 0.05; done")
}
