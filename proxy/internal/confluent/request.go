// Package confluent is the Confluent Schema Registry's API, and the only part of the
// sidecar that knows its routes and its JSON. A request becomes a query.Query, and a
// query.Answer becomes a response. The rest puts a query to a real registry, or
// answers one from bundles alone.
package confluent

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/proxy/internal/query"
	"github.com/schemacar/schemacar/schema"
)

// A spelling is a caller's request.
type spelling struct {
	method string
	uri    string // as it goes upstream
	body   string
	kind   query.Kind
	path   segments // unescaped, without any /contexts prefix
	bare   bool     // only the schema's text is wanted
}

func (s *spelling) Target() string { return s.uri }

// spellingOf returns an empty one for a question of our own making.
func spellingOf(q query.Query) *spelling {
	if s, ok := q.Spelled.(*spelling); ok {
		return s
	}
	return &spelling{}
}

// Parse reads a request. If it is no question, the answer is a refusal.
func Parse(method, uri, body string) (q query.Query, refusal query.Answer, ok bool) {
	q, err := parse(&spelling{method: method, uri: uri, body: body})
	if err != nil {
		return query.Query{Kind: query.Other}, Refuse(query.FromMemory, query.BadRequest, http.StatusBadRequest, "The request's URL cannot be read: %v.", err).Then("Correct the URL."), false
	}
	if q.Kind == query.ByNumber && q.Version == 0 {
		return q, invalidVersion(spellingOf(q).path.at[3]), false
	}
	return q, refusal, true
}

// parse splits the raw path before it unescapes, since a subject may hold a slash.
func parse(s *spelling) (q query.Query, err error) {
	rawPath, rawQuery, hasQuery := strings.Cut(s.uri, "?")
	if !strings.HasPrefix(rawPath, "/") || strings.Contains(s.uri, "#") {
		return q, fmt.Errorf("the target %q is not a path with an optional query", rawPath)
	}
	q.Spelled = s
	if q.Context, err = s.parsePath(strings.Trim(rawPath, "/")); err != nil {
		return q, err
	}
	s.classify(&q)
	if err := parseParameters(&q, rawQuery); err != nil {
		return q, err
	}
	if q.Subject != "" || q.ID != "" {
		q.Subject = schema.Qualify(q.Context, q.Subject)
		q.Context, _ = schema.SplitSubject(q.Subject)
	}
	if s.uri = s.judgedPath(rawPath); hasQuery {
		s.uri += "?" + rawQuery
	}
	s.kind = q.Kind
	s.readBody(&q)
	return q, nil
}

func (s *spelling) parsePath(path string) (context string, err error) {
	context = schema.DefaultContext
	if rest, ok := strings.CutPrefix(path, "contexts/"); ok && strings.Contains(rest, "/") {
		context, path, _ = strings.Cut(rest, "/")
		if context, err = url.PathUnescape(context); err != nil {
			return "", err
		}
		context = "." + strings.TrimPrefix(strings.Trim(context, ":"), ".")
	}
	for more := path != ""; more; s.path.count++ {
		var raw string
		raw, path, more = strings.Cut(path, "/")
		segment, err := url.PathUnescape(raw)
		if err != nil {
			return "", err
		}
		if segment == "" {
			return "", fmt.Errorf("segment %d of the path is empty; write a slash in a subject as %%2F", s.path.count+1)
		}
		if s.path.count < len(s.path.at) {
			s.path.at[s.path.count] = segment
		}
	}
	return context, nil
}

// judgedPath spells a path so that the registry, and any gateway before it, reads
// it as we did: no dot segments and no matrix parameters. The text of a schema
// cannot be told from an error page, so a bare request asks for the JSON answer.
func (s *spelling) judgedPath(raw string) string {
	if s.bare {
		raw = parentOf(raw)
	}
	if !strings.Contains(raw, "/.") && !strings.Contains(raw, ";") && !strings.HasPrefix(raw, "//") {
		return raw
	}
	parts := strings.Split(strings.TrimLeft(strings.ReplaceAll(raw, ";", "%3B"), "/"), "/")
	for i, part := range parts {
		if isContext := i == 1 && parts[0] == "contexts"; part == ".." || part == "." && !isContext {
			parts[i] = registry.Escape(part)
		}
	}
	return "/" + strings.Join(parts, "/")
}

func parentOf(path string) string {
	path = strings.TrimRight(path, "/")
	return path[:strings.LastIndexByte(path, '/')]
}

// maxParameters keeps a long query from taking many times its length in memory.
const maxParameters = 256

func parseParameters(q *query.Query, raw string) error {
	if strings.Count(raw, "&") >= maxParameters {
		return fmt.Errorf("it is past the limit of %d parameters", maxParameters)
	}
	seen := map[string]bool{} // the registry reads the first of a repeated parameter
	for pair := range strings.SplitSeq(raw, "&") {
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(rawName)
		if err != nil {
			return err
		}
		value, err := url.QueryUnescape(rawValue)
		if err != nil {
			return err
		}
		if seen[name] || !setParameter(q, name, value) {
			addOption(q, name, value)
		}
		seen[name] = true
	}
	if keys, values := q.Options["key"], q.Options["value"]; q.Kind == query.ByMetadata {
		q.Properties = map[string]string{}
		for i := range min(len(keys), len(values)) {
			q.Properties[keys[i]] = values[i]
		}
	}
	return nil
}

// setParameter reports whether a parameter is one that the core understands.
func setParameter(q *query.Query, name, value string) bool {
	isTrue := strings.EqualFold(value, "true")
	switch {
	case name == "subject" && q.ID != "":
		q.Subject = value
	case name == "format":
		q.Format = value
	case name == "deleted":
		q.Deleted = isTrue
	case name == "normalize":
		q.Normalize = isTrue
	case name == "defaultToGlobal" && q.Kind == query.Config:
		q.Inherited = isTrue
	default:
		return false
	}
	return true
}

// addOption leaves out a parameter that changes nothing.
func addOption(q *query.Query, name, value string) {
	matters := name != ""
	switch name {
	case "name": // kafkajs sends it with each reference
		matters = q.Kind != query.ByNumber
	case "offset":
		matters = value != "0"
	case "limit":
		matters = value != "-1" && value != "0"
	case "fetchMaxId", "deletedOnly", "deleted_only", "deletedAsNegative", "latestOnly", "aliases", "defaultToGlobal", "force", "verbose", "permanent":
		matters, value = strings.EqualFold(value, "true"), "true"
	}
	if !matters {
		return
	}
	if q.Options == nil {
		q.Options = url.Values{}
	}
	q.Options.Add(name, value)
}
