package registry

import (
	"encoding/json"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// A Reply is the registry's answer to a Call, or its refusal.
type Reply struct{ upstream.Response }

// OK reports whether the call has its answer.
func (r Reply) OK() bool { return r.Status == http.StatusOK }

// Missing reports whether the registry lacks what was asked for.
func (r Reply) Missing() bool { return r.Status == http.StatusNotFound }

// Refusal is Err for a call to which a 404 is an answer too.
func (r Reply) Refusal() error {
	if r.Missing() {
		return nil
	}
	return r.Err()
}

// Schema returns the answer of a call that reads, finds or registers one. What the answer leaves out is zero.
func (r Reply) Schema() (v schema.Version) {
	_ = json.Unmarshal(r.Body, &v) // the call's check has decoded it once
	return v
}

// QuotedText returns the schema's text as the JSON string that the registry wrote.
func (r Reply) QuotedText() string { return gjson.GetBytes(r.Body, "schema").Raw }

// MaxID returns the answer of HighestID, or 0 from a server that does not tell.
func (r Reply) MaxID() int { return int(gjson.GetBytes(r.Body, "maxId").Int()) }

// Cluster returns the answer of that call, or "" from a server that does not tell.
func (r Reply) Cluster() string {
	return gjson.GetBytes(r.Body, "scope.clusters.schema-registry-cluster").Str
}

// SubjectsIn returns the subjects that a list of associations names. A refusal names none.
func SubjectsIn(list []byte) (subjects []string) {
	for _, subject := range gjson.GetBytes(list, "#.subject").Array() {
		subjects = append(subjects, subject.Str)
	}
	return subjects
}

// Settings are the members of a config that decide where a subject leads and what it accepts.
type Settings struct{ Alias, CompatibilityLevel, CompatibilityPolicy string }

// SettingsIn decodes a config. What it does not set is zero, as is all for a refusal.
func SettingsIn(config []byte) (s Settings) {
	_ = json.Unmarshal(config, &s) // a member of another type sets nothing
	return s
}
