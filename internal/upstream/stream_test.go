package upstream

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/upstream/credentials"
)

func TestAnAnswerTooLongToHoldStreams(t *testing.T) {
	long := `["` + strings.Repeat("x", 1<<20) + `"]`
	registry := play(t, answer(200, long))
	client := connect(t, Config{MaxAnswer: 1024, Attempts: 3}, registry.url)
	if _, err := client.Get(t.Context(), "/schemas"); !errors.Is(err, ErrTooLarge) || len(registry.requests()) != 1 {
		t.Fatalf("got %v after %d calls", err, len(registry.requests()))
	}
	body, err := client.Stream(t.Context(), Request{URI: "/schemas"})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(body); err != nil || string(got) != long {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	body.Close()
	equal(t, "asked the server to close", registry.last().Close, false)
}

func TestAStreamThatIsCutOffFails(t *testing.T) {
	for _, cut := range []string{"Content-Length: 9\r\n\r\n[1]", "Transfer-Encoding: chunked\r\n\r\n3\r\n[1]\r\n", "Transfer-Encoding: chunked\r\n\r\n9\r\n[1]"} {
		body, err := connect(t, Config{}, play(t, raw("HTTP/1.1 200 OK\r\n"+cut)).url).Stream(t.Context(), Request{URI: "/schemas"})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(body); err == nil {
			t.Errorf("%q ended well, with %q", cut, got)
		}
		body.Close()
	}
}

func TestAStreamOfSomethingElseIsAnOutage(t *testing.T) {
	for _, handler := range []http.HandlerFunc{unavailable, unauthorized, answer(200, "<html>", "Content-Type", "text/html"), raw("")} {
		_, err := connect(t, Config{}, play(t, handler).url).Stream(t.Context(), Request{URI: "/schemas"})
		wantOutage(t, err, "")
	}
}

func TestAStreamFollowsARotation(t *testing.T) {
	token := file(t, "old")
	registry := play(t, func(w http.ResponseWriter, r *http.Request) { write(t, token, "new"); unauthorized(w, r) }, wantsToken("new"))
	body, err := connect(t, Config{Credentials: credentials.Config{Bearer: credentials.Secret{File: token}}}, registry.url).Stream(t.Context(), Request{URI: "/schemas"})
	if err != nil {
		t.Fatal(err)
	}
	defer body.Close()
	got, _ := io.ReadAll(body)
	equal(t, "body", string(got), `["orders"]`)
}
