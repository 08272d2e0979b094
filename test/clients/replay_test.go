//go:build external

package clients

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
	"github.com/schemacar/schemacar/test/internal/recorded"
)

// stable returns an answer less the members that differ between two of the registry's own.
func stable(t *testing.T, r recorded.Request, body string) (decoded any) {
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
	recordings := recorded.Restore(t, registry)
	var want []harness.Response
	for _, r := range recordings {
		want = append(want, r.Send(harness.NewClient(t, registry.URL)))
	}
	keys := harness.Keys(t)
	bundle := harness.Pull(t, registry.URL, keys, "--pin", "--rate", "10000")
	registry.Stop()
	sidecar := harness.Serve(t, "--upstream", registry.URL, "--bundle", bundle, "--trust", keys.Public, "--cache-dir", t.TempDir())

	same, writes, refused := 0, 0, 0
	for i, r := range recordings {
		got := r.Send(sidecar.Client)
		switch {
		case r.Method == http.MethodPut && got.Status == http.StatusServiceUnavailable:
			writes++
		case want[i].Status != http.StatusOK:
			refused++
			// The sidecar may know the schema in a spelling that the registry does not take for it.
			if got.Status != http.StatusServiceUnavailable && (r.Body == "" || gjson.Get(got.Body, "id").Int() != r.OwnID) {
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
