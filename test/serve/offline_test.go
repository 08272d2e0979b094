package serve_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func serveExample(t *testing.T) *harness.Sidecar {
	t.Helper()
	keys, file := harness.Keys(t), filepath.Join(t.TempDir(), "example.tar.gz")
	harness.MustRun(t, "bundle", "build", harness.Example(t), "--key", keys.Private, "--out", file)
	return harness.Serve(t, "--bundle", file, "--trust", keys.Public)
}

func TestBundlesAreTheWholeRegistry(t *testing.T) {
	t.Parallel()
	sidecar := serveExample(t)
	for uri, want := range map[string]string{
		"/":                          "{}",
		"/subjects?subjectPrefix=sh": `["shipments-value","shop.shipping.Carrier"]`,
		"/subjects?offset=1&limit=1": `["orders-value"]`,
		orders + "/versions":         "[1,2,3]",
		"/schemas/ids/5/versions":    `[{"subject":"alert-rules-value","version":2}]`,
		"/schemas/ids/5/subjects":    `["alert-rules-value"]`,
		"/config/orders-value":       `{"compatibilityLevel":"BACKWARD_TRANSITIVE"}`,
		"/contexts":                  `["."]`,
		"/schemas/ids/1/schema":      harness.Order(t, 1).Text,
		association:                  "[]",
		"/subjects/shop.shipping.Carrier/versions/1/referencedby": "[7]",
	} {
		harness.Expect(t, uri, sidecar.Get(uri).From(t, "bundle").Body, want)
	}
	v3 := sidecar.Get(latest).From(t, "bundle").Version()
	harness.Expect(t, "the text by GUID", sidecar.Get("/schemas/guids/"+v3.GUID).From(t, "bundle").Version().Text, harness.Order(t, 3).Text)

	for uri, code := range map[string]int{
		"/subjects/none/versions/1":     schema.CodeSubjectNotFound,
		"/subjects/none/versions":       schema.CodeSubjectNotFound,
		orders + "/versions/4":          schema.CodeVersionNotFound,
		"/schemas/ids/99":               schema.CodeSchemaNotFound,
		"/schemas/guids/0123":           schema.CodeSchemaNotFound,
		orders + "/versions/0":          schema.CodeInvalidVersion,
		orders + "/versions/-2":         schema.CodeInvalidVersion,
		orders + "/versions/newest":     schema.CodeInvalidVersion,
		orders + "/versions/4294967297": schema.CodeInvalidVersion,
	} {
		sidecar.Get(uri).Refused(t, code)
	}
	v4 := harness.Body(harness.Order(t, 4))
	sidecar.Post(orders, v4).Refused(t, schema.CodeSchemaNotFound)
	sidecar.Post(orders+"/versions", v4).Refused(t, schema.CodeNotPermitted)
	sidecar.Post(orders+"/versions", "").Refused(t, schema.CodeInvalidSchema)
	sidecar.Do(http.MethodDelete, orders, "").Refused(t, schema.CodeNotPermitted)
}

func TestCompatibilityWithoutARegistry(t *testing.T) {
	t.Parallel()
	sidecar := serveExample(t)
	check := func(path string, version int) harness.Response {
		return sidecar.Post("/compatibility/subjects/"+path, harness.Body(harness.Order(t, version)))
	}
	harness.Expect(t, "version 3 against 1", check("orders-value/versions/1", 3).Body, `{"is_compatible":true}`)
	harness.Expect(t, "version 4 against latest", check("orders-value/versions/latest", 4).Body, `{"is_compatible":false}`)
	harness.Expect(t, "a first version", check("new-value/versions?verbose=true", 4).Body, `{"is_compatible":true,"messages":[]}`)
	harness.Contains(t, check("orders-value/versions?verbose=true", 4).Body, `"is_compatible":false`, "FIELD_SCALAR_KIND_CHANGED", "#/Order/4", "oldSchemaVersion: 3")
	check("orders-value/versions/9", 3).Refused(t, schema.CodeVersionNotFound)
	check("orders-value/versions/x", 3).Refused(t, schema.CodeInvalidVersion)
	sidecar.Post("/compatibility"+orders+"/versions", `{"schemaType":"PROTOBUF","schema":"message {"}`).Refused(t, schema.CodeInvalidSchema)
}

func TestLookupInALongSubjectFindsEachVersion(t *testing.T) {
	s := newIncident(t)
	const count = 12
	for i := range count {
		s.add("s", fmt.Sprint("V", i))
	}
	s.release(nil)
	sidecar := s.serve()
	s.Delete("s", count, true)
	s.add("s", "Replacing")
	s.expect(sidecar.Post("/subjects/s", lookupOf("Replacing")), "Replacing")
	s.Stop()
	respelled := func(symbol string) string { return strings.Replace(lookupOf(symbol), "[", " [", 1) }
	for i := range count - 1 {
		s.expect(sidecar.Post("/subjects/s", respelled(fmt.Sprint("V", i))), fmt.Sprint("V", i))
	}
	s.expect(sidecar.Post("/subjects/s", respelled("Replacing")), "Replacing")
	s.expect(sidecar.Post("/subjects/s", respelled(fmt.Sprint("V", count-1))), "503")
}
