package upstream

import (
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/schemacar/schemacar/internal/testing/signintest"
	"github.com/schemacar/schemacar/internal/upstream/credentials"
	"github.com/schemacar/schemacar/schema"
)

func TestWhatIsNoAnswerIsRetriedThenAnOutage(t *testing.T) {
	elsewhere := play(t, fine)
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		cause   string
	}{
		"HTML 503":           {unavailable, "503"},
		"the registry's 500": {answer(500, `{"error_code":50001,"message":"store"}`), "500"},
		"429":                {answer(429, `{"error_code":429}`), "429"},
		"408":                {answer(408, ""), "408"},
		"a proxy's 407":      {answer(407, ""), "407"},
		"a gateway's 404":    {answer(404, `{"message":"no route"}`), "not in a registry's words"},
		"a login page":       {answer(200, "\n<!doctype html>"), "HTML"},
		"cut-off JSON":       {answer(200, `["ord`), "not whole JSON"},
		"an empty body":      {answer(200, ""), "not whole JSON"},
		"a 204":              {answer(204, ""), "not whole JSON"},
		"a short body":       {raw("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n[1]"), "broke"},
		"a lost last chunk":  {raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n[1]\r\n"), "broke"},
		"a hang-up":          {raw(""), "broke"},
		"not HTTP":           {raw("SSH-2.0\r\n\r\n"), "broke"},
		"a redirect":         {answer(307, "", "Location", elsewhere.url), "never followed"},
	} {
		t.Run(name, func(t *testing.T) {
			registry := play(t, c.handler, c.handler, c.handler, fine)
			client := connect(t, Config{Attempts: 2}, registry.url)
			failedGet(t, client, c.cause)
			equal(t, "calls", len(registry.requests()), 2)
			mustGet(t, client)
			equal(t, "calls to where it pointed", len(elsewhere.requests()), 0)
		})
	}
}

func TestARefusalIsAnAnswer(t *testing.T) {
	for _, c := range []struct {
		handler http.HandlerFunc
		code    int
		outcome string
	}{
		{answer(404, `{"error_code":40403,"message":"none"}`), 40403, "not_found"},
		{answer(422, `{"error_code":42201,"message":"bad"}`), 42201, "refused"},
		{answer(409, `{"error_code":40401,"message":"a code that belies its status"}`), 409, "refused"},
		{answer(401, "<html>Unauthorized</html>", "Content-Type", "text/html"), 401, "refused"},
		{answer(403, ""), 403, "refused"},
		{answer(501, "<html>Not Implemented</html>", "Content-Type", "text/html"), 501, "refused"},
	} {
		registry, heard := play(t, c.handler), ""
		client := connect(t, Config{Attempts: 3, OnAttempt: func(outcome string, _ bool) { heard += outcome }}, registry.url)
		_, err := client.Get(t.Context(), "/subjects")
		if refusal, ok := errors.AsType[*schema.Error](err); !ok || refusal.Code != c.code {
			t.Errorf("got %v, want code %d", err, c.code)
		}
		equal(t, "calls", len(registry.requests()), 1)
		equal(t, "outcome", heard, c.outcome)
	}
}

func TestAnUnusualAnswerComesAsItWasGiven(t *testing.T) {
	for name, c := range map[string]struct {
		status    int
		uri, body string
		message   string
	}{
		"a list as the message":    {422, "/subjects/a", `{"error_code":422,"message":[{"loc":["body"]}]}`, `[{"loc":["body"]}]`},
		"an object as the message": {404, "/subjects/a", `{"error_code":40401,"message":{"a":1}}`, `{"a":1}`},
		"a format that it lacks":   {501, "/schemas/ids/1?format=resolved", `{"error_code":501,"message":"no such format"}`, "no such format"},
		"no metadata":              {204, "/subjects/a/metadata?key=k&value=v", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			registry, other := play(t, answer(c.status, c.body)), play(t, unavailable)
			breaker := NewBreaker(connect(t, Config{Attempts: 3}, registry.url, other.url), func(err error) { t.Errorf("heard of %v", err) })
			response, err := breaker.Do(t.Context(), Request{URI: c.uri, Check: func([]byte) error { return errors.New("it is no schema") }})
			equal(t, "error", err, nil)
			equal(t, "answer", fmt.Sprint(response.Status, string(response.Body)), fmt.Sprint(c.status, c.body))
			equal(t, "calls", calls(registry), "1")
			if refusal, ok := errors.AsType[*schema.Error](response.Err()); ok != (c.message != "") || ok && refusal.Message != c.message {
				t.Errorf("got the refusal %v", response.Err())
			}
		})
	}
}

func TestAServerThatImplementsNothingIsNotAlive(t *testing.T) {
	breaker := NewBreaker(connect(t, Config{}, play(t, answer(501, "")).url), func(error) {})
	wantOutage(t, breaker.Probe(t.Context()), "501")
}

func TestCheckRefusesNonsense(t *testing.T) {
	_, err := connect(t, Config{}, play(t, fine).url).Do(t.Context(), Request{URI: "/x", Check: func([]byte) error { return errors.New("it is no schema") }})
	wantOutage(t, err, "it is no schema")
}

func TestAnOptionalRouteIsMissingOnlyIfTheRegistryIsThere(t *testing.T) {
	bare, r := answer(404, "Not Found", "Content-Type", "text/plain"), Request{URI: "/associations", Optional: true}
	response := wantStatus(t, connect(t, Config{}, play(t, bare, fine).url), r, 404)
	if _, shaped, _ := readConfluentRefusal(response.Status, response.Body); !shaped {
		t.Errorf("%s is not in the registry's shape", response.Body)
	}
	_, err := connect(t, Config{}, play(t, bare).url).Do(t.Context(), r)
	wantOutage(t, err, "404")
}

func TestRetryAfter(t *testing.T) {
	t.Run("is waited for, even with another node to try", func(t *testing.T) {
		var heard []string
		config := Config{OnAttempt: func(outcome string, isRetry bool) { heard = append(heard, fmt.Sprint(outcome, " ", isRetry)) }, Attempts: 3}
		began := time.Now()
		mustGet(t, connect(t, config, play(t, answer(429, "", "Retry-After", "1")).url, play(t, fine).url))
		if waited := time.Since(began); waited < time.Second {
			t.Errorf("waited only %v", waited)
		}
		equal(t, "attempts", strings.Join(heard, ", "), "throttled false, ok true")
	})
	for _, value := range []string{"3600", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)} {
		t.Run("past the timeout is passed on", func(t *testing.T) {
			registry := play(t, answer(503, "", "Retry-After", value))
			outage := failedGet(t, connect(t, Config{Attempts: 3}, registry.url), "503")
			equal(t, "wait", outage.RetryAfter.Round(time.Hour), time.Hour)
			equal(t, "calls", len(registry.requests()), 1)
		})
	}
}

func TestFailoverPassesAHangingNodeAndStaysThere(t *testing.T) {
	hanging, failing, well := play(t, hang), play(t, unavailable), play(t, fine)
	client := connect(t, Config{Timeout: 3 * time.Second}, hanging.url, failing.url, well.url)
	mustGet(t, client)
	mustGet(t, client)
	equal(t, "calls", fmt.Sprint(len(hanging.requests()), len(failing.requests()), len(well.requests())), "1 1 2")
}

func TestTheTimeoutEndsACall(t *testing.T) {
	failedGet(t, connect(t, Config{Timeout: 100 * time.Millisecond, Attempts: 1000}, play(t, hang).url), "no answer in time")
}

func TestCloseEndsACall(t *testing.T) {
	var client *Client
	ready := make(chan struct{})
	registry := play(t, func(w http.ResponseWriter, r *http.Request) { <-ready; client.Close(); hang(w, r) })
	client = connect(t, Config{}, registry.url)
	close(ready)
	failedGet(t, client, "broke")
}

func TestAWriteIsRepeatedOnlyIfThatIsSafe(t *testing.T) {
	put := Request{Method: http.MethodPut, URI: "/config", Body: []byte("{}")}
	for _, fault := range []http.HandlerFunc{raw(""), unavailable} {
		first, second := play(t, fault), play(t, fine)
		_, err := connect(t, Config{Attempts: 3}, first.url, second.url).Do(t.Context(), put)
		wantOutage(t, err, "may or may not have happened")
		equal(t, "calls", fmt.Sprint(len(first.requests()), len(second.requests())), "1 0")

		wantStatus(t, connect(t, Config{}, first.url, second.url), Request{Method: http.MethodPost, Repeatable: true}, 200)
	}

	t.Run("a failed handshake sent nothing", func(t *testing.T) {
		well := play(t, fine)
		wantStatus(t, connect(t, Config{}, strings.Replace(play(t, fine).url, "http:", "https:", 1), well.url), put, 200)
		equal(t, "type", well.last().Header.Get("Content-Type"), "application/vnd.schemaregistry.v1+json")
	})
	t.Run("it never finds a stale connection", func(t *testing.T) {
		server := signintest.Serve(t, nil, fine)
		client := connect(t, Config{}, server.URL)
		mustGet(t, client)
		wantStatus(t, client, put, 200)
		server.CloseClientConnections()
		wantStatus(t, client, put, 200)
	})
}

func TestCallsBeyondTheConnectionLimitWaitTheirTurn(t *testing.T) {
	full, release := make(chan struct{}, 100), make(chan struct{})
	client := connect(t, Config{}, play(t, func(w http.ResponseWriter, r *http.Request) { full <- struct{}{}; <-release; fine(w, r) }).url)
	var calls sync.WaitGroup
	for range cap(full) {
		calls.Go(func() {
			if _, err := client.Do(t.Context(), Request{Method: http.MethodPut, URI: "/config"}); err != nil {
				t.Error(err)
			}
		})
	}
	for range credentials.MaxConnections {
		<-full
	}
	close(release)
	calls.Wait()
}

func TestSubjectsSurviveTheTripBelowAPrefix(t *testing.T) {
	registry := play(t, fine)
	client := connect(t, Config{}, registry.url+"/apis/c%2Fcompat/v7/")
	for _, escaped := range []string{"a%2Fb.proto", "..%2Fa", "%2E%2E", "a%2Bb%20%25", "%D1%8F%3F%23", ":.ctx:a"} {
		wantStatus(t, client, Request{URI: "/subjects/" + escaped + "/versions?deleted=true"}, 200)
		equal(t, "URI", registry.last().RequestURI, "/apis/c%2Fcompat/v7/subjects/"+escaped+"/versions?deleted=true")
	}
}

func TestDefaultName(t *testing.T) {
	equal(t, "name", connect(t, Config{Cluster: "lsrc-1"}, " https://u:p@Registry.TEST/v7/ ").Name(), "registry.test:443/v7#lsrc-1")
	equal(t, "name", connect(t, Config{}, "http://[::1]:8081").Name(), "[::1]:8081")
}

func TestARequestGoesOutAsGivenAndAsksForNoCompression(t *testing.T) {
	registry := play(t, fine)
	const uri = `/subjects/a%2Fb{"é"}|/versions` // net/url would encode this anew, and lose the %2F
	wantStatus(t, connect(t, Config{}, registry.url), Request{URI: uri, Header: http.Header{"Accept-Encoding": {"gzip"}}}, 200)
	equal(t, "URI", registry.last().RequestURI, uri)
	equal(t, "encoding", registry.last().Header.Get("Accept-Encoding"), "identity")
}

func TestAWriteThatClaimsToBeIdempotentIsNotSentTwice(t *testing.T) {
	registry := play(t, fine, raw(""), fine)
	client := connect(t, Config{Attempts: 3}, registry.url)
	mustGet(t, client) // leaves a connection, on which net/http would feel free to try again
	_, err := client.Do(t.Context(), Request{Method: http.MethodDelete, URI: "/subjects/a", Header: http.Header{"Idempotency-Key": {"1"}}})
	wantOutage(t, err, "may or may not have happened")
	equal(t, "calls", calls(registry), "2")
}

func TestAnAnswerThatIsCompressedAllTheSameIsRead(t *testing.T) {
	packed := func(text string) string {
		var out strings.Builder
		packer := gzip.NewWriter(&out)
		_, _ = packer.Write([]byte(text))
		packer.Close()
		return out.String()
	}
	list, long := packed(`["orders"]`), `"`+strings.Repeat("x", 200<<10)+`"`
	registry := play(t, answer(200, list, "Content-Encoding", "gzip"))
	client := connect(t, Config{MaxAnswer: 100 << 10}, registry.url)
	got := wantStatus(t, client, Request{}, 200)
	equal(t, "body and encoding", string(got.Body)+got.Header.Get("Content-Encoding"), `["orders"]`)
	wantStatus(t, client, Request{Method: http.MethodHead}, 200)

	const refusal = `{"error_code":40401,"message":"no such subject"}`
	registry.switchTo(answer(404, packed(refusal), "Content-Encoding", "gzip"))
	equal(t, "refusal", string(wantStatus(t, client, Request{}, 404).Body), refusal)

	registry.switchTo(answer(200, packed(long), "Content-Encoding", "gzip"))
	if _, err := client.Get(t.Context(), "/subjects"); !errors.Is(err, ErrTooLarge) {
		t.Errorf("an answer that unpacks past the limit: %v", err)
	}
	for _, damaged := range []string{list[:len(list)-4], `["orders"]`} {
		registry.switchTo(answer(200, damaged, "Content-Encoding", "gzip"))
		failedGet(t, client, "before a whole answer came")
	}
}
