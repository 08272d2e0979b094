package registry

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/schema"
)

// Escape makes a subject or a topic one segment of a path, whatever it holds.
func Escape(name string) string {
	if strings.Trim(name, ".") == "" {
		return strings.ReplaceAll(name, ".", "%2E")
	}
	// Some registries read a bare plus sign in a path as a space.
	return strings.ReplaceAll(url.PathEscape(name), "+", "%2B")
}

// VersionURI is the route of one version of a subject.
func VersionURI(subject string, version int) string {
	return "/subjects/" + Escape(subject) + "/versions/" + strconv.Itoa(version)
}

// IDURI is the route of an ID, or of a list below it such as "/versions". The
// subject may be empty, or only a context such as ":.staging:". Its context goes
// into the path, since some registries heed only that.
func IDURI(id int, below, subject string) string {
	context, name := schema.SplitSubject(subject)
	uri := ContextPrefix(context) + "/schemas/ids/" + strconv.Itoa(id) + below
	if name != "" {
		uri += "?subject=" + url.QueryEscape(subject)
	}
	return uri
}

// IsAssociations reports whether a route is that of an Associations call.
func IsAssociations(uri string) bool { return strings.Contains(uri, "/associations/resources/") }

// ContextPrefix is what puts a route in a context.
func ContextPrefix(context string) string {
	if context == schema.DefaultContext {
		return ""
	}
	return "/contexts/" + Escape(context)
}
