// Package status is the JSON of a sidecar's /status, which `status` and `bundle pull --used-by` read.
// It holds names, numbers and digests only, never a schema's text or a secret.
package status

import (
	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/schema"
)

// Status is a sidecar at one moment.
type Status struct {
	Registry string `json:"registry"`
	// Upstream is "up", "down" or "none". A registry that has lost data is down.
	Upstream string                `json:"upstream"`
	DataLost bool                  `json:"dataLost,omitempty"`
	Bundles  []Bundle              `json:"bundles"`
	Sources  []bundle.SourceStatus `json:"sources"`
	// Drift lists the bundled IDs that the registry binds to another schema.
	Drift []ID `json:"drift"`
	// Used is all that the pod has asked for, and Unbundled the part that a new pod would lack in an outage.
	Used      Demand `json:"used"`
	Unbundled Demand `json:"unbundled"`
	// Spellings has the registry's answers to the schemas that the pod has posted.
	Spellings   []bundle.Spelling `json:"spellings"`
	Readiness   Readiness         `json:"readiness"`
	LaggingPins []Pin             `json:"laggingPins"`
	// Refusals has the most recent first.
	Refusals []Refusal `json:"refusals"`
}

// A Bundle is one that is being served.
type Bundle struct {
	bundle.Header
	Digest   string `json:"digest"`
	Signer   string `json:"signer"`
	Versions int    `json:"versions"`
}

// Demand is what a pod has asked for. Each list is sorted.
type Demand struct {
	Subjects []string `json:"subjects"`
	IDs      []ID     `json:"ids"`
	GUIDs    []string `json:"guids"`
	Topics   []string `json:"topics"`
	// Truncated means that more was asked for than the sidecar remembers.
	Truncated bool `json:"truncated,omitempty"`
}

// An ID means something only within its context.
type ID struct {
	Context string    `json:"context"`
	ID      schema.ID `json:"id"`
}
