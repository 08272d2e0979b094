package azure

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/proxy/internal/httpapi"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// FuzzParse holds that a request becomes a question only if its path says just that, and that nothing which may write is taken for a read.
func FuzzParse(f *testing.F) {
	methods := []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}
	for _, path := range []string{
		"$schemas/" + strings.Repeat("0", 32), "g/schemas/a%20b/versions/12", "g/schemas/n:get-id", "g/schemas/n%3Aget-id", "g/schemas/n", "g/schemas/n/versions",
		"g%2Fh/schemas/n/versions/1", "g/schemas/n/versions/01", "../schemas/n", ":.c:g/schemas/n", "g/schemas/n%0d%0aX/versions/1", "g%/schemas/2Fn", "g/schemas/n:get-id/versions/1",
	} {
		for i := range methods {
			f.Add(uint8(i), "/$schemaGroups/"+path+"?api-version=2022-10")
		}
	}
	f.Fuzz(func(t *testing.T, index uint8, uri string) {
		method := methods[int(index)%len(methods)]
		q, _, ok := API{}.Parse(httpapi.Request{Method: method, URI: uri, Body: "x", Variant: "text/plain"}, &query.Caller{})
		rawPath, _, _ := strings.Cut(uri, "?")
		path, _ := url.PathUnescape(rawPath)
		schema := "/$schemaGroups/" + strings.Replace(q.Subject, "/", "/schemas/", 1)
		meant, known := map[query.Kind]string{
			query.ByID:     "GET /$schemaGroups/$schemas/" + string(q.ID),
			query.ByNumber: "GET " + schema + "/versions/" + strconv.Itoa(q.Version),
			query.Lookup:   "POST " + schema + ":get-id",
			query.Register: "PUT " + schema,
		}[q.Kind]
		switch {
		case !ok:
		case known && (!strings.EqualFold(meant, method+" "+path) || strings.Count(path, "/") != strings.Count(rawPath, "/") || strings.ContainsAny(q.Subject, "\r\n:")):
			t.Fatalf("it is taken for %q", meant)
		case q.Kind == query.Other && method != http.MethodGet && !strings.HasSuffix(path, ":get-id"):
			t.Fatal("it is taken for a read")
		}
	})
}
