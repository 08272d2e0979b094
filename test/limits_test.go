package test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// Each limit is tried at its size and one past it, by a process whose memory is capped.
var capped = harness.With{MemoryMiB: 384}

// padded returns text of exactly size bytes, by filling its %s.
func padded(size int, format string) string {
	return fmt.Sprintf(format, strings.Repeat("x", size-len(format)+len("%s")))
}

func expectLimit(t *testing.T, got harness.Response, status int, words ...string) {
	t.Helper()
	for _, word := range append(words, "") {
		if got.Status != status || !strings.Contains(got.Body, word) {
			t.Fatalf("got %d %.300s, want %d with %q", got.Status, got.Body, status, words)
		}
	}
}

// sendRaw reads the answer while it writes, since a refusal need not wait for the whole request.
func sendRaw(t *testing.T, sidecar *harness.Sidecar, request string) harness.Response {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(sidecar.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	go func() { _, _ = io.WriteString(conn, request) }()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a part of it fails the caller's check
	return harness.Response{Status: response.StatusCode, Body: string(body)}
}

func TestLimitsOfARequest(t *testing.T) {
	t.Parallel()
	const headers, body = 64 << 10, 8 << 20
	registry := registrytest.Start(t, registrytest.Options{})
	registry.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		size, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprintf(w, `{"received":%d}`, size)
	})
	head := func(size int) string {
		return padded(size, "GET /mode HTTP/1.1\r\nHost: localhost\r\nCookie: %s\r\n\r\n")
	}
	const post = "POST /compatibility/subjects/s/versions HTTP/1.1\r\nHost: localhost\r\n"
	plain := func(size int) string {
		return fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", post, size, padded(size, `{"schema":"%s"}`))
	}
	chunked := func(size int) string {
		return fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n1\r\n \r\n0\r\n\r\n", post, size-1, padded(size-1, `{"schema":"%s"}`))
	}

	sidecar := capped.Serve(t, "--upstream", registry.URL, "--timeout", "1m")
	expectLimit(t, sendRaw(t, sidecar, head(headers+1)), 431, "limit of 65536 bytes", "--max-headers")
	expectLimit(t, sendRaw(t, sidecar, head(headers)), 200)
	for _, request := range []func(int) string{plain, chunked} {
		expectLimit(t, sendRaw(t, sidecar, request(body+1)), 413, "limit of 8388608 bytes", "--max-body")
		expectLimit(t, sendRaw(t, sidecar, request(body)), 200, `{"received":8388608}`)
	}
	expectLimit(t, sendRaw(t, sidecar, post+"Content-Length: 1000000000000\r\n\r\n"), 413, "--max-body")
	if refused := sidecar.Metric("schemacar_rejections_total", "reason", "limit"); refused != 4 {
		t.Errorf("%v refusals are counted, want 4", refused)
	}

	raised := capped.Serve(t, "--upstream", registry.URL, "--timeout", "1m", "--max-headers", "65KiB", "--max-body", "9MiB")
	expectLimit(t, sendRaw(t, raised, head(headers+1)), 200)
	expectLimit(t, sendRaw(t, raised, plain(body+1)), 200, `{"received":8388609}`)
}

func TestLimitOfAnAnswer(t *testing.T) {
	t.Parallel()
	const limit = 16 << 20
	answers := map[string]string{
		"/schemas/ids/1": padded(limit, `{"schema":"%s"}`), "/schemas/ids/2": padded(limit+1, `{"schema":"%s"}`),
		"/subjects": padded(limit+1, `["%s"]`),
	}
	registry := registrytest.Start(t, registrytest.Options{})
	registry.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if answer, ok := answers[r.URL.Path]; ok {
			_, _ = io.WriteString(w, answer) // the sidecar hangs up on one that is too long
			return
		}
		next.ServeHTTP(w, r)
	})
	sidecar := capped.Serve(t, "--upstream", registry.URL, "--timeout", "2m", "--cache-dir", t.TempDir())
	expectWhole := func(uri, source string) {
		t.Helper()
		if got := sidecar.Get(uri); got.Body != answers[uri] || got.Source != source {
			t.Fatalf("%s: %d bytes from %s, want %d from %s: %.200s", uri, len(got.Body), got.Source, len(answers[uri]), source, got.Body)
		}
	}
	expectLimit(t, sidecar.Get("/schemas/ids/2"), 503, "16777216 bytes", "--max-answer")
	expectWhole("/subjects", "upstream")
	expectWhole("/schemas/ids/1", "upstream")
	registry.Stop()
	expectWhole("/schemas/ids/1", "disk")
	expectLimit(t, sidecar.Get("/subjects"), 503)
}

// signedBundle writes versions that are all of the schema "int", and returns the bundle's path.
func signedBundle(t *testing.T, keys harness.KeyPair, versions []bundle.Version) string {
	t.Helper()
	for i := range versions {
		versions[i].Version, versions[i].Answer, versions[i].ByID, versions[i].Schema = 1, "{}", "{}", `"\"int\""`
	}
	path := filepath.Join(t.TempDir(), "bundle.tar.gz")
	key, err := bundle.ReadSigner(keys.Private)
	if err != nil {
		t.Fatal(err)
	}
	b, err := bundle.New(bundle.Header{Name: "limits", Registry: "model"}, bundle.Content{Versions: versions})
	if err == nil {
		err = errors.Join(b.Sign(key), b.WriteFile(path))
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// test/faults tries the default, 512 MiB.
func TestLimitOfABundle(t *testing.T) {
	t.Parallel()
	const record = `{"kind":"version","subject":"s","version":1,"id":1,"answer":{},"byId":{},"schema":"\"int\""}` + "\n"
	keys := harness.Keys(t)
	path := signedBundle(t, keys, []bundle.Version{{Subject: "s", ID: 1}})
	fits, short := fmt.Sprint("--max-bundle=", len(record)), fmt.Sprint("--max-bundle=", len(record)-1)
	expectLimit(t, capped.Serve(t, "--bundle", path, "--trust", keys.Public, fits).Get("/schemas/ids/1"), 200)
	capped.MustRun(t, "bundle", "verify", path, "--trust", keys.Public, fits)
	for _, command := range [][]string{{"serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--bundle"}, {"bundle", "verify"}, {"bundle", "inspect"}} {
		result := capped.Run(t, append(command, path, "--trust", keys.Public, short)...)
		if want := fmt.Sprintf("past the limit of %d; raise --max-bundle", len(record)-1); result.Code != 1 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: %+v, want status 1 and %q", command, result, want)
		}
	}
}

func TestLimitOfNesting(t *testing.T) {
	t.Parallel()
	nest := func(open, core, end string) func(int) string {
		return func(levels int) string { return strings.Repeat(open, levels) + core + strings.Repeat(end, levels) }
	}
	for ending, nested := range map[string]func(levels int) string{
		"avsc": nest(`{"type":"array","items":`, `"int"`, "}"),
		"json": nest(`{"items":`, "true", "}"),
		"proto": func(levels int) string { // protoc itself allows only 31 levels of messages
			return `syntax = "proto3"; import "google/protobuf/descriptor.proto"; message M { M m = 1; }
				extend google.protobuf.FileOptions { M deep = 50000; } option (deep) = {` + nest("m {", "", "}")(levels-1) + "};"
		},
	} {
		t.Run(ending, func(t *testing.T) {
			kind := map[string]string{"avsc": "avro", "json": "json", "proto": "protobuf"}[ending]
			check := func(levels int) harness.Result {
				path := filepath.Join(t.TempDir(), "deep."+ending)
				if err := os.WriteFile(path, []byte(nested(levels)), 0o600); err != nil {
					t.Fatal(err)
				}
				return capped.Run(t, "compat", "--type", kind, path, path)
			}
			if result := check(256); result.Code != 0 {
				t.Errorf("256 levels: %+v", result)
			}
			for _, levels := range []int{257, 100_000} {
				if result := check(levels); result.Code != 2 || !strings.Contains(result.Stderr, "limit of 256 levels") {
					t.Errorf("%d levels: status %d, %.300s", levels, result.Code, result.Stderr)
				}
			}
			expectServedUnparsed(t, schema.Definition{Type: schema.Type(strings.ToUpper(kind)), Text: nested(257)}, "limit of 256 levels")
		})
	}
}

// expectServedUnparsed requires a schema past a limit to be served by ID and by its text, but not checked.
func expectServedUnparsed(t *testing.T, large schema.Definition, limit string) {
	t.Helper()
	registry, keys := registrytest.Start(t, registrytest.Options{NoFormat: true}), harness.Keys(t)
	registry.Import(schema.Version{Subject: "large", Definition: large})
	sidecar := capped.Serve(t, "--bundle", harness.Pull(t, registry.URL, keys), "--trust", keys.Public)
	if got := sidecar.Get("/schemas/ids/1/schema"); got.Body != large.Text {
		t.Errorf("by id: %d %.300s", got.Status, got.Body)
	}
	body, _ := json.Marshal(large)
	expectLimit(t, sidecar.Post("/subjects/large", string(body)), 200)
	expectLimit(t, sidecar.Post("/compatibility/subjects/large/versions", string(body)), 422, limit)
}

func TestLimitOfProtobufTokens(t *testing.T) {
	t.Parallel()
	const limit = "limit of 100000 tokens"
	// With 19,997 members of 5 tokens each, and 4 for a brace that opens, this has 99,999 and its end.
	oneof := func(members int, end string) string {
		text := []byte("message M { oneof o {")
		for i := range members {
			text = fmt.Appendf(text, "int64 f%d = %[1]d;\n", 20_000+i)
		}
		return string(text) + "}}" + end
	}
	check := func(text string) harness.Result {
		path := filepath.Join(t.TempDir(), "wide.proto")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return capped.Run(t, "compat", path)
	}
	if result := check(oneof(19_997, ";")); result.Code != 0 {
		t.Errorf("at the limit: %+v", result)
	}
	for _, text := range []string{oneof(19_997, ";;"), oneof(150_000, ""), strings.Repeat("//\n", 400_000)} {
		if result := check(text); result.Code != 2 || !strings.Contains(result.Stderr, limit) {
			t.Errorf("%d bytes: status %d, %.300s", len(text), result.Code, result.Stderr)
		}
	}
	expectServedUnparsed(t, schema.Definition{Type: schema.Protobuf, Text: oneof(19_997, ";;")}, limit)
}

func TestLimitOfReferences(t *testing.T) {
	t.Parallel()
	registry, keys := registrytest.Start(t, registrytest.Options{}), harness.Keys(t)
	link := func(depth int) schema.Definition {
		if depth == 0 {
			return schema.Definition{Text: `{"type":"fixed","name":"R0","size":1}`}
		}
		below := fmt.Sprint("R", depth-1)
		return schema.Definition{
			Text:       fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"f","type":%q}]}`, depth, below),
			References: []schema.Reference{{Name: below, Subject: below, Version: 1}},
		}
	}
	for depth := range 66 {
		registry.Import(schema.Version{Subject: fmt.Sprint("R", depth), Definition: link(depth)})
	}
	path := filepath.Join(t.TempDir(), "bundle.tar.gz")
	pull := func(subject string) harness.Result {
		return capped.Run(t, "bundle", "pull", "--upstream", registry.URL, "--rate", "100000", "--subject", subject, "--key", keys.Private, "--out", path)
	}
	if result := pull("R65"); result.Code != 1 || !strings.Contains(result.Stderr, "limit of 64 levels of references") {
		t.Errorf("65 levels: %+v", result)
	}
	if result := pull("R64"); result.Code != 0 {
		t.Fatalf("64 levels: %+v", result)
	}
	sidecar := capped.Serve(t, "--bundle", path, "--trust", keys.Public)
	check := func(depth int) harness.Response {
		body, _ := json.Marshal(link(depth))
		return sidecar.Post("/compatibility/subjects/R64/versions", string(body))
	}
	expectLimit(t, check(64), 200, `"is_compatible":true`)
	expectLimit(t, check(65), 422, "limit of 64 levels of references")
}

func TestLimitOfUsageSeries(t *testing.T) {
	t.Parallel()
	const limit = 10_000
	// One lookup of an ID counts for every subject that holds it.
	versions := []bundle.Version{{Subject: "one-more", ID: 2}, {Subject: "two-more", ID: 3}}
	for i := range limit {
		versions = append(versions, bundle.Version{Subject: fmt.Sprint("s", i), ID: 1})
	}
	keys := harness.Keys(t)
	sidecar := capped.Serve(t, "--bundle", signedBundle(t, keys, versions), "--trust", keys.Public)
	expect := func(overflow bool, ids ...string) {
		t.Helper()
		for _, id := range ids {
			expectLimit(t, sidecar.Get("/schemas/ids/"+id), 200)
		}
		metrics, want := sidecar.Metrics(), map[bool]int{false: limit, true: limit + 1}[overflow]
		if series := strings.Count(metrics, "\nschemacar_schema_in_use{"); series != want || strings.Contains(metrics, `subject="__overflow__",version="",via=""} 2`) != overflow {
			t.Errorf("%d series, want %d; with two lookups in the overflow series: %v", series, want, overflow)
		}
	}
	expect(false, "1")
	expect(true, "2", "3")
	if !gjson.Get(sidecar.AdminGet("/status").Body, "used.truncated").Bool() {
		t.Error("/status does not say that its list is cut short")
	}
}
