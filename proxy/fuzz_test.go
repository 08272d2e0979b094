package proxy

import (
	"bufio"
	"crypto"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/release/pull"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/internal/upstream"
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
		r, err := parse(method, uri)
		if err == nil {
			checkForwarded(t, r)
		}
		var ctx fasthttp.RequestCtx
		wire := fmt.Sprintf("%s %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", method, uri, len(body), body)
		if ctx.Request.Read(bufio.NewReader(strings.NewReader(wire))) != nil || string(ctx.Request.Header.RequestURI()) != uri {
			return // the server would not pass it to the handler as this request
		}
		s.handle(&ctx)
		status, answer := ctx.Response.StatusCode(), string(ctx.Response.Body())
		ctx.Response.Reset()
		if s.handle(&ctx); ctx.Response.StatusCode() != status || string(ctx.Response.Body()) != answer {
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
		case err != nil || r.route == routeWrite || !r.bare && !json.Valid([]byte(answer)):
			t.Fatalf("answered %s (%v)", answer, err)
		case r.route.via() != "" && r.method == http.MethodGet:
			checkAgainstRegistry(t, registry.Registry, r, answer)
		case r.route.via() != "":
			// A lookup may be looser than the registry's, but is still of the subject that it names.
			subject := gjson.Get(answer, "subject").Str
			if _, name := schema.SplitSubject(subject); r.route == routeLookup && subject != r.subject && name != r.subject {
				t.Fatalf("a lookup in %q is answered with %s", r.subject, answer)
			}
		}
	})
}

// checkForwarded holds that the URI which goes upstream asks what the caller asked.
func checkForwarded(t *testing.T, r request) {
	path, _, _ := strings.Cut(r.uri, "?")
	if segments := strings.Split(path, "/"); strings.Contains(path, ";") || strings.HasPrefix(path, "//") || slices.Contains(segments, "..") {
		t.Fatalf("a gateway may read %q as another path", r.uri)
	}
	again, err := parse(r.method, r.uri)
	if r.bare {
		r.bare, r.path.count = false, r.path.count-1
		r.path.at[r.path.count] = ""
	}
	if err != nil || !reflect.DeepEqual(again, r) {
		t.Fatalf("%+v goes upstream as %+v (%v)", r, again, err)
	}
	// Two questions with one key would share an answer.
	if r.method == http.MethodGet && r.route.via() != "" && (r.route != routeVersion || r.version != 0) && r.route != routeGUID {
		if keyed := get(r.key()); keyed.route != r.route || keyed.subject != r.subject || keyed.version != r.version || keyed.id != r.id ||
			keyed.format != r.format || !slices.Equal(keyed.extra, r.extra) {
			t.Fatalf("%+v has the key %q, which means %+v", r, r.key(), keyed)
		}
	}
}

func checkAgainstRegistry(t *testing.T, registry *registrytest.Registry, r request, answer string) {
	// Go's parsers drop or refuse some raw bytes that the registry reads as they are.
	var escaped strings.Builder
	for _, b := range []byte(r.uri) {
		if b <= ' ' || b > '~' || strings.IndexByte(";\"<>\\^`{|}", b) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	theirs := httptest.NewRecorder()
	registry.ServeHTTP(theirs, httptest.NewRequest(r.method, escaped.String(), nil))
	registry.ForgetRequests()
	if !r.bare {
		answer = gjson.Get(answer, "schema").Str
	}
	if r.route == routeGUID && theirs.Code != http.StatusOK {
		return // we take a GUID with its dashes anywhere
	}
	if want := gjson.Get(theirs.Body.String(), "schema").Str; answer != want && (r.format == "" || r.format == "serialized" || want == "") {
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

	s, err := newSidecar(f.Context(), Config{
		Listen: "127.0.0.1:0", AdminListen: "127.0.0.1:0", Bundles: []string{path}, Trust: []string{trustPath}, CacheMemory: 1 << 20,
		Upstream: upstream.Config{Timeout: time.Second}, Poll: time.Hour, Revalidate: time.Hour, Log: slog.New(slog.DiscardHandler),
	})
	check(err)
	f.Cleanup(func() { s.close(new(sync.WaitGroup)) })
	return s
}
