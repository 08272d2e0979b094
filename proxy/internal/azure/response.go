package azure

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	client "github.com/schemacar/schemacar/internal/registry/azure"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/proxy/internal/httpapi"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// Respond spells the answer to a question.
func (API) Respond(q query.Query, a query.Answer) httpapi.Response {
	switch b := a.Body.(type) {
	case document:
		return withSchema(q, a, b)
	case *relayed:
		return response(a, b.status, b.header, b.text)
	}
	text, _ := json.Marshal(upstream.NewAzureError(statusOf(a), a.Message))
	return response(a, statusOf(a), nil, string(text))
}

func response(a query.Answer, status int, theirs http.Header, body string) httpapi.Response {
	header := httpapi.HeaderOf(a, status, theirs)
	if status >= http.StatusBadRequest {
		header.Set("Content-Type", "application/json")
		header.Set("X-Ms-Error-Code", gjson.Get(body, "error.code").Str)
	}
	return httpapi.Response{Status: status, Header: header, Body: body}
}

// statusOf is a 404 only for what is Missing, since a client takes that for a corrupt record. Azure's SDKs retry a 503.
func statusOf(a query.Answer) int {
	switch {
	case a.Status != 0:
		return a.Status
	case a.Outcome == query.Missing:
		return http.StatusNotFound
	case a.Reason == query.Candidate || a.Reason == query.Retired || a.Reason == query.ReadOnly:
		return http.StatusForbidden
	}
	return http.StatusServiceUnavailable
}

// withSchema gives locations with no host, so that they lead to the sidecar by whatever name it was called.
func withSchema(q query.Query, a query.Answer, d document) httpapi.Response {
	group, name, _ := strings.Cut(a.Subject, "/")
	path, _ := client.PathOf(a.Subject) // it was checked when it came
	number := strconv.Itoa(a.Version)
	r := httpapi.Response{Status: http.StatusNoContent, Header: http.Header{
		"Schema-Id": {string(a.ID)}, "Schema-Group-Name": {group}, "Schema-Name": {name}, "Schema-Version": {number},
		"Location":                 {path + "/versions/" + number + parameters(q)},
		"Schema-Id-Location":       {idURI(q, a.ID)},
		"Schema-Versions-Location": {path + "/versions" + parameters(q)},
	}}
	if q.Posted == nil {
		r.Status, r.Body = http.StatusOK, d.text
		r.Header.Set("Content-Type", client.ContentType(d.language))
	}
	return r
}
