package confluent

import (
	"encoding/json"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/registry/registryjson"
	"github.com/schemacar/schemacar/proxy/internal/httpapi"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// ContentType is that of every answer of our own making.
const ContentType = "application/vnd.schemaregistry.v1+json"

// Refuse makes a refusal with one of the registry's codes, or an HTTP status.
func Refuse(source query.Source, reason query.Reason, code int, format string, args ...any) query.Answer {
	a := query.Refusal(source, reason, format, args...)
	a.Status = code
	if (&schema.Error{Code: code}).Status() == http.StatusNotFound {
		a.Outcome = query.Missing
	}
	return a
}

func refusalBody(a query.Answer) *body {
	refusal := schema.Error{Code: codeOf(a), Message: a.Message}
	text, _ := json.Marshal(refusal)
	return &body{status: refusal.Status(), json: string(text)}
}

func invalidVersion(text string) query.Answer {
	return Refuse(query.FromMemory, query.BadRequest, schema.CodeInvalidVersion, "%.120q is no version.", text).Then("Give a number from 1 up, or latest.")
}

var notFoundReasons = map[int]query.Reason{
	schema.CodeSubjectNotFound: query.UnknownSubject, schema.CodeVersionNotFound: query.UnknownVersion, schema.CodeSchemaNotFound: query.UnknownSchema,
}

func notFoundReason(code int) query.Reason { return notFoundReasons[code] }

// codeOf is a 404 only for what is Missing, since a client takes that for a corrupt record.
func codeOf(a query.Answer) int {
	for code, reason := range notFoundReasons {
		if a.Outcome == query.Missing && a.Reason == reason {
			return code
		}
	}
	switch {
	case a.Status == http.StatusForbidden || a.Status == http.StatusInternalServerError:
		return a.Status*100 + 1
	case a.Status != 0:
		return a.Status
	case a.Reason == query.Candidate || a.Reason == query.Retired || a.Reason == query.ReadOnly:
		return schema.CodeNotPermitted
	}
	return schema.CodeUnavailable
}

// Respond spells the answer to a question.
func Respond(q query.Query, a query.Answer) httpapi.Response {
	b := bodyOf(a)
	if b.open != nil {
		stream, err := b.open()
		if err == nil {
			return httpapi.Response{Status: http.StatusOK, Stream: stream}
		}
		a = failure(err)
	}
	if a.Body == nil {
		b = refusalBody(a)
	}
	r := httpapi.Response{Status: b.status, Header: httpapi.HeaderOf(a, b.status, b.header), Body: b.json}
	switch {
	case a.Outcome != query.Found || !q.Kind.GivesSchema():
	case spellingOf(q).bare:
		r.Body = b.schemaText()
		r.Header.Del("Content-Type")
	case givesOnlyID(q, a, b):
		r.Body = `{"id":` + string(a.ID) + "}"
	case b.text == "":
		r.Body = reshaped(q, a, b)
	default:
		rest := reshaped(q, a, b)[1:]
		if rest != "}" {
			rest = "," + rest
		}
		r.Body = `{"schema":` + b.text + rest
	}
	return r
}

// reshaped leaves out the fields that the registry would not give this caller on this route.
func reshaped(q query.Query, a query.Answer, b *body) string {
	text := b.json
	switch {
	case q.Kind == query.Register && b.shape != query.Register:
		text = registryjson.Without(text, "subject", "ts", "deleted")
	case q.Kind == query.Lookup && b.shape != query.Lookup:
		text = registryjson.Without(text, "ts", "deleted", "compatibility")
	case q.Kind == query.ByID && b.shape != query.ByID && a.GUID == "":
		text = registryjson.Without(text, "id", "subject", "version", "deleted")
	case q.Kind == query.ByID && a.Keeping == query.Derived && a.Subject == "", q.Kind == query.ByGUID && b.shape != query.ByGUID:
		text = registryjson.Without(text, "id", "subject", "version")
	case q.Kind == query.ByID && b.shape != query.ByID:
		text = registryjson.Without(text, "id")
	}
	if a.Abridged {
		return registryjson.Abridged(text, q.Kind.Identifies())
	}
	return text
}

// givesOnlyID reports whether a registration gets nothing else. So it is where there are no GUIDs, and old clients
// fail on more. But a producer must hear of rules that it did not post, and of the metadata that this registration adds.
func givesOnlyID(q query.Query, a query.Answer, b *body) bool {
	unposted := func(name string) bool {
		held := gjson.Get(b.json, name)
		return held.IsObject() && digestOf(held) != digestOf(gjson.Get(q.Posted.Body, name))
	}
	theirs := b.shape == query.Register
	terse := q.Kind == query.Register && (a.Abridged || a.GUID == "" && !theirs)
	return terse && !unposted("ruleSet") && (!unposted("metadata") || !theirs && !a.AddsRules)
}
