package release

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/schema"
)

// Local begins the registry's name in a bundle whose IDs no registry gave.
const Local = "local:"

// Warnings says where the states of a release will not do what they seem to.
func Warnings(registry string, content bundle.Content) (warnings []string) {
	newest, states := map[string]bundle.Version{}, map[Target]bundle.State{}
	for _, v := range content.Versions {
		if states[Target{v.Subject, v.Version}] = v.State; !v.Deleted && v.Version > newest[v.Subject].Version {
			newest[v.Subject] = v
		}
	}
	for _, subject := range content.Subjects {
		if subject.Active == 0 && newest[subject.Name].State == bundle.Candidate && !strings.HasPrefix(registry, Local) {
			warnings = append(warnings, fmt.Sprintf("subject %q has a candidate and no active version, so clients that use latest get the candidate from the registry", subject.Name))
		}
	}
	for _, v := range content.Versions {
		context, _ := schema.SplitSubject(v.Subject)
		for _, reference := range gjson.Get(v.Answer, "references").Array() {
			to := Target{schema.Qualify(context, reference.Get("subject").Str), int(reference.Get("version").Int())}
			if v.State == "" && !v.Deleted && states[to] != "" {
				warnings = append(warnings, fmt.Sprintf("version %d of subject %q may be written, but refers to version %d of %q, whose state is %s; a producer that looks up its imports is refused",
					v.Version, v.Subject, to.Version, to.Subject, states[to]))
			}
		}
	}
	return warnings
}
