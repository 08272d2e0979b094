package registry

import (
	"encoding/json"
	"net/http"

	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

// A Reply is the registry's answer to a Call, or its refusal.
type Reply struct{ upstream.Response }

// OK reports whether the call has its answer.
func (r Reply) OK() bool { return r.Status == http.StatusOK }

// Missing reports whether the registry lacks what was asked for.
func (r Reply) Missing() bool { return r.Status == http.StatusNotFound }

// Schema returns the answer of a call that reads, finds or registers one. What the answer leaves out is zero.
func (r Reply) Schema() (v schema.Version) {
	_ = json.Unmarshal(r.Body, &v) // the call's check has decoded it once
	return v
}
