//go:build external && linux

package faults

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/schemacar/schemacar/test/harness"
)

// A saboteur stands in front of a sidecar's listeners and changes some answers. ask gets the sidecar's own.
type saboteur func(uri string, ask func(uri string) harness.Response) harness.Response

// before returns the URL of a proxy for the listener at url.
func (change saboteur) before(t *testing.T, url string) string {
	client := harness.NewClient(t, url)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body strings.Builder
		_, _ = io.Copy(&body, r.Body) // a part of it gets a wrong answer, which the run reports
		response := change(r.RequestURI, func(uri string) harness.Response {
			response, err := client.Try(r.Method, uri, body.String())
			if err != nil {
				panic(http.ErrAbortHandler)
			}
			return response
		})
		maps.Copy(w.Header(), response.Header)
		w.Header().Del("Content-Length")
		w.WriteHeader(response.Status)
		_, _ = io.WriteString(w, response.Body)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// A check that cannot fail proves nothing, so each promise is broken here on purpose.
func TestSaboteursAreCaught(t *testing.T) {
	type ask = func(string) harness.Response
	refusal := func(like harness.Response, code int) harness.Response {
		like.Status, like.Body = code/100, fmt.Sprintf(`{"error_code":%d,"message":"sabotage"}`, code)
		like.Header.Set("Retry-After", "1")
		return like
	}
	numbered := regexp.MustCompile(`^(.*/(?:ids|versions)/)(\d+)(.*)$`)
	var firstLatest, unknown sync.Map
	var requests atomic.Int64
	for name, test := range map[string]struct {
		broken   promise
		fault    fault
		saboteur saboteur
	}{
		"none": {"", outage, func(uri string, ask ask) harness.Response { return ask(uri) }},
		"a neighbour for an unknown id or version": {wrongAnswer, elsewhere, func(uri string, ask ask) harness.Response {
			response := ask(uri)
			if found := numbered.FindStringSubmatch(uri); found != nil && response.Status == http.StatusNotFound {
				number, _ := strconv.Atoi(found[2])
				if neighbour := ask(fmt.Sprint(found[1], number-1) + found[3]); neighbour.Status == http.StatusOK {
					return neighbour
				}
			}
			return response
		}},
		"404 in place of 503": {false404, outage, func(uri string, ask ask) harness.Response {
			response := ask(uri)
			if response.Status == http.StatusServiceUnavailable {
				return refusal(response, 40403)
			}
			return response
		}},
		"503 for a bundled schema": {bundledFailed, outage, func(uri string, ask ask) harness.Response {
			response := ask(uri)
			if response.Source == "bundle" && strings.HasPrefix(uri, "/subjects/payments-value/") {
				return refusal(response, 50301)
			}
			return response
		}},
		"latest goes back to the first answer": {movedBack, elsewhere, func(uri string, ask ask) harness.Response {
			response := ask(uri)
			if strings.HasSuffix(uri, "/versions/-1") && response.Status == http.StatusOK {
				first, _ := firstLatest.LoadOrStore(uri, response.Body)
				response.Body = first.(string)
				response.Header.Set("Schemacar-Source", "stale")
			}
			return response
		}},
		"a series for each unknown subject": {newSeries, elsewhere, func(uri string, ask ask) harness.Response {
			response := ask(uri)
			if subject := regexp.MustCompile(`unknown-\d+`).FindString(uri); subject != "" {
				unknown.Store(subject, true)
			}
			if uri == "/metrics" {
				for subject := range unknown.Range {
					response.Body += fmt.Sprintf("schemacar_schema_in_use{id=\"\",subject=%q} 1\n", subject)
				}
			}
			return response
		}},
		"a goroutine for each hundred requests": {leak, elsewhere, func(uri string, ask ask) harness.Response {
			response := ask(uri)
			if n := requests.Add(1); uri == "/metrics" {
				response.Body += fmt.Sprintf("go_goroutines{leaked=\"yes\"} %d\n", n/100)
			}
			return response
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := plan{seed: 1, requests: 1500, faults: 3, deck: []fault{test.fault}, patience: time.Second, saboteur: test.saboteur, expected: test.broken}
			if p.finish = test.broken == newSeries || test.broken == leak; test.broken != "" && !p.finish {
				p.requests, p.faults = 100*p.requests, 100*p.faults // it ends as soon as it is caught
			}
			if found := simulate(t, p).broken; found[test.broken] == "" && (test.broken != "" || len(found) > 0) {
				t.Errorf("want %q, and the simulation found %+v", test.broken, found)
			}
		})
	}
}
