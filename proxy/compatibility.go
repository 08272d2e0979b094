package proxy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/schema"
)

// checkCompatibility predicts the registry's answer to POST /compatibility/… from the bundles.
func (s *sidecar) checkCompatibility(v *view, r *request) reply {
	one := r.path.is("compatibility", "subjects", "*", "versions", "*")
	if !one && !r.path.is("compatibility", "subjects", "*", "versions") {
		return v.offlineOther(r)
	}
	subject := v.target(r.subject)
	versions := v.liveVersions(subject, false)
	if one {
		if r.version = versionNumber(r.path.at[4]); r.version == 0 {
			return invalidVersion(r.path.at[4])
		}
		if r.version == latest {
			versions = versions[max(0, len(versions)-1):]
		} else if versions = slices.DeleteFunc(versions, func(held *bundle.Version) bool { return held.Version != r.version }); len(versions) == 0 {
			return v.notFound(r)
		}
	}
	result, err := s.check(v, r, subject, versions)
	switch {
	case err != nil:
		return refuse(fromBundle, reasonBadRequest, schema.CodeInvalidSchema, "Invalid schema: %v.", err)
	case result.Registry.Unknown:
		return refuse(fromBundle, reasonBadRequest, schema.CodeNotPermitted, "Only a registry can check this schema, and schemacar has no --upstream: %s", strings.Join(result.Messages(), " "))
	}
	answer := struct {
		Compatible bool     `json:"is_compatible"`
		Messages   []string `json:"messages,omitzero"`
	}{Compatible: result.Registry.Compatible}
	if r.parameter("verbose") != "" {
		answer.Messages = append([]string{}, result.Messages()...)
	}
	return offlineJSON(answer)
}

func (s *sidecar) check(v *view, r *request, subject string, versions []*bundle.Version) (compat.Result, error) {
	asked, err := r.posted()
	if err != nil {
		return compat.Result{}, err
	}
	candidate, err := schema.Resolve(subject, asked.Definition, v.set.Find)
	if err != nil {
		return compat.Result{}, err
	}
	older := make([]schema.Source, len(versions))
	for i, held := range versions {
		decoded, err := held.Decode()
		if err == nil {
			older[i], err = schema.Resolve(subject, decoded.Definition, v.set.Find)
		}
		if older[i].Version = held.Version; err != nil {
			return compat.Result{}, err
		}
	}
	record, config := cmp.Or(v.set.Subject(subject), &bundle.Subject{}), string(s.configOf(v, subject))
	mode, err := compat.ParseMode(cmp.Or(record.Compatibility, gjson.Get(v.offlineOther(get("/config")).body, "compatibilityLevel").Str, string(compat.Backward)))
	if err != nil {
		return compat.Result{}, err
	}
	return compat.Check(candidate, older, compat.Options{
		Mode: mode, Lenient: gjson.Get(config, "compatibilityPolicy").Str == "LENIENT", Dialect: record.Dialect, AssertFormat: record.AssertFormat,
	})
}
