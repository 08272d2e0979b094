package bundle

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/schemacar/schemacar/schema"
)

// A Spelling says which version the registry has taken one lookup or registration for, to the byte.
// It answers that request where the sidecar's own rules find no match. It has no schema's text.
type Spelling struct {
	Request string    `json:"request"` // the TextDigest of the request, its body included
	Subject string    `json:"subject"`
	Version int       `json:"version"`
	ID      schema.ID `json:"id"`
	Schema  string    `json:"schema"` // the TextDigest of that version's text, or of its descriptor
}

// TextDigest stands for a text that must not be shown.
func TextDigest(text string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))) }

// spellingURI is no route, so no request reaches such a snapshot, and a sidecar that knows none ignores it.
func spellingURI(request string) string { return "spelling " + request }

// Snapshot returns the spelling as a bundle holds it.
func (s Spelling) Snapshot() Snapshot {
	body, _ := json.Marshal(s) // this type always encodes
	return Snapshot{URI: spellingURI(s.Request), Status: http.StatusOK, Body: string(body)}
}

// Spelled returns the version that a Spelling names for a request, or nil.
func (s *Set) Spelled(request string) *Version {
	var spelling Spelling
	found, _ := s.Snapshot(spellingURI(request)).Load() // Err tells of a failure
	if found == nil || json.Unmarshal([]byte(found.Body), &spelling) != nil {
		return nil
	}
	if held := s.Version(spelling.Subject, spelling.Version); held != nil && held.SchemaID() == spelling.ID {
		return held
	}
	return nil
}
