package release

import (
	"fmt"
	"strings"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/schema"
)

// Local begins the registry's name in a bundle whose IDs no registry gave.
const Local = "local:"

// Warnings says where the states of a release will not do what they seem to.
func Warnings(registry string, content bundle.Content) (warnings []string) {
	newest, states := map[string]bundle.Version{}, map[catalog.Ref]bundle.State{}
	for _, v := range content.Versions {
		states[catalog.Ref{Subject: v.Subject, Version: v.Version}] = v.State
		if !v.Deleted && v.Version > newest[v.Subject].Version {
			newest[v.Subject] = v
		}
	}
	for _, subject := range content.Subjects {
		if subject.Active == 0 && newest[subject.Name].State == bundle.Candidate && !strings.HasPrefix(registry, Local) {
			warnings = append(warnings, fmt.Sprintf("subject %q has a candidate and no active version, so nothing holds back a version that is registered after it: that one becomes latest at once", subject.Name))
		}
	}
	for _, v := range content.Versions {
		decoded, _ := v.Decode() // bundle.New refuses what does not decode
		for _, reference := range decoded.References {
			to := catalog.Ref{Subject: schema.Beside(v.Subject, reference.Subject), Version: reference.Version}
			if v.State == "" && !v.Deleted && states[to] != "" {
				warnings = append(warnings, fmt.Sprintf("version %d of subject %q may be written, but refers to version %d of %q, whose state is %s; a producer that looks up its imports is refused",
					v.Version, v.Subject, to.Version, to.Subject, states[to]))
			}
		}
	}
	return warnings
}
