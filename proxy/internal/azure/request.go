// Package azure is the API of Azure Event Hubs' schema registry, and the only part of the
// sidecar that knows its routes and headers. Four calls become questions: a read by ID or by
// version, a lookup and a registration. Any other request passes through.
package azure

import (
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	client "github.com/schemacar/schemacar/internal/registry/azure"
	"github.com/schemacar/schemacar/proxy/internal/httpapi"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// API is Azure's, as the sidecar needs it.
type API struct{}

// Headers returns the request's header that is its Variant. No Content-Type is the usual one.
func (API) Headers() (variant, contentType string) { return "Content-Type", "" }

// Owns knows the spellings of the SDKs.
func (API) Owns(uri string) bool {
	return strings.HasPrefix(uri, client.Root) || strings.HasPrefix(uri, "/%24schemaGroups")
}

// typesOf has the queries that we know, each with the types that may be sent with it.
var typesOf = map[string][]schema.Type{
	"api-version=2021-10":    {schema.Avro},
	"api-version=2022-10":    {schema.Avro, schema.JSON, schema.Custom},
	"api-version=2023-07-01": {schema.Avro, schema.JSON, schema.Custom, schema.Protobuf},
}

// These match a path that is still escaped, so an escaped slash never splits a name.
var (
	idPath     = regexp.MustCompile(`^/(?i:(?:\$|%24)schemaGroups/(?:\$|%24)schemas)/([^/]+)$`)
	schemaPath = regexp.MustCompile(`^/(?i:(?:\$|%24)schemaGroups)/([^/]+)/schemas/([^/]+?)(|(?::|%3[Aa])get-id|/versions|/versions/([1-9]\d{0,8}))$`)
)

// A spelling is a caller's request.
type spelling struct{ httpapi.Request }

func (s spelling) Target() string { return s.URI }

// parameters returns the query with which a question goes upstream.
func parameters(q query.Query) string {
	if s, ok := q.Spelled.(spelling); ok {
		return s.URI[strings.IndexByte(s.URI, '?'):]
	}
	return client.APIVersion
}

// Parse reads a request. If it is no question, the answer is a refusal.
func (API) Parse(r httpapi.Request, caller *query.Caller) (q query.Query, refusal query.Answer, ok bool) {
	path, rawQuery, _ := strings.Cut(r.URI, "?")
	if q, ok = questionIn(r, path, typesOf[rawQuery]); !ok {
		q = passing(r.Method, path)
	}
	q.Caller, q.Spelled = caller, spelling{r}
	// A gateway before the registry might take such a path for one outside it, and still get our credentials.
	plain, err := url.PathUnescape(path)
	if err != nil || !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") || slices.Contains(strings.FieldsFunc(plain, isSeparator), "..") {
		return query.Query{Kind: query.Other, Caller: caller}, query.Rejection(http.StatusBadRequest, query.BadRequest, "The request's URL is not a plain path.").
			Then("Leave out any host and .. in it, and write a percent sign as %%25."), false
	}
	return q, refusal, true
}

func isSeparator(r rune) bool { return r == '/' || r == '\\' || r == ';' }

// questionIn reports whether a request is one of the four calls, in a form whose meaning we are sure of.
func questionIn(r httpapi.Request, path string, types []schema.Type) (q query.Query, ok bool) {
	if m := idPath.FindStringSubmatch(path); m != nil {
		q = query.OfID(query.ByID, schema.DefaultContext, query.ID(m[1]))
		q.OneHolder = true
		return q, types != nil && r.Method == http.MethodGet && client.IsID(q.ID)
	}
	m := schemaPath.FindStringSubmatch(path)
	if m == nil || types == nil {
		return q, false
	}
	subject, err := url.PathUnescape(m[1] + "/" + m[2])
	switch {
	case err != nil || client.CheckSubject(subject) != nil:
		return q, false
	case r.Method == http.MethodGet && m[4] != "":
		number, _ := strconv.Atoi(m[4]) // it has at most nine digits
		return query.Version(subject, number, "", false), true
	case r.Method == http.MethodPost && strings.HasSuffix(m[3], "get-id"):
		q = query.Of(query.Lookup, subject)
	case r.Method == http.MethodPut && m[3] == "":
		q = query.Of(query.Register, subject)
		q.Change.Adds = true
	default:
		return q, false
	}
	q.Posted = &query.Posted{Body: r.Body, Sum: sha256.Sum256([]byte(r.Body))}
	q.Posted.Type, q.Posted.Text = client.TypeOf(r.Variant), r.Body
	if q.Posted.Type == schema.Avro || q.Posted.Type == schema.JSON {
		q.Posted.Text = unquoted(r.Body)
	}
	return q, slices.Contains(types, q.Posted.Type)
}

// unquoted returns the object or array that a JSON string holds, and else the body as it is. Azure's
// JavaScript SDK encodes the schema of a lookup twice. Such a string is never a schema itself.
func unquoted(body string) string {
	var text string
	if strings.HasPrefix(body, `"`) && json.Unmarshal([]byte(body), &text) == nil && strings.IndexAny(strings.TrimSpace(text), "{[") == 0 {
		return text
	}
	return body
}

// passing returns the query for a request that only the registry can answer.
func passing(method, path string) query.Query {
	m := schemaPath.FindStringSubmatch(path)
	q := query.Query{Kind: query.Write, Unnamed: idPath.MatchString(path) || m != nil && m[3] != "/versions" && method != http.MethodDelete}
	if method == http.MethodGet || method == http.MethodHead || method == http.MethodPost && m != nil && strings.HasSuffix(m[3], "get-id") {
		q.Kind = query.Other
	}
	return q
}
