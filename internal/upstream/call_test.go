package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

var (
	missing    = answer(404, `{"error_code":40401,"message":"none"}`)
	throttling = answer(429, `{"error_code":429}`)
)

func calls(nodes ...*script) string {
	var counts []string
	for _, n := range nodes {
		counts = append(counts, fmt.Sprint(len(n.requests())))
	}
	return strings.Join(counts, " ")
}

func TestANodeThatMayLagIsNotBelievedAlone(t *testing.T) {
	old := answer(200, `["old"]`)
	latest := Request{Lags: func(r Response) bool { return string(r.Body) == `["old"]` }}
	post := func(uri string) Request { return Request{Method: http.MethodPost, URI: uri, Repeatable: true} }
	for name, c := range map[string]struct {
		request       Request
		first, second http.HandlerFunc
		status        int
		calls         string // after the same call twice
	}{
		"a read":                    {Request{}, missing, fine, 200, "1 2"},
		"a lookup":                  {post("/subjects/versions?normalize=true"), missing, fine, 200, "1 2"},
		"a compatibility check":     {post("/compatibility/subjects/a/versions"), missing, fine, 200, "1 2"},
		"an older latest":           {latest, old, fine, 200, "1 2"},
		"an older latest, or none":  {latest, missing, old, 200, "2 2"},
		"both lack it":              {Request{}, missing, missing, 404, "2 2"},
		"the other fails":           {Request{}, missing, unavailable, 404, "2 2"},
		"the other hangs":           {Request{}, missing, hang, 404, "2 1"},
		"a registration is a write": {post("/subjects/subjects/versions"), missing, fine, 404, "2 0"},
		"so is a DELETE":            {Request{Method: http.MethodDelete}, missing, fine, 404, "2 0"},
	} {
		t.Run(name, func(t *testing.T) {
			first, second := play(t, c.first), play(t, c.second)
			client := connect(t, Config{Timeout: 2 * time.Second}, first.url, second.url)
			wantStatus(t, client, c.request, c.status)
			wantStatus(t, client, c.request, c.status)
			equal(t, "calls", calls(first, second), c.calls)
		})
	}
	t.Run("one 503 does not hand the answer to it", func(t *testing.T) {
		first, second := play(t, unavailable, fine), play(t, missing)
		client := connect(t, Config{}, first.url, second.url)
		mustGet(t, client)
		mustGet(t, client)
		equal(t, "calls", calls(first, second), "3 1")
	})
	t.Run("a node that throttles has not agreed", func(t *testing.T) {
		failedGet(t, connect(t, Config{}, play(t, missing).url, play(t, throttling).url), "429")
	})
}

func TestLargeIsAskedOnceBeforeALongAnswer(t *testing.T) {
	sized := func(size int, headers ...string) http.HandlerFunc {
		return answer(200, `"`+strings.Repeat("x", size-2)+`"`, headers...)
	}
	cut := raw("HTTP/1.1 200 OK\r\nContent-Length: 200000\r\n\r\n" + strings.Repeat("x", 100000))
	asked := 0
	r := Request{URI: "/x", Large: func(context.Context) error { asked++; return nil }}
	wantStatus(t, connect(t, Config{}, play(t, sized(smallAnswer, "Content-Length", fmt.Sprint(smallAnswer))).url), r, 200)
	equal(t, "asked for a short one", asked, 0)
	response := wantStatus(t, connect(t, Config{Attempts: 2}, play(t, cut, sized(smallAnswer+1)).url), r, 200)
	equal(t, "asked in two attempts", asked, 1)
	equal(t, "length", len(response.Body), smallAnswer+1)

	full, registry := errors.New("no room"), play(t, sized(1<<20))
	r.Large = func(context.Context) error { return full }
	breaker := NewBreaker(connect(t, Config{Attempts: 3}, registry.url), func(err error) { t.Errorf("heard of %v", err) })
	_, err := breaker.Do(t.Context(), r)
	equal(t, "error", err, full)
	equal(t, "calls", calls(registry), "1")
}
