package confluent

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// The values of Query.Resource.
const (
	subjectsOfID = "subjects" // a list of Holders, which without it are versions
	subjects     = "/subjects"
	schemas      = "/schemas"
	types        = "/schemas/types"
	contexts     = "/contexts"
	referrers    = "/referencedby"
	anyCluster   = "-" // of Associations, whose Resource is a Kafka cluster
)

const keks = "dek-registry/v1/keks"

// A route is a method and a path. In its pattern {subject}, {version}, {id}, {guid} and {resource}
// are the query's fields, * is any one segment, and a final … is any more of them.
type route struct {
	method, pattern string
	kind            query.Kind
	resource        string
	change          query.Change
}

// routes is tried in order. A GET that none matches passes through, and any other such request is a write.
var routes = []route{
	{method: http.MethodGet, pattern: "schemas/ids/{id}", kind: query.ByID},
	{method: http.MethodGet, pattern: "schemas/ids/{id}/schema", kind: query.ByID},
	{method: http.MethodGet, pattern: "schemas/ids/{id}/versions", kind: query.Holders},
	{method: http.MethodGet, pattern: "schemas/ids/{id}/subjects", kind: query.Holders, resource: subjectsOfID},
	{method: http.MethodGet, pattern: "schemas/guids/{guid}", kind: query.ByGUID},
	{method: http.MethodGet, pattern: "schemas/guids/{guid}/ids", kind: query.GUIDIDs},
	{method: http.MethodGet, pattern: "subjects/{subject}/versions/{version}", kind: query.ByNumber},
	{method: http.MethodGet, pattern: "subjects/{subject}/versions/{version}/schema", kind: query.ByNumber},
	{method: http.MethodGet, pattern: "subjects/{subject}/versions/{version}/referencedby", kind: query.List, resource: referrers},
	{method: http.MethodGet, pattern: "subjects/{subject}/versions", kind: query.Versions},
	{method: http.MethodGet, pattern: "subjects/{subject}/metadata", kind: query.ByMetadata},
	{method: http.MethodGet, pattern: "config/{subject}", kind: query.Config},
	{method: http.MethodGet, pattern: "associations/resources/{resource}/{subject}", kind: query.Associations},
	{method: http.MethodGet, pattern: keks + "/{resource}", kind: query.Key},
	{method: http.MethodGet, pattern: keks + "/{resource}/deks/{subject}", kind: query.Key},
	{method: http.MethodGet, pattern: keks + "/{resource}/deks/{subject}/versions/{version}", kind: query.Key},
	{method: http.MethodGet, pattern: "subjects", kind: query.List, resource: subjects},
	{method: http.MethodGet, pattern: "schemas", kind: query.List, resource: schemas},
	{method: http.MethodGet, pattern: "schemas/types", kind: query.List, resource: types},
	{method: http.MethodGet, pattern: "contexts", kind: query.List, resource: contexts},
	{method: http.MethodGet, pattern: "…", kind: query.Other},
	{method: http.MethodHead, pattern: "…", kind: query.Other},
	{method: http.MethodOptions, pattern: "…", kind: query.Other},

	{method: http.MethodPost, pattern: "subjects/{subject}", kind: query.Lookup},
	{method: http.MethodPost, pattern: "subjects/{subject}/versions", kind: query.Register, change: query.Change{Adds: true}},
	{method: http.MethodPost, pattern: "compatibility/subjects/{subject}/…", kind: query.Check},
	{method: http.MethodPost, pattern: "compatibility/…", kind: query.Check},

	{method: http.MethodDelete, pattern: "subjects/{subject}/versions/{version}", kind: query.Write, change: query.Change{Deletes: true}},
	{method: http.MethodDelete, pattern: "subjects/{subject}", kind: query.Write, change: query.Change{Deletes: true}},
	{pattern: "subjects/{subject}/…", kind: query.Write, change: query.Change{Adds: true}}, // such as new tags
	{pattern: "config/{subject}", kind: query.Write, change: query.Change{Configures: true}},
	{pattern: "config", kind: query.Write, change: query.Change{Configures: true}},
	{pattern: "associations/…", kind: query.Write, change: query.Change{Associates: true}},
	{pattern: "associations:batch/…", kind: query.Write, change: query.Change{Associates: true}},
	{method: http.MethodPost, pattern: keks, kind: query.Write, change: query.Change{AddsKey: true}},
	{method: http.MethodPost, pattern: keks + "/{resource}/deks/…", kind: query.Write, change: query.Change{AddsKey: true}},
	{method: http.MethodPost, pattern: keks + "/{resource}/test", kind: query.Write},
	{pattern: keks + "/{resource}/deks/{subject}/…", kind: query.Write, change: query.Change{AltersKey: true}},
	{pattern: keks + "/{resource}/…", kind: query.Write, change: query.Change{AltersKey: true}},
	{pattern: "contexts/…", kind: query.Write, change: query.Change{Lists: true}},
	{pattern: "…", kind: query.Write},
}

// segments is a path. No route that we know has more than eight.
type segments struct {
	at    [8]string
	count int // may be more than len(at)
}

// is reports whether the path fits a pattern.
func (s *segments) is(pattern string) bool { return s.read(pattern, &query.Query{}) }

// read is like is, and fills in the fields that the pattern names.
func (s *segments) read(pattern string, q *query.Query) bool {
	i := 0
	for want := range strings.SplitSeq(pattern, "/") {
		if want == "…" || i >= s.count {
			return want == "…"
		}
		switch got := s.at[i]; want {
		case "{subject}":
			q.Subject = got
		case "{version}":
			q.Version = versionNumber(got)
		case "{guid}":
			q.GUID = got
		case "{resource}":
			q.Resource = got
		case "{id}":
			id, err := strconv.ParseInt(got, 10, 32)
			if err != nil {
				return false
			}
			q.ID = query.Numbered(int(id))
		case "*", got:
		default:
			return false
		}
		i++
	}
	return i == s.count
}

// classify sets the query's kind, and what its path names.
func (s *spelling) classify(q *query.Query) {
	for _, r := range routes {
		found := *q
		found.Kind, found.Resource, found.Change = r.kind, r.resource, r.change
		if r.method != "" && r.method != s.method || !s.path.read(r.pattern, &found) {
			continue
		}
		switch {
		case found.Kind == query.ByNumber && found.Version == registry.Latest:
			found.Kind = query.Latest
		case found.Kind != query.ByNumber && found.Version == 0 && strings.Contains(r.pattern, "{version}"):
			continue // only the registry knows what it makes of that
		}
		found.Constant, found.Unnamed = r.resource == types, r.resource == schemas
		*q, s.bare = found, strings.HasSuffix(r.pattern, "/schema")
		return
	}
}

// versionNumber returns 0 for what is no version.
func versionNumber(text string) int {
	if strings.EqualFold(text, "latest") {
		return registry.Latest
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < registry.Latest {
		return 0
	}
	return int(n)
}

// callOf returns the call that asks a question, with no body. Its URI is also the
// question's key in the cache, so it must hold all that the answer depends on.
func callOf(q query.Query) (call registry.Call) {
	switch q.Kind {
	case query.ByID:
		call = registry.ByID(q.ID.Number(), q.Subject)
	case query.ByGUID:
		call = registry.ByGUID(q.GUID)
	case query.ByNumber, query.Latest:
		call = registry.ByNumber(q.Subject, q.Version)
	case query.ByMetadata:
		call = registry.ByMetadata(q.Subject)
	case query.Lookup:
		call = registry.Lookup(q.Subject, schema.Definition{})
	case query.Register:
		call = registry.Register(q.Subject, schema.Definition{})
	case query.Versions:
		call = registry.Versions(q.Subject)
	case query.Holders:
		call = registry.Holders(q.ID.Number(), q.Subject)
		if q.Resource == subjectsOfID {
			call = registry.List(registry.IDURI(q.ID.Number(), "/subjects", q.Subject))
		}
	case query.GUIDIDs:
		call = registry.GUIDIDs(q.GUID)
	case query.Config:
		call = registry.Config(q.Subject, false)
	case query.Associations:
		_, topic := schema.SplitSubject(q.Subject)
		call = registry.List(registry.ContextPrefix(q.Context) + "/associations/resources/" + registry.Escape(q.Resource) + "/" + registry.Escape(topic))
	case query.Key:
		if call = registry.KEK(q.Resource); q.Subject != "" {
			call = registry.DEK(q.Resource, q.Subject, q.Version)
		}
	case query.List:
		call = registry.List(registry.ContextPrefix(q.Context) + q.Resource)
		if q.Version != 0 {
			call.URI = registry.VersionURI(q.Subject, q.Version) + q.Resource
		} else if q.Subject != "" {
			call.URI = "/subjects/" + registry.Escape(q.Subject) + q.Resource
		}
		call.Optional = q.Resource != subjects
	default:
		call.Optional, call.Repeatable = true, q.Kind != query.Write
	}
	options := q.Options
	if q.Inherited {
		options = url.Values{"defaultToGlobal": {"true"}}
		maps.Copy(options, q.Options)
	}
	return call.Deleted(q.Deleted).With(q.Format != "", "format="+url.QueryEscape(q.Format)).With(q.Normalize, "normalize=true").With(len(options) > 0, options.Encode())
}

// Key is the one spelling of a question. It is part of the cache folder's format,
// and for the routes that bundles have snapshots of, it is the snapshot's URI.
func (API) Key(q query.Query) string {
	// A schema is cached once, with a note of whether its version is live.
	q.Deleted = q.Deleted && (q.Kind != query.ByNumber && q.Kind != query.ByID || !q.Fixed() || q.Elsewhere)
	q.GUID = strings.ToLower(strings.ReplaceAll(q.GUID, "-", ""))
	if q.Posted != nil {
		return fmt.Sprintf("POST %s %x", callOf(q).URI, q.Posted.Sum)
	}
	if q.Unnamed && q.Caller.IsTolerant() { // unlike one schema, a list of them is kept as its caller got it
		return callOf(q).URI + " whole"
	}
	return callOf(q).URI
}

// Associations returns the questions that clients ask about a topic.
func (API) Associations(topic string) (questions []query.Query) {
	for _, part := range []string{"key", "value"} {
		q := query.Of(query.Associations, topic)
		q.Resource, q.Options = anyCluster, url.Values{"associationType": {part}, "resourceType": {"topic"}}
		questions = append(questions, q)
	}
	return questions
}
