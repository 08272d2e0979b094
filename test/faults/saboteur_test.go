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

// A saboteur stands in front of a sidecar's listeners, and changes some of its answers.
type saboteur func(x *exchange)

// An exchange is one request, with the sidecar's own answer.
type exchange struct {
	harness.Response
	s                 *simulation
	sidecar           harness.Client
	method, uri, body string
	authorization     string
}

// before returns the URL of a proxy for the listener at url.
func (change saboteur) before(s *simulation, url string) string {
	client := harness.NewClient(s.t, url)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a part of it gets a wrong answer, which the run reports
		x := &exchange{s: s, sidecar: client, method: r.Method, uri: r.RequestURI, body: string(body), authorization: r.Header.Get("Authorization")}
		x.Response = x.ask(x.uri)
		change(x)
		maps.Copy(w.Header(), x.Header)
		w.Header().Del("Content-Length")
		w.WriteHeader(x.Status)
		_, _ = io.WriteString(w, x.Body)
	}))
	s.t.Cleanup(proxy.Close)
	return proxy.URL
}

// ask puts the request to the sidecar, at any URI.
func (x *exchange) ask(uri string) harness.Response {
	response, err := x.sidecar.Try(x.method, uri, x.body, "Authorization", x.authorization)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	return response
}

// passTo takes the answer from a registry, in place of the sidecar's.
func (x *exchange) passTo(registry http.Handler) {
	answer := httptest.NewRecorder()
	registry.ServeHTTP(answer, httptest.NewRequest(x.method, x.uri, strings.NewReader(x.body)))
	x.Status, x.Body = answer.Code, answer.Body.String()
}

func (x *exchange) refuse(code int) {
	x.Status, x.Body = code, fmt.Sprintf(`{"error_code":%d01,"message":"sabotage"}`, code)
	x.Header.Set("Retry-After", "1")
}

func (x *exchange) matches(pattern string) bool {
	matched, _ := regexp.MatchString(pattern, x.method+" "+x.uri)
	return matched
}

// passing passes some requests to the registry, if the sidecar has answered them with a status, or with 0 any.
func passing(pattern string, status int) saboteur {
	return func(x *exchange) {
		if (status == 0 || x.Status == status) && x.matches(pattern) {
			x.passTo(x.s.oracle)
		}
	}
}

// passingLatest passes on the latest of the pinned subjects, or of the others.
func passingLatest(pinned bool) saboteur {
	return func(x *exchange) {
		for _, own := range x.s.shelf.released().Subjects {
			if (own.Active != 0) == pinned && own.Alias == "" && x.uri == subjectPath(own.Name)+"/versions/latest" && x.method == http.MethodGet {
				x.passTo(x.s.oracle)
			}
		}
	}
}

// keeping gives the first good answer to some requests for ever, as from a source.
func keeping(pattern, source string) saboteur {
	var first sync.Map
	return func(x *exchange) {
		if x.Status == http.StatusOK && x.matches(pattern) {
			body, _ := first.LoadOrStore(x.uri+x.body, x.Body)
			x.Body = body.(string)
			x.Header.Set("Schemacar-Source", source)
		}
	}
}

// fallingBack gives the last good answer to some requests, as from a source, where the sidecar has a 503 or a stale one.
func fallingBack(pattern, source string) saboteur {
	var last sync.Map
	return func(x *exchange) {
		key := x.sidecar.URL + x.uri + x.body
		if x.Status == http.StatusOK && x.Source != "stale" && x.matches(pattern) {
			last.Store(key, x.Body)
		} else if body, held := last.Load(key); held && (x.Status == http.StatusServiceUnavailable || x.Source == "stale") {
			x.Status, x.Body = http.StatusOK, body.(string)
			x.Header.Set("Schemacar-Source", source)
		}
	}
}

// hideStaleLists gives the first answer in place of a stale list, and does not mark it.
func hideStaleLists() saboteur {
	var first sync.Map
	return func(x *exchange) {
		if x.Status != http.StatusOK || !x.matches(`^GET .*/versions$`) {
			return
		}
		if body, _ := first.LoadOrStore(x.uri, x.Body); x.Source == "stale" {
			x.Body = body.(string)
			x.Header.Set("Schemacar-Source", "memory")
		}
	}
}

var numbered = regexp.MustCompile(`^(.*/(?:ids|versions)/)(\d+)(.*)$`)

func giveNeighbours(x *exchange) {
	if found := numbered.FindStringSubmatch(x.uri); found != nil && x.Status == http.StatusNotFound && x.method == http.MethodGet {
		number, _ := strconv.Atoi(found[2])
		if neighbour := x.ask(fmt.Sprint(found[1], number-1) + found[3]); neighbour.Status == http.StatusOK {
			x.Response = neighbour
		}
	}
}

func believeLaggingNode(x *exchange) {
	for _, n := range x.s.nodes() {
		if frozen := n.frozen.Load(); frozen != nil && x.matches(`^GET /subjects/.*/versions/\d+$`) {
			x.passTo(frozen)
		}
	}
}

func shareRefusals() saboteur {
	var refused atomic.Bool
	return func(x *exchange) {
		if refused.Swap(x.Status == http.StatusUnauthorized) && x.matches(`^GET /s[uc]`) {
			x.refuse(http.StatusUnauthorized)
		}
	}
}

var unknownSubject = regexp.MustCompile(`unknown-\d+`)

func addSeries() saboteur {
	var unknown sync.Map
	return func(x *exchange) {
		if subject := unknownSubject.FindString(x.uri); subject != "" {
			unknown.Store(subject, true)
		}
		if x.uri == "/metrics" {
			for subject := range unknown.Range {
				x.Body += fmt.Sprintf("schemacar_schema_in_use{id=\"\",subject=%q} 1\n", subject)
			}
		}
	}
}

func leakGoroutines() saboteur {
	var requests atomic.Int64
	return func(x *exchange) {
		n := requests.Add(1)
		if x.uri == "/metrics" {
			x.Body += fmt.Sprintf("go_goroutines{leaked=\"yes\"} %d\n", n/20)
		}
	}
}

// A check that cannot fail proves nothing, so each promise is broken here on purpose.
func TestSaboteursAreCaught(t *testing.T) {
	const unavailable = http.StatusServiceUnavailable
	for name, test := range map[string]struct {
		broken   promise
		fault    fault
		saboteur saboteur
	}{
		"none": {kept, outage, func(*exchange) {}},

		"a neighbour for an unknown id or version": {wrongAnswer, elsewhere, giveNeighbours},
		"an id kept through a rebuild":             {contradicted, rebuilt, keeping(`^GET /schemas/ids/\d+$`, "memory")},
		"an alias kept where it was":               {contradicted, aliasMoves, keeping(`^GET /subjects/(current|legacy)-value/versions/\d`, "memory")},
		"a registration that ignores new rules":    {contradicted, rulesAdded, keeping(`^POST .*/versions$`, "bundle")},
		"latest that ignores pins":                 {overruled, swap, passingLatest(true)},
		"latest that ignores states":               {overruled, swap, passingLatest(false)},
		"metadata that ignores states":             {overruled, swap, passing(`/metadata\?`, 0)},
		"a lookup that ignores states":             {overruled, swap, passing(`^POST`, http.StatusUnprocessableEntity)},
		"a plain proxy until the bundle comes":     {withoutBundle, late, passing(`/versions/latest`, unavailable)},
		"a lagging node's 404":                     {false404, nodeLags, believeLaggingNode},
		"an emptied registry's 404":                {releasedLost, emptied, passing(`^GET /schemas/ids/\d+$`, 0)},
		"a referenced version's 404":               {releasedLost, referenceCut, passing(`^GET /subjects/carrier/versions/1$`, 0)},
		"a registration after data was lost":       {lostIDTaken, emptied, passing(`^POST .*/versions$`, unavailable)},
		"one caller's 401 for the next":            {needlessRefusal, revoked, shareRefusals()},
		"a DELETE forgotten in an outage":          {revived, deletedDown, fallingBack(`^GET /subjects/.*/versions/\d`, "bundle")},
		"the old registry's answers in an outage":  {trustedStill, rebuiltDown, fallingBack(`^GET /subjects/.*/versions/\d`, "bundle")},
		"a series for each unknown subject":        {newSeries, elsewhere, addSeries()},
		"a goroutine for each twenty requests":     {leak, elsewhere, leakGoroutines()},
		"latest goes back to the first answer":     {movedBack, deletedDown, fallingBack(`/versions/(-1|latest)`, "stale")},
		"an old list that is not marked stale":     {outdated, deletedDown, hideStaleLists()},
		"404 in place of 503": {false404, outage, func(x *exchange) {
			if x.Status == unavailable {
				x.refuse(http.StatusNotFound)
			}
		}},
		"503 for a bundled schema": {bundledFailed, outage, func(x *exchange) {
			if x.Source == "bundle" && x.matches(` /subjects/payments-value/`) {
				x.refuse(unavailable)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := plan{seed: 1, requests: 1500, faults: 3, deck: []fault{test.fault}, patience: harness.Patience, saboteur: test.saboteur, expected: test.broken}
			p.finish = test.broken == newSeries || test.broken == leak
			if test.broken == leak {
				p.patience = time.Second
			}
			if test.broken != kept && !p.finish {
				p.requests, p.faults = 10*p.requests, 10*p.faults // it ends as soon as it is caught
			}
			if found := simulate(t, p).broken; found[test.broken] == "" && (test.broken != kept || len(found) > 0) {
				t.Errorf("want %q, and the simulation found %+v", test.broken, found)
			}
		})
	}
}
