package registrytest

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/schema"
)

// A call is one request, with the store locked.
type call struct {
	*store
	shapes  // for this caller
	query   url.Values
	body    []byte
	context string   // of the /contexts/X prefix, or else the default one
	args    []string // the path's segments that stand for a star, unescaped
}

var routes = []struct {
	pattern string
	answer  func(call) ([]byte, error)
}{
	{"GET /", fixed(`{}`)},
	{"GET /v1/metadata/id", fixed(`{"scope":{"path":[],"clusters":{"kafka-cluster":"` + Cluster + `","schema-registry-cluster":"schema-registry"}}}`)},
	{"GET /v1/metadata/version", fixed(`{"version":"8.5.0","commitId":"model"}`)},
	{"GET /master_available", call.getMaster},
	{"GET /schemas/types", fixed(`["JSON","PROTOBUF","AVRO"]`)},
	{"GET /schemas", call.listSchemas},
	{"GET /schemas/ids/*", call.getByID},
	{"GET /schemas/ids/*/schema", call.getTextByID},
	{"GET /schemas/ids/*/versions", call.listVersionsOfID},
	{"GET /schemas/ids/*/subjects", call.listSubjectsOfID},
	{"GET /schemas/guids/*", call.getByGUID},
	{"GET /schemas/guids/*/ids", call.listIDsOfGUID},
	{"GET /subjects", call.listSubjects},
	{"POST /subjects/*", call.postLookup},
	{"DELETE /subjects/*", call.deleteSubject},
	{"GET /subjects/*/metadata", call.getByMetadata},
	{"GET /subjects/*/versions", call.listVersions},
	{"POST /subjects/*/versions", call.postVersion},
	{"GET /subjects/*/versions/*", call.getVersion},
	{"DELETE /subjects/*/versions/*", call.deleteVersion},
	{"GET /subjects/*/versions/*/schema", call.getVersionText},
	{"GET /subjects/*/versions/*/referencedby", call.listReferrers},
	{"GET /contexts", call.listContexts},
	{"GET /associations/resources/*/*", call.listAssociations},
	{"POST /associations", call.postAssociations},
	{"DELETE /associations/resources/*", call.deleteAssociations},
	{"GET /dek-registry/v1/keks", call.listKEKs},
	{"POST /dek-registry/v1/keks", call.postKEK},
	{"GET /dek-registry/v1/keks/*", call.getKEK},
	{"DELETE /dek-registry/v1/keks/*", call.deleteKEK},
	{"GET /dek-registry/v1/keks/*/deks", call.listDEKSubjects},
	{"POST /dek-registry/v1/keks/*/deks", call.postDEK},
	{"GET /dek-registry/v1/keks/*/deks/*", call.getDEK},
	{"POST /dek-registry/v1/keks/*/deks/*", call.postDEK},
	{"DELETE /dek-registry/v1/keks/*/deks/*", call.deleteDEK},
	{"GET /dek-registry/v1/keks/*/deks/*/versions", call.listDEKVersions},
	{"GET /dek-registry/v1/keks/*/deks/*/versions/*", call.getDEK},
	{"DELETE /dek-registry/v1/keks/*/deks/*/versions/*", call.deleteDEK},
	{"GET /config", configs.get},
	{"PUT /config", configs.put},
	{"GET /config/*", configs.get},
	{"PUT /config/*", configs.put},
	{"DELETE /config/*", configs.delete},
	{"GET /mode", modes.get},
	{"PUT /mode", call.putMode},
	{"GET /mode/*", modes.get},
	{"PUT /mode/*", call.putMode},
	{"DELETE /mode/*", modes.delete},
}

func fixed(body string) func(call) ([]byte, error) {
	return func(call) ([]byte, error) { return []byte(body), nil }
}

func (c call) route(method, escapedPath string) ([]byte, error) {
	segments := strings.Split(strings.Trim(escapedPath, "/"), "/")
	if !c.keepsEscapes || !strings.Contains(escapedPath, "%2F") && !strings.Contains(escapedPath, "%2B") {
		for i, segment := range segments {
			segments[i], _ = url.PathUnescape(segment) // net/http has refused a bad escape
		}
	}
	c.context = schema.DefaultContext
	if len(segments) > 2 && segments[0] == "contexts" && !c.noContexts && !c.noContextPaths {
		c.context = "." + strings.TrimPrefix(strings.Trim(segments[1], ":"), ".")
		segments = segments[2:]
	}
	refused := noRoute()
	if c.noRoute != nil {
		refused = *c.noRoute
	}
	for _, route := range routes {
		routeMethod, pattern, _ := strings.Cut(route.pattern, " /")
		args, ok := match(strings.Split(pattern, "/"), segments)
		ok = ok && c.has("/"+pattern)
		if ok && routeMethod == method {
			c.args = args
			return route.answer(c)
		} else if ok {
			refused = refusal(405, "HTTP 405 Method Not Allowed")
		}
	}
	return nil, refused
}

func noRoute() error { return refusal(404, "HTTP 404 Not Found") }

func match(pattern, segments []string) (args []string, ok bool) {
	if len(pattern) != len(segments) {
		return nil, false
	}
	for i, segment := range segments {
		if pattern[i] == "*" && segment != "" {
			args = append(args, segment)
		} else if pattern[i] != segment {
			return nil, false
		}
	}
	return args, true
}

// A rawRefusal is one whose body is not a code and a message.
type rawRefusal struct {
	status int
	body   string
}

func (r rawRefusal) Error() string { return r.body }

// listedFault is a refusal whose message is a list.
func listedFault(cause string) error {
	return rawRefusal{422, string(encode(object{"error_code": 422, "message": []object{{"type": "value_error", "loc": []string{"body"}, "msg": cause}}}))}
}

// respond gives 204 for no body and no error.
func respond(w http.ResponseWriter, body []byte, err error) {
	status := http.StatusOK
	if body == nil && err == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	if raw, ok := errors.AsType[rawRefusal](err); ok {
		status, body = raw.status, []byte(raw.body)
	} else if err != nil {
		refused, ok := errors.AsType[*schema.Error](err)
		if !ok {
			refused = &schema.Error{Code: 50001, Message: err.Error()}
		}
		status, body = refused.Status(), encode(refused)
	}
	w.Header().Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // the caller may have gone
}

func (c call) flag(name string) bool { return strings.EqualFold(c.query.Get(name), "true") }

// subject is the one that the path's first star stands for.
func (c call) subject() string { return c.unalias(c.qualify(c.context, c.args[0])) }

// page cuts a list. most is the route's own limit, or 0.
func page[T any](c call, list []T, most int) ([]byte, error) {
	if !c.noPaging {
		offset, _ := strconv.Atoi(c.query.Get("offset"))
		limit, _ := strconv.Atoi(c.query.Get("limit"))
		list = list[min(max(offset, 0), len(list)):]
		if most = cmp.Or(c.PageLimit, most, len(list)); limit <= 0 || limit > most {
			limit = most
		}
		list = list[:min(limit, len(list))]
	}
	return encode(append([]T{}, list...)), nil
}
