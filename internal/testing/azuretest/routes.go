package azuretest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/testing/servertest"
)

// formats are those of each api-version.
var formats = map[string][]Format{"2021-10": {Avro}, "2022-10": {Avro, JSON, Custom}, "2023-07-01": {Avro, JSON, Custom, Protobuf}}

var (
	idRoute     = regexp.MustCompile(`^GET /(?i:\$schemaGroups/\$schemas)/([^/]+)$`)
	schemaRoute = regexp.MustCompile(`^(\w+) /(?i:\$schemaGroups)/([^/$]+)/schemas/([A-Za-z0-9][^\\/$:]{0,49})(|:get-id|/versions|/versions/(\d+))$`)
	validID     = regexp.MustCompile(`^[0-9a-f]{32}$`)
)

type refusal struct {
	status        int
	code, message string
}

func notFound(format string, args ...any) *refusal {
	return &refusal{http.StatusNotFound, "ItemNotFound", fmt.Sprintf(format, args...) + " does not exist."}
}

func invalid(message string) *refusal {
	return &refusal{http.StatusBadRequest, "InvalidRequest", message}
}

func (r *refusal) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Ms-Error-Code", r.code)
	w.WriteHeader(r.status)
	_ = json.NewEncoder(w).Encode(map[string]map[string]string{"error": {"code": r.code, "message": r.message + " TrackingId:" + rand.Text()}})
}

// Refuse returns an Interceptor that answers with an error of some status.
func Refuse(status int) servertest.Interceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		(&refusal{status, strings.ReplaceAll(http.StatusText(status), " ", ""), "Refused by the test."}).write(w)
	}
}

func (s *Server) serve(w http.ResponseWriter, req *http.Request) {
	token, isBearer := strings.CutPrefix(req.Header.Get("Authorization"), "Bearer ")
	body, err := io.ReadAll(req.Body)
	var refused *refusal
	switch {
	case s.options.Accepts != nil && (!isBearer || !s.options.Accepts(token)):
		refused = &refusal{http.StatusUnauthorized, "Unauthorized", "The token is missing or not valid."}
	case err != nil:
		refused = invalid("The body cannot be read.")
	case formats[req.URL.Query().Get("api-version")] == nil:
		refused = invalid("The api-version is missing or not known.")
	default:
		refused = s.route(w, req, string(body))
	}
	if refused != nil {
		refused.write(w)
	}
}

func (s *Server) route(w http.ResponseWriter, req *http.Request, body string) *refusal {
	s.mu.Lock()
	defer s.mu.Unlock()
	line := req.Method + " " + req.URL.Path
	if strings.EqualFold(line, "GET /$schemaGroups") {
		writePage(w, req, slices.Sorted(maps.Keys(s.groups)), s.options.PageSize)
		return nil
	}
	var v Version
	refused := invalid("There is no such route.")
	if m := idRoute.FindStringSubmatch(line); m != nil && validID.MatchString(m[1]) {
		v, refused = s.find(func(v Version) bool { return v.ID == m[1] }, "Schema id %s", m[1])
	} else if m := schemaRoute.FindStringSubmatch(line); m != nil {
		subject, call := m[2]+"/"+m[3], m[1]+strings.TrimSuffix(m[4], m[5])
		format, known := formatOf(req)
		switch {
		case call == "GET/versions" && s.numbers(subject) == nil:
			refused = notFound("Schema %s", subject)
		case call == "GET/versions":
			writePage(w, req, s.numbers(subject), s.options.PageSize)
			return nil
		case call == "GET/versions/":
			v, refused = s.find(func(v Version) bool { return v.Subject == subject && strconv.Itoa(v.Version) == m[5] }, "Schema %s/ver.%s", subject, m[5])
		case (call == "POST:get-id" || call == "PUT") && !known:
			refused = &refusal{http.StatusUnsupportedMediaType, "InvalidSchemaType", "This type of schema is not supported."}
		case call == "POST:get-id":
			v, refused = s.lookup(subject, format, body)
		case call == "PUT":
			v, refused = s.register(subject, format, body)
		}
	}
	if refused == nil {
		writeVersion(w, req, v)
	}
	return refused
}

func formatOf(req *http.Request) (Format, bool) {
	squeeze := func(s string) string { return strings.ToLower(strings.ReplaceAll(s, " ", "")) }
	for _, format := range formats[req.URL.Query().Get("api-version")] {
		if squeeze(string(format)) == squeeze(req.Header.Get("Content-Type")) {
			return format, true
		}
	}
	return "", false
}

func origin(req *http.Request) string {
	if req.TLS == nil {
		return "http://" + req.Host
	}
	return "https://" + req.Host
}

func writeVersion(w http.ResponseWriter, req *http.Request, v Version) {
	group, name, _ := strings.Cut(v.Subject, "/")
	root, query := origin(req)+"/$schemagroups/", "?api-version="+req.URL.Query().Get("api-version")
	versions := root + url.PathEscape(group) + "/schemas/" + url.PathEscape(name) + "/versions"
	for header, value := range map[string]string{
		"Schema-Id": v.ID, "Schema-Group-Name": group, "Schema-Name": name, "Schema-Version": strconv.Itoa(v.Version),
		"Location": versions + "/" + strconv.Itoa(v.Version) + query, "Schema-Versions-Location": versions + query,
		"Schema-Id-Location": root + "$schemas/" + v.ID + query,
	} {
		w.Header().Set(header, value)
	}
	if req.Method != http.MethodGet {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header().Set("Content-Type", string(v.Format))
	_, _ = io.WriteString(w, v.Text)
}

// writePage links the first page to $skip=0, which repeats it, as the real service does in its recordings.
func writePage[T any](w http.ResponseWriter, req *http.Request, items []T, size int) {
	query := req.URL.Query()
	skip, _ := strconv.Atoi(query.Get("$skip"))
	skip = min(max(skip, 0), len(items))
	end := min(skip+cmp.Or(size, 100), len(items))
	page := struct {
		NextLink *string
		Value    []T
	}{Value: append([]T{}, items[skip:end]...)}
	if end < len(items) || !query.Has("$skip") {
		if !query.Has("$skip") {
			end = 0
		}
		page.NextLink = new(fmt.Sprintf("%s%s?api-version=%s&%%24skip=%d", origin(req), req.URL.EscapedPath(), query.Get("api-version"), end))
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(page)
}
