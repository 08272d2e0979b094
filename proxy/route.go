package proxy

import (
	"net/http"
	"strconv"
	"strings"
)

// A route is a kind of request. Its text is the value of the route label.
type route string

const (
	routeID           route = "id"           // GET /schemas/ids/ID[/schema]
	routeGUID         route = "guid"         // GET /schemas/guids/GUID
	routeVersion      route = "version"      // GET /subjects/S/versions/N[/schema]
	routeLatest       route = "latest"       // GET /subjects/S/versions/latest[/schema]
	routeMetadata     route = "metadata"     // GET /subjects/S/metadata
	routeLookup       route = "lookup"       // POST /subjects/S
	routeRegister     route = "register"     // POST /subjects/S/versions
	routeVersions     route = "versions"     // GET /subjects/S/versions
	routeHolders      route = "id_versions"  // GET /schemas/ids/ID/versions and /subjects
	routeGUIDIDs      route = "guid_ids"     // GET /schemas/guids/GUID/ids
	routeList         route = "list"         // GET /subjects, /schemas, /schemas/types, /contexts and …/referencedby
	routeConfig       route = "config"       // GET /config/S
	routeAssociations route = "associations" // GET /associations/resources/NAMESPACE/TOPIC
	routeCheck        route = "compatibility"
	routeWrite        route = "write"
	routeOther        route = "other"
)

var routes = [...]route{
	routeID, routeGUID, routeVersion, routeLatest, routeMetadata, routeLookup, routeRegister, routeVersions,
	routeHolders, routeGUIDIDs, routeList, routeConfig, routeAssociations, routeCheck, routeWrite, routeOther,
}

func (r route) isOfID() bool { return r == routeID || r == routeHolders }

// via says how a pod came by the schema that a route answers with. It is empty
// for the routes whose answer is not one schema.
func (r route) via() string {
	switch r {
	case routeID, routeVersion, routeLatest, routeLookup, routeRegister:
		return string(r)
	case routeGUID:
		return string(routeID)
	case routeMetadata:
		return string(routeLatest)
	}
	return ""
}

// is reports whether the path has these segments, where "*" is any one.
func (s *segments) is(pattern ...string) bool {
	return s.count == len(pattern) && s.begins(pattern...)
}

func (s *segments) begins(pattern ...string) bool {
	for i, want := range pattern {
		if i >= s.count || want != "*" && want != s.at[i] {
			return false
		}
	}
	return true
}

// classify sets the route, and the subject, version and ID that the path names.
func (r *request) classify() {
	p := &r.path
	switch {
	case p.begins("subjects", "*"), p.is("config", "*"):
		r.subject = p.at[1]
		if p.begins("subjects", "*", "versions", "*") {
			r.version = versionNumber(p.at[3])
		}
	case p.begins("compatibility", "subjects", "*"):
		r.subject = p.at[2]
	}
	switch {
	case r.method == http.MethodGet:
		r.route = r.classifyRead()
	case r.method == http.MethodHead || r.method == http.MethodOptions:
		r.route = routeOther
	case r.method == http.MethodPost && p.is("subjects", "*"):
		r.route = routeLookup
	case r.method == http.MethodPost && p.is("subjects", "*", "versions"):
		r.route = routeRegister
	case r.method == http.MethodPost && p.begins("compatibility"):
		r.route = routeCheck
	default:
		r.route = routeWrite
	}
}

func (r *request) classifyRead() route {
	p := &r.path
	if p.begins("schemas", "ids", "*") {
		id, err := strconv.ParseInt(p.at[2], 10, 32)
		r.id, r.bare = int(id), err == nil && p.is("*", "*", "*", "schema")
		switch {
		case err == nil && (p.count == 3 || r.bare):
			return routeID
		case err == nil && (p.is("*", "*", "*", "versions") || p.is("*", "*", "*", "subjects")):
			return routeHolders
		}
		return routeOther
	}
	switch r.bare = p.is("subjects", "*", "versions", "*", "schema"); {
	case (r.bare || p.is("subjects", "*", "versions", "*")) && r.version == latest:
		return routeLatest
	case r.bare || p.is("subjects", "*", "versions", "*"):
		return routeVersion
	case p.is("schemas", "guids", "*"):
		return routeGUID
	case p.is("schemas", "guids", "*", "ids"):
		return routeGUIDIDs
	case p.is("subjects", "*", "versions"):
		return routeVersions
	case p.is("subjects", "*", "metadata"):
		return routeMetadata
	case p.is("config", "*"):
		return routeConfig
	case p.is("associations", "resources", "*", "*"):
		r.subject = p.at[3]
		return routeAssociations
	case p.is("subjects"), p.is("schemas"), p.is("schemas", "types"), p.is("contexts"),
		p.is("subjects", "*", "versions", "*", "referencedby") && r.version != 0:
		return routeList
	}
	return routeOther
}

// versionNumber returns 0 for what is no version.
func versionNumber(text string) int {
	if strings.EqualFold(text, "latest") {
		return latest
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < latest {
		return 0
	}
	return int(n)
}
