package proxy

import (
	"bufio"
	"crypto"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/proxy/internal/confluent"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

var fuzzMethods = []string{http.MethodGet, http.MethodPost, http.MethodDelete, http.MethodPut, http.MethodHead}

// FuzzRoute sends any request to a sidecar whose bundle holds a whole registry,
// and holds each schema that it answers with to that registry's answer.
func FuzzRoute(f *testing.F) {
	registry := registrytest.Start(f, registrytest.Options{})
	record := func(field string) schema.Definition {
		return schema.Definition{Text: `{"type":"record","name":"R","fields":[{"name":"` + field + `","type":"int"}]}`}
	}
	first := registry.Register("a", record("first"))
	for i, subject := range []string{"a", "a", "b/c", ":.eu:a", ":.eu:e", "..", "x;y", "a b+"} {
		registry.Register(subject, record(fmt.Sprint("f", i)))
	}
	registry.Register("p", schema.Definition{Type: schema.Protobuf, Text: `syntax = "proto3"; message P { int32 p = 1; }`})
	registry.Delete("a", 2, false)
	s := offlineSidecar(f, registry.URL)
	discard, _ := net.Pipe()

	for _, uri := range []string{
		"/schemas/ids/1", "/schemas/ids/1/schema?subject=e", "/schemas/ids/1?subject=:.eu:", "/contexts/.eu/schemas/ids/2/versions", "/schemas/guids/" + first.GUID,
		"/subjects/a/versions/latest", "/subjects/a/versions/2?deleted=true", "/subjects/b%2Fc/versions/-1/schema", "/subjects/../versions/1", "//subjects/x;y/versions/1/",
		"/contexts/:.eu:/subjects/a/versions/1", "/subjects/p/versions/1?format=serialized", "/subjects/a%20b+/versions", "/subjects?subjectPrefix=:*:&offset=1&limit=2",
		"/schemas?latestOnly=true", "/subjects/a/versions/1/referencedby", "/subjects/a/metadata?key=k&value=v", "/config/a?defaultToGlobal=true", "/contexts", "/mode",
		"/associations/resources/-/a?associationType=value&resourceType=topic",
	} {
		f.Add(uint8(0), uri, "")
	}
	posted, _ := json.Marshal(record("first"))
	for _, uri := range []string{"/subjects/a", "/subjects/a/versions?normalize=true", "/compatibility/subjects/a/versions/latest?verbose=true"} {
		f.Add(uint8(1), uri, string(posted))
	}
	f.Add(uint8(2), "/subjects/a/versions/1?permanent=true", "")

	f.Fuzz(func(t *testing.T, methodIndex uint8, uri, body string) {
		method := fuzzMethods[int(methodIndex)%len(fuzzMethods)]
		q, _, readable := confluent.Parse(method, uri, body)
		if readable {
			checkForwarded(t, method, q)
		}
		path, _, _ := strings.Cut(uri, "?")
		bare := readable && q.Kind.GivesSchema() && method == http.MethodGet && strings.Count(strings.Trim(path, "/"), "/") > strings.Count(strings.Trim(strings.Split(q.Spelled.Target(), "?")[0], "/"), "/")
		var ctx fasthttp.RequestCtx
		wire := fmt.Sprintf("%s %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", method, uri, len(body), body)
		if ctx.Request.Read(bufio.NewReader(strings.NewReader(wire))) != nil || string(ctx.Request.Header.RequestURI()) != uri || len(body) > short {
			return // the server would not pass it to the handler as this request
		}
		ctx.Init2(discard, nil, false)
		handle := func() {
			ctx.Request.SetBodyStream(strings.NewReader(body), len(body))
			s.api.handle(&ctx)
		}
		handle()
		status, answer := ctx.Response.StatusCode(), string(ctx.Response.Body())
		ctx.Response.Reset()
		if handle(); ctx.Response.StatusCode() != status || string(ctx.Response.Body()) != answer {
			t.Fatalf("first %d %s, and then %d %s", status, answer, ctx.Response.StatusCode(), ctx.Response.Body())
		}
		var refusal schema.Error
		switch {
		case len(ctx.Response.Header.Peek("Schemacar-Source")) == 0:
			t.Fatal("the answer names no source")
		case status != http.StatusOK:
			if json.Unmarshal([]byte(answer), &refusal) != nil || refusal.Status() != status || refusal.Message == "" || status >= http.StatusInternalServerError {
				t.Fatalf("the refusal is %d %s", status, answer)
			}
		case !readable || q.Kind == query.Write || !bare && !json.Valid([]byte(answer)):
			t.Fatalf("answered %s", answer)
		case q.Kind.GivesSchema() && method == http.MethodGet:
			checkAgainstRegistry(t, registry.Registry, q, bare, answer)
		case q.Kind.GivesSchema():
			// A lookup may be looser than the registry's, but is still of the subject that it names.
			subject := gjson.Get(answer, "subject").Str
			if _, name := schema.SplitSubject(subject); q.Kind == query.Lookup && subject != q.Subject && name != q.Subject {
				t.Fatalf("a lookup in %q is answered with %s", q.Subject, answer)
			}
		}
	})
}

// checkForwarded holds that the URI which goes upstream asks what the caller asked.
func checkForwarded(t *testing.T, method string, q query.Query) {
	uri := q.Spelled.Target()
	path, _, _ := strings.Cut(uri, "?")
	if segments := strings.Split(path, "/"); strings.Contains(path, ";") || strings.HasPrefix(path, "//") || slices.Contains(segments, "..") {
		t.Fatalf("a gateway may read %q as another path", uri)
	}
	meaning := func(q query.Query) query.Query {
		q.Spelled, q.Posted, q.Change.AddsRules, q.Change.Aliases = nil, nil, false, false // these come from the body
		return q
	}
	if again, _, ok := confluent.Parse(method, uri, ""); !ok || !reflect.DeepEqual(meaning(again), meaning(q)) {
		t.Fatalf("%+v goes upstream as %+v", q, again)
	}
	// Two questions with one key would share an answer.
	if key := (confluent.API{}).Key(q); method == http.MethodGet && q.Kind.GivesSchema() && q.Kind != query.ByGUID {
		if keyed, _, _ := confluent.Parse(method, key, ""); keyed.Kind != q.Kind || keyed.Place != q.Place || keyed.Format != q.Format || keyed.Options.Encode() != q.Options.Encode() {
			t.Fatalf("%+v has the key %q, which means %+v", q, key, keyed)
		}
	}
}

func checkAgainstRegistry(t *testing.T, registry *registrytest.Registry, q query.Query, bare bool, answer string) {
	// Go's parsers drop or refuse some raw bytes that the registry reads as they are.
	var escaped strings.Builder
	for _, b := range []byte(q.Spelled.Target()) {
		if b <= ' ' || b > '~' || strings.IndexByte(";\"<>\\^`{|}", b) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	theirs := httptest.NewRecorder()
	registry.ServeHTTP(theirs, httptest.NewRequest(http.MethodGet, escaped.String(), nil))
	registry.ForgetRequests()
	if !bare {
		answer = gjson.Get(answer, "schema").Str
	}
	if q.Kind == query.ByGUID && theirs.Code != http.StatusOK {
		return // we take a GUID with its dashes anywhere
	}
	if want := gjson.Get(theirs.Body.String(), "schema").Str; answer != want && (q.Format == "" || q.Format == "serialized" || want == "") {
		t.Fatalf("answered %s, and the registry %d %s", answer, theirs.Code, theirs.Body)
	}
}

// offlineSidecar serves all of a registry from a bundle, with no upstream and no listener.
func offlineSidecar(f testing.TB, url string) *sidecar {
	check := func(err error) {
		if f.Helper(); err != nil {
			f.Fatal(err)
		}
	}
	dir := f.TempDir()
	keyPath, trustPath, path := filepath.Join(dir, "key"), filepath.Join(dir, "key.pub"), filepath.Join(dir, "all.tar.gz")
	private, public, err := bundle.GenerateKey()
	check(err)
	check(os.WriteFile(keyPath, private, 0o600))
	check(os.WriteFile(trustPath, public, 0o600))
	var key crypto.Signer
	key, err = bundle.ReadSigner(keyPath)
	check(err)

	client, err := upstream.New(upstream.Config{URLs: []string{url}, Timeout: time.Minute, MaxAnswer: 1 << 20})
	check(err)
	defer client.Close()
	content, err := pull.New(client, pull.Options{Rate: 1e6, Warn: func(warning string) { f.Log(warning) }}).Pull(f.Context(), pull.Selection{})
	check(err)
	b, err := bundle.New(bundle.Header{Name: "all", Registry: "model", Observed: time.Now()}, content)
	check(err)
	check(b.Sign(key))
	check(b.WriteFile(path))

	s, err := newSidecar(f.Context(), f.Context(), Config{
		Listen: "127.0.0.1:0", AdminListen: "127.0.0.1:0", Bundles: []string{path}, Trust: []string{trustPath}, CacheMemory: 1 << 20,
		Upstream: upstream.Config{Timeout: time.Second}, MaxBody: 8 << 10, MaxHeaders: 8 << 10, TTL: time.Hour, ConfirmWait: time.Minute, Poll: time.Hour, Revalidate: time.Hour, Log: slog.New(slog.DiscardHandler),
	})
	check(err)
	f.Cleanup(s.cache.Close)
	return s
}
