package proxy

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/schema"
)

// offline answers what local could not when there is no upstream, so the
// bundles are the whole registry.
func (s *sidecar) offline(v *view, r *request) reply {
	a := s.wholeRegistry(v, r)
	if v.incomplete && a.about.ID == 0 && a.reason != reasonReadOnly {
		// What is missing, or a list, could be in the bundle that we lack.
		return refuse(fromBundle, reasonUnavailable, schema.CodeUnavailable, "A bundle is not loaded, and there is no --upstream; /status on the admin listener says why.")
	}
	if a.ok() {
		a.lifetime = forever
	}
	return a
}

func (s *sidecar) wholeRegistry(v *view, r *request) reply {
	switch r.route {
	case routeID, routeGUID, routeVersion, routeLatest, routeMetadata, routeLookup, routeRegister:
		return s.offlineSchema(v, r)
	case routeWrite:
		return readOnly(fromBundle, "it has no --upstream")
	case routeCheck:
		return s.checkCompatibility(v, r)
	case routeAssociations:
		return offlineJSON([]string{})
	case routeConfig:
		return v.offlineConfig(r)
	case routeOther:
		return v.offlineOther(r)
	}
	return v.offlineList(r)
}

func (s *sidecar) offlineSchema(v *view, r *request) reply {
	if r.parameter("findTags") != "" || r.parameter("fetchMaxId") != "" || r.parameter("referenceFormat") != "" {
		return cannotCompute(r)
	}
	plain := *r
	plain.extra = nil // as a registry does, ignore the parameters that mean nothing here
	for _, subject := range v.searchOrder(r) {
		plain.subject = subject
		plain.context, _ = schema.SplitSubject(subject)
		if a, ok := s.local(v, &plain); ok {
			return a
		}
		if held := v.newest(r, subject); held != nil {
			if a, ok := v.answerWith(held, held.Answer, r.format); ok {
				return a
			}
		}
	}
	if r.format != "" {
		plain = *r
		if plain.format = ""; s.offlineSchema(v, &plain).status == http.StatusOK {
			return cannotCompute(r)
		}
	}
	if _, err := r.posted(); err != nil && r.method == http.MethodPost {
		return refuse(fromBundle, reasonBadRequest, schema.CodeInvalidSchema, "Invalid schema: %v.", err)
	}
	if r.route == routeRegister {
		return readOnly(fromBundle, "it has no --upstream, and no bundled version of the subject is this schema")
	}
	return v.notFound(r)
}

// searchOrder returns the subjects that the registry tries for the one requested.
func (v *view) searchOrder(r *request) []string {
	order := []string{r.subject}
	if r.subject == "" || r.context != schema.DefaultContext || r.route == routeRegister {
		return order
	}
	if !v.set.SingleContext() {
		for _, subject := range v.set.Subjects() {
			if _, name := schema.SplitSubject(subject); name == r.subject && subject != r.subject {
				order = append(order, subject)
			}
		}
	}
	if r.route.isOfID() {
		order = append(order, "")
	}
	return order
}

// newest returns what "latest" or a search by metadata means without a pin:
// the highest version that may be written.
func (v *view) newest(r *request, subject string) *bundle.Version {
	if r.route != routeLatest && r.route != routeMetadata {
		return nil
	}
	for _, held := range slices.Backward(v.liveVersions(v.target(subject), r.deleted && r.route == routeMetadata)) {
		if held.State == "" && (r.route == routeLatest || hasProperties(held, r)) {
			return held
		}
	}
	return nil
}

func hasProperties(held *bundle.Version, r *request) bool {
	var answer struct {
		Metadata struct{ Properties map[string]string }
	}
	keys, values := r.parameters("key"), r.parameters("value")
	if json.Unmarshal([]byte(held.Answer), &answer) != nil || len(keys) != len(values) || answer.Metadata.Properties == nil {
		return false
	}
	for i, key := range keys {
		if value, ok := answer.Metadata.Properties[key]; !ok || value != values[i] {
			return false
		}
	}
	return true
}

func (v *view) liveVersions(subject string, includeDeleted bool) []*bundle.Version {
	return slices.DeleteFunc(slices.Clone(v.set.Versions(subject)), func(held *bundle.Version) bool { return !v.visible(held, includeDeleted) })
}

func (v *view) notFound(r *request) reply {
	missing := func(code int, format string, args ...any) reply {
		return refuse(fromBundle, notFoundReason(code), code, format+" in the bundles, and schemacar has no --upstream.", args...)
	}
	switch {
	case r.route.isOfID():
		return missing(schema.CodeSchemaNotFound, "Schema %d not found", r.id)
	case r.route == routeGUID || r.route == routeGUIDIDs:
		return missing(schema.CodeSchemaNotFound, "Schema %q not found", r.path.at[2])
	case len(v.liveVersions(v.target(r.subject), r.deleted)) == 0:
		return missing(schema.CodeSubjectNotFound, "Subject %q not found", r.subject)
	case r.route == routeLatest:
		return missing(schema.CodeVersionNotFound, "Subject %q has no version that may be written", r.subject)
	case r.version != 0:
		return missing(schema.CodeVersionNotFound, "Version %d of subject %q not found", r.version, r.subject)
	}
	return missing(schema.CodeSchemaNotFound, "Schema not found under subject %q", r.subject)
}

func cannotCompute(r *request) reply {
	asked := slices.Clone(r.extra)
	if r.format != "" {
		asked = append(asked, "format="+r.format)
	}
	return refuse(fromBundle, reasonBadRequest, schema.CodeNotPermitted, "Only a registry can answer with %q, and schemacar has no --upstream.", strings.Join(asked, "&"))
}

func (v *view) offlineConfig(r *request) reply {
	record := v.set.Subject(r.subject)
	if record != nil && record.Compatibility != "" {
		return offlineJSON(map[string]string{"compatibilityLevel": record.Compatibility})
	}
	if r.parameter("defaultToGlobal") == "" {
		return refuse(fromBundle, "", schema.CodeNoSubjectConfig, "Subject %q has no config of its own in the bundles.", r.subject)
	}
	return v.offlineOther(get("/config"))
}

func (v *view) offlineOther(r *request) reply {
	switch p := &r.path; {
	case r.method != http.MethodGet:
	case p.is():
		return offlineJSON(struct{}{})
	case p.is("config"):
		if held, ok := v.storedSnapshot("/config"); ok {
			return held.reply
		}
		return offlineJSON(map[string]string{"compatibilityLevel": "BACKWARD"})
	case p.is("mode"), p.is("mode", "*"):
		return offlineJSON(map[string]string{"mode": "READONLY"})
	}
	return refuse(fromBundle, "", http.StatusNotFound, "schemacar does not answer this route itself, and has no --upstream to pass it to.")
}

func offlineJSON[T any](value T) reply {
	body, _ := json.Marshal(value)
	return reply{status: http.StatusOK, source: fromBundle, body: string(body)}
}
