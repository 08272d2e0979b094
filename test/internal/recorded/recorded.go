// Package recorded has the requests that real clients were seen to make as they started.
package recorded

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// A Request is one that a real client sent, in an application other than the drivers.
type Request struct {
	Client, Format, Mode, Method, Path, Body string
	Headers                                  map[string]string
	OwnID                                    int64 // of the schema that the client was working with
}

// Send repeats the request.
func (r Request) Send(to harness.Client) harness.Response {
	var headers []string
	for name, value := range r.Headers {
		headers = append(headers, name, value)
	}
	return to.Do(r.Method, r.Path, r.Body, headers...)
}

func (r Request) registers() bool {
	return r.Method == http.MethodPost && strings.Contains(r.Path, "/versions")
}

// Restore gives the registry what it held when the requests were
// recorded, and returns those with its own IDs and GUIDs in them.
func Restore(t *testing.T, registry *registrytest.Server) (recordings []Request) {
	for line := range strings.Lines(read("client-requests.jsonl")) {
		var r Request
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		recordings = append(recordings, r)
	}
	direct := harness.NewClient(t, registry.URL)
	registry.Register("money-avro", schema.Definition{Text: read("money.avsc")})
	registry.Register("money-json", schema.Definition{Type: schema.JSON, Text: `{"type":"object"}`})
	registry.Register("money-proto", schema.Definition{Type: schema.Protobuf, Text: `syntax = "proto3"; package shop; message Money { int64 units = 1; }`})
	for _, r := range recordings {
		if r.registers() && r.Client == "franz-go" && strings.HasSuffix(r.Format, "ref") {
			direct.Post("/subjects/seed-"+r.Format+"-value/versions", r.Body)
		}
		if r.registers() || r.Method == http.MethodPut {
			if answer := r.Send(direct); answer.Status != http.StatusOK {
				t.Fatalf("%s %s: %s", r.Method, r.Path, answer.Body)
			}
		}
	}

	// Each client used one subject for a format, and asked for its latest version.
	latest := map[[2]string]schema.Version{}
	for _, r := range recordings {
		if uri, _ := url.Parse(r.Path); strings.HasSuffix(uri.Path, "/latest") {
			var v schema.Version
			if err := json.Unmarshal([]byte(r.Send(direct).Body), &v); err != nil {
				t.Fatal(err)
			}
			latest[[2]string{r.Client, r.Format}] = v
		}
	}
	id, guid := regexp.MustCompile(`/ids/\d+`), regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	for i, r := range recordings {
		v := latest[[2]string{r.Client, r.Format}]
		recordings[i].Path = guid.ReplaceAllString(id.ReplaceAllString(r.Path, "/ids/"+strconv.Itoa(v.ID)), v.GUID)
		recordings[i].Body, recordings[i].OwnID = guid.ReplaceAllString(r.Body, v.GUID), int64(v.ID)
	}
	return recordings
}

func read(file string) string {
	return string(harness.Must(os.ReadFile(filepath.Join(harness.Root(), "test", "clients", "testdata", file))))
}
