package harness

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A Client calls a sidecar or a registry. URIs are sent exactly as given.
type Client struct {
	URL  string // with no slash at the end
	t    testing.TB
	http *http.Client
}

// NewClient returns a client of the server at url, which has no path.
func NewClient(t testing.TB, url string) Client {
	client := &http.Client{
		Timeout:       Patience,
		Transport:     &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 64},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	t.Cleanup(client.CloseIdleConnections)
	return Client{url, t, client}
}

// A Response is a whole answer.
type Response struct {
	Status int
	Header http.Header
	Body   string
	Source string // the Schemacar-Source header
}

// ErrorCode returns the body's error_code, or 0.
func (r Response) ErrorCode() int {
	var refusal struct {
		Code int `json:"error_code"`
	}
	_ = json.Unmarshal([]byte(r.Body), &refusal) // another shape has no code
	return refusal.Code
}

// Get sends a GET. headers is pairs of name and value.
func (c Client) Get(uri string, headers ...string) Response {
	c.t.Helper()
	return c.Do(http.MethodGet, uri, "", headers...)
}

// Post sends a POST. headers is pairs of name and value.
func (c Client) Post(uri, body string, headers ...string) Response {
	c.t.Helper()
	return c.Do(http.MethodPost, uri, body, headers...)
}

// Do is Try for a request that has to get an answer.
func (c Client) Do(method, uri, body string, headers ...string) Response {
	c.t.Helper()
	response, err := c.Try(method, uri, body, headers...)
	if err != nil {
		c.t.Fatalf("%s %s: %v", method, uri, err)
	}
	return response
}

// Try sends a request. Unlike the other methods, any goroutine may call it.
func (c Client) Try(method, uri, body string, headers ...string) (Response, error) {
	request, err := http.NewRequest(method, c.URL, strings.NewReader(body))
	if err != nil {
		return Response{}, err
	}
	request.URL.Opaque = uri
	if strings.HasPrefix(uri, "//") { // which net/http would read as a host
		request.URL.Opaque = "//" + request.URL.Host + uri
	}
	if body != "" {
		request.Header.Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	}
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := c.http.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return Response{response.StatusCode, response.Header, string(answer), response.Header.Get("Schemacar-Source")}, err
}

// AdminGet sends a GET to the admin listener.
func (s *Sidecar) AdminGet(uri string) Response {
	s.t.Helper()
	admin := s.Client
	admin.URL = s.Admin
	return admin.Get(uri)
}

// Metrics returns the text of /metrics.
func (s *Sidecar) Metrics() string {
	s.t.Helper()
	response := s.AdminGet("/metrics")
	if response.Status != http.StatusOK {
		s.t.Fatalf("/metrics: status %d: %s", response.Status, response.Body)
	}
	return response.Body
}

// Metric returns the sum of a metric's series that have the labels, or 0 if
// there is none. labels is pairs of name and value: "source", "bundle".
func (s *Sidecar) Metric(name string, labels ...string) float64 {
	s.t.Helper()
	if len(labels)%2 != 0 {
		s.t.Fatalf("labels %q are not pairs of name and value", labels)
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	sum := 0.0
	for line := range strings.Lines(s.Metrics()) {
		rest, named := strings.CutPrefix(strings.TrimSpace(line), name)
		matches := named && strings.IndexAny(rest, " {") == 0
		for label := range slices.Chunk(labels, 2) {
			pair := label[0] + `="` + escape.Replace(label[1]) + `"`
			matches = matches && (strings.Contains(rest, "{"+pair) || strings.Contains(rest, ","+pair))
		}
		if matches {
			value, err := strconv.ParseFloat(rest[strings.LastIndexByte(rest, ' ')+1:], 64)
			if err != nil {
				s.t.Fatalf("/metrics: %q: %v", line, err)
			}
			sum += value
		}
	}
	return sum
}
