package proxy

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/schema"
)

// latest is the version number of "latest", as it is in the registry's API.
const latest = -1

// A request is what a caller asked for, whatever the spelling.
type request struct {
	method string
	uri    string // as it goes upstream
	body   string
	header http.Header // as it goes upstream
	route  route
	path   segments // unescaped, without any /contexts prefix

	// subject is spelled by schema.Qualify. On the routes of an ID it is a hint,
	// which may be empty or only a context. For associations it is the topic.
	subject string
	context string // of the subject, or else of the prefix
	version int    // 0 if the path has none, or none that is valid
	id      int
	bare    bool // only the schema's text is wanted

	format             string
	deleted, normalize bool
	// extra holds, escaped and sorted, the other parameters that may change the answer.
	extra []string
}

// segments is a path. No route that we know has more than six.
type segments struct {
	at    [6]string
	count int // may be more than len(at)
}

// parse reads a request line. It splits the raw path before it unescapes, since
// a subject may hold a slash.
func parse(method, uri string) (request, error) {
	r := request{method: method, context: schema.DefaultContext}
	rawPath, query, hasQuery := strings.Cut(uri, "?")
	if !strings.HasPrefix(rawPath, "/") || strings.Contains(uri, "#") {
		return r, fmt.Errorf("the target %q is not a path with an optional query", rawPath)
	}
	if err := r.parsePath(strings.Trim(rawPath, "/")); err != nil {
		return r, err
	}
	r.classify()
	if err := r.parseQuery(query); err != nil {
		return r, err
	}
	if r.subject != "" || r.route.isOfID() {
		r.subject = schema.Qualify(r.context, r.subject)
		r.context, _ = schema.SplitSubject(r.subject)
	}
	r.uri = uri
	if judged := r.judgedPath(rawPath); judged != rawPath {
		if r.uri = judged; hasQuery {
			r.uri += "?" + query
		}
	}
	return r, nil
}

func (r *request) parsePath(path string) error {
	if rest, ok := strings.CutPrefix(path, "contexts/"); ok && strings.Contains(rest, "/") {
		var name string
		name, path, _ = strings.Cut(rest, "/")
		name, err := url.PathUnescape(name)
		if err != nil {
			return err
		}
		r.context = "." + strings.TrimPrefix(strings.Trim(name, ":"), ".")
	}
	for more := path != ""; more; r.path.count++ {
		var raw string
		raw, path, more = strings.Cut(path, "/")
		segment, err := url.PathUnescape(raw)
		if err != nil {
			return err
		}
		if segment == "" {
			return fmt.Errorf("segment %d of the path is empty; write a slash in a subject as %%2F", r.path.count+1)
		}
		if r.path.count < len(r.path.at) {
			r.path.at[r.path.count] = segment
		}
	}
	return nil
}

// judgedPath spells a path so that the registry, and any gateway before it, reads
// it as we did: no dot segments and no matrix parameters. The text of a schema
// cannot be told from an error page, so a bare request asks for the JSON answer.
func (r *request) judgedPath(raw string) string {
	if r.bare {
		raw = strings.TrimRight(raw, "/")
		raw = raw[:strings.LastIndexByte(raw, '/')]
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

func (r *request) parseQuery(query string) error {
	var seen [4]bool // the registry reads the first of a repeated parameter
	first := func(i int) bool { was := seen[i]; seen[i] = true; return !was }
	for query != "" {
		var pair string
		pair, query, _ = strings.Cut(query, "&")
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(rawName)
		if err != nil {
			return err
		}
		value, err := url.QueryUnescape(rawValue)
		if err != nil {
			return err
		}
		switch {
		case name == "subject" && r.route.isOfID() && first(0):
			r.subject = value
		case name == "format" && first(1):
			r.format = value
		case name == "deleted" && first(2):
			r.deleted = strings.EqualFold(value, "true")
		case name == "normalize" && first(3):
			r.normalize = strings.EqualFold(value, "true")
		case !isDefault(r.route, name, value):
			if isFlag(name) {
				value = "true"
			}
			r.extra = append(r.extra, url.QueryEscape(name)+"="+url.QueryEscape(value))
		}
	}
	// Stable, because /metadata pairs its repeated keys and values by their order.
	slices.SortStableFunc(r.extra, func(a, b string) int {
		return strings.Compare(a[:strings.IndexByte(a, '=')], b[:strings.IndexByte(b, '=')])
	})
	return nil
}

func isFlag(name string) bool {
	switch name {
	case "fetchMaxId", "deletedOnly", "deleted_only", "deletedAsNegative", "latestOnly", "aliases", "defaultToGlobal", "force", "verbose", "permanent":
		return true
	}
	return false
}

// isDefault reports whether a parameter changes nothing.
func isDefault(route route, name, value string) bool {
	switch name {
	case "":
		return true
	case "name": // kafkajs sends it with each reference
		return route == routeVersion
	case "offset":
		return value == "0"
	case "limit":
		return value == "-1" || value == "0"
	}
	return isFlag(name) && !strings.EqualFold(value, "true")
}

// parameter returns the value of one of the extra parameters.
func (r *request) parameter(name string) string { return append(r.parameters(name), "")[0] }

func (r *request) parameters(name string) []string {
	values, _ := url.ParseQuery(strings.Join(r.extra, "&"))
	return values[name]
}

// fixed reports whether the answer changes only by a delete or an import.
func (r *request) fixed() bool {
	switch r.route {
	case routeID, routeGUID, routeVersion, routeLookup, routeRegister:
		return len(r.extra) == 0
	}
	return false
}

// key is the one spelling of the question, under which its answer is cached.
// For the routes that bundles have snapshots of, it is the snapshot's URI.
func (r *request) key() string {
	key := r.canonicalPath()
	add := func(when bool, parameter string) {
		if when {
			key = registry.WithQuery(key, parameter)
		}
	}
	// A version by number is cached once, with a note of whether it is live.
	add(r.deleted && (r.route != routeVersion && r.route != routeID || !r.fixed()), "deleted=true")
	add(r.format != "", "format="+url.QueryEscape(r.format))
	add(r.normalize, "normalize=true")
	add(len(r.extra) > 0, strings.Join(r.extra, "&"))
	if r.method == http.MethodPost {
		return fmt.Sprintf("POST %s %x", key, sha256.Sum256([]byte(r.body)))
	}
	return key
}

func (r *request) canonicalPath() string {
	parts := slices.Clone(r.path.at[:r.path.count])
	if r.bare {
		parts = parts[:len(parts)-1]
	}
	prefix := ""
	switch {
	case r.route.isOfID():
		return registry.IDURI(r.id, strings.TrimSuffix("/"+strings.Join(parts[3:], "/"), "/"), r.subject)
	case r.route == routeGUID || r.route == routeGUIDIDs:
		parts[2] = strings.ToLower(strings.ReplaceAll(parts[2], "-", ""))
	case r.subject != "" && r.route != routeAssociations:
		if parts[1] = r.subject; r.version != 0 {
			parts[3] = strconv.Itoa(r.version)
		}
	default:
		prefix = registry.ContextPrefix(r.context)
	}
	for i, part := range parts {
		parts[i] = registry.Escape(part)
	}
	return prefix + "/" + strings.Join(parts, "/")
}

// asLookup turns a registration into the lookup of the same schema.
func (r *request) asLookup() *request {
	path, _, _ := strings.Cut(r.uri, "?")
	path = strings.TrimRight(path, "/")
	return r.withPath(path[:strings.LastIndexByte(path, '/')])
}

// byNumber turns a request for "latest" into one for a version.
func (r *request) byNumber(v *bundle.Version) *request {
	return r.withPath(registry.VersionURI(v.Subject, v.Version))
}

func (r *request) withPath(path string) *request {
	_, query, _ := strings.Cut(r.uri, "?")
	other, _ := parse(r.method, strings.TrimSuffix(path+"?"+query, "?"))
	other.body, other.header = r.body, r.header
	return &other
}

// get returns a request of our own making, for a URI that upstream's builders spelled.
func get(uri string) *request {
	r, _ := parse(http.MethodGet, uri)
	return &r
}

// versionRequest asks for a version by number, in a format.
func versionRequest(subject string, number int, format string, deleted bool) *request {
	r := get(registry.VersionURI(subject, number))
	r.format, r.deleted = format, deleted
	return r
}

// idRequest asks for an ID in a context, under any subject.
func idRequest(context string, id int, below string) *request {
	return get(registry.IDURI(id, below, schema.Qualify(context, "")))
}
