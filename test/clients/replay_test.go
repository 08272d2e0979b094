//go:build external

package clients

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// A recording is a request that a real client sent, in an application other than the drivers.
type recording struct {
	Client, Format, Method, Path, Body string
	Headers                            map[string]string
	ownID                              int64 // of the schema that the client was working with
}

func (r recording) send(to harness.Client) harness.Response {
	var headers []string
	for name, value := range r.Headers {
		headers = append(headers, name, value)
	}
	return to.Do(r.Method, r.Path, r.Body, headers...)
}

func (r recording) registers() bool {
	return r.Method == http.MethodPost && strings.Contains(r.Path, "/versions")
}

// restoreRecordings gives the registry what it held when the requests were
// recorded, and returns those with its own IDs and GUIDs in them.
func restoreRecordings(t *testing.T, registry *registrytest.Server) (recordings []recording) {
	for line := range strings.Lines(readFile(t, "testdata", "client-requests.jsonl")) {
		var r recording
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		recordings = append(recordings, r)
	}
	direct := harness.NewClient(t, registry.URL)
	registry.Register("money-avro", schema.Definition{Text: readFile(t, "testdata", "money.avsc")})
	registry.Register("money-json", schema.Definition{Type: schema.JSON, Text: `{"type":"object"}`})
	registry.Register("money-proto", schema.Definition{Type: schema.Protobuf, Text: `syntax = "proto3"; package shop; message Money { int64 units = 1; }`})
	for _, r := range recordings {
		if r.registers() && r.Client == "franz-go" && strings.HasSuffix(r.Format, "ref") {
			direct.Post("/subjects/seed-"+r.Format+"-value/versions", r.Body)
		}
		if r.registers() || r.Method == http.MethodPut {
			if answer := r.send(direct); answer.Status != http.StatusOK {
				t.Fatalf("%s %s: %s", r.Method, r.Path, answer.Body)
			}
		}
	}

	// Each client used one subject for a format, and asked for its latest version.
	latest := map[[2]string]schema.Version{}
	for _, r := range recordings {
		if uri, _ := url.Parse(r.Path); strings.HasSuffix(uri.Path, "/latest") {
			var v schema.Version
			if err := json.Unmarshal([]byte(r.send(direct).Body), &v); err != nil {
				t.Fatal(err)
			}
			latest[[2]string{r.Client, r.Format}] = v
		}
	}
	id, guid := regexp.MustCompile(`/ids/\d+`), regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	for i, r := range recordings {
		v := latest[[2]string{r.Client, r.Format}]
		recordings[i].Path = guid.ReplaceAllString(id.ReplaceAllString(r.Path, "/ids/"+strconv.Itoa(v.ID)), v.GUID)
		recordings[i].Body, recordings[i].ownID = guid.ReplaceAllString(r.Body, v.GUID), int64(v.ID)
	}
	return recordings
}

// stable returns an answer less the members that differ between two of the registry's own.
func stable(t *testing.T, r recording, body string) (decoded any) {
	if strings.HasPrefix(body, "{") && r.Method == http.MethodPost {
		body = registryjson.Without(body, "ts")
	} else if strings.HasPrefix(body, "{") && strings.HasPrefix(r.Path, "/schemas/") && !strings.Contains(r.Path, "subject=") {
		body = registryjson.Without(body, "ts", "subject", "version")
	}
	if err := json.Unmarshal([]byte(body), &decoded); err != nil {
		t.Errorf("%s %s: %v: %s", r.Method, r.Path, err, body)
	}
	return decoded
}

func TestRecordedRequestsInAnOutage(t *testing.T) {
	registry := registrytest.Start(t, registrytest.Options{})
	recordings := restoreRecordings(t, registry)
	var want []harness.Response
	for _, r := range recordings {
		want = append(want, r.send(harness.NewClient(t, registry.URL)))
	}
	keys := harness.Keys(t)
	bundle := harness.Pull(t, registry.URL, keys, "--pin", "--rate", "10000")
	registry.Stop()
	sidecar := harness.Serve(t, "--upstream", registry.URL, "--bundle", bundle, "--trust", keys.Public, "--cache-dir", t.TempDir())

	same, writes, refused := 0, 0, 0
	for i, r := range recordings {
		got := r.send(sidecar.Client)
		switch {
		case r.Method == http.MethodPut && got.Status == http.StatusServiceUnavailable:
			writes++
		case want[i].Status != http.StatusOK:
			refused++
			// The sidecar may know the schema in a spelling that the registry does not take for it.
			if got.Status != http.StatusServiceUnavailable && (r.Body == "" || gjson.Get(got.Body, "id").Int() != r.ownID) {
				t.Errorf("%s %s: got %s", r.Method, r.Path, got.Body)
			}
		case got.Source == "bundle" && reflect.DeepEqual(stable(t, r, got.Body), stable(t, r, want[i].Body)):
			same++
		default:
			t.Errorf("%s: %s %s\n got %s, from %q\nwant %s", r.Client, r.Method, r.Path, got.Body, got.Source, want[i].Body)
		}
	}
	checkEchoes(t, sidecar)
	claim := fmt.Sprintf("Of %d requests recorded from the five libraries, %d get the registry's own JSON from the bundle, %d are writes and get 503, and the registry itself refuses %d.",
		len(recordings), same, writes, refused)
	if !strings.Contains(strings.Join(strings.Fields(readFile(t, harness.Root(), "docs", "clients.md")), " "), claim) {
		t.Errorf("docs/clients.md should say: %s", claim)
	}
}

// checkEchoes posts back an answer by ID, as the JavaScript client does. Only a
// field that the registry itself gave may be disregarded.
func checkEchoes(t *testing.T, sidecar *harness.Sidecar) {
	echo := sidecar.Get("/schemas/ids/1?subject=money-avro").Body
	for body, want := range map[string]int{
		echo: http.StatusOK,
		registryjson.With(echo, registrytest.UnknownField, `"changed"`): http.StatusServiceUnavailable,
		registryjson.With(echo, "newField", "1"):                        http.StatusServiceUnavailable,
	} {
		if got := sidecar.Post("/subjects/money-avro", body); got.Status != want {
			t.Errorf("a lookup of %s: got %d, want %d", body, got.Status, want)
		}
	}
}
