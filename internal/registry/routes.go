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

// WithQuery adds an escaped "name=value" to a URI.
func WithQuery(uri, parameter string) string {
	if strings.Contains(uri, "?") {
		return uri + "&" + parameter
	}
	return uri + "?" + parameter
}

// The routes below are also the keys of a bundle's snapshots, so their spelling
// is part of the bundle format: parameters sorted, and false ones left out.

// SubjectsURI is the route of the list of subjects.
func SubjectsURI(deleted bool) string { return withFlag("/subjects", "deleted", deleted) }

// VersionsURI is the route of the list of a subject's versions.
func VersionsURI(subject string, deleted bool) string {
	return withFlag("/subjects/"+Escape(subject)+"/versions", "deleted", deleted)
}

// ConfigURI is the route of a subject's config, or with no subject of the
// global one. An effective config includes what the subject inherits.
func ConfigURI(subject string, effective bool) string {
	if subject == "" {
		return "/config"
	}
	return withFlag("/config/"+Escape(subject), "defaultToGlobal", effective)
}

// AssociationsURI is the route on which clients ask for the subject of a topic's
// "key" or "value", in any Kafka cluster. A topic may name a context as a subject does.
func AssociationsURI(topic, part string) string {
	context, topic := schema.SplitSubject(topic)
	return ContextPrefix(context) + "/associations/resources/-/" + Escape(topic) + "?associationType=" + part + "&resourceType=topic"
}

// IsAssociations reports whether a route is one that AssociationsURI spells.
func IsAssociations(uri string) bool { return strings.Contains(uri, "/associations/resources/") }

// ContextPrefix is what puts a route in a context.
func ContextPrefix(context string) string {
	if context == schema.DefaultContext {
		return ""
	}
	return "/contexts/" + Escape(context)
}

func withFlag(uri, name string, set bool) string {
	if set {
		return WithQuery(uri, name+"=true")
	}
	return uri
}
