package registryjson

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// secretName matches the properties in which the key services take a password.
var secretName = regexp.MustCompile(`(?i)secret|token|password|private|credential`)

// Sensitive reports whether a schema, a config or a list of schemas has metadata that marks any
// of its properties as sensitive, or a key has a property that may open its key service.
func Sensitive(answer string) bool {
	if strings.Contains(answer, `"kmsProps"`) && secretName.MatchString(gjson.Get(answer, "kmsProps.@keys").Raw) {
		return true
	}
	if !strings.Contains(answer, `"sensitive"`) {
		return false
	}
	return slices.ContainsFunc(gjson.Parse(answer).Array(), func(object gjson.Result) bool {
		return slices.ContainsFunc([]string{"metadata", "defaultMetadata", "overrideMetadata"}, func(name string) bool {
			return len(object.Get(name+".sensitive").Array()) > 0
		})
	})
}

// PlainKey is the member in which the registry gives the data key of a shared key unwrapped.
const PlainKey = "keyMaterial"

// WithoutPlainKey returns a data key as it may be kept. A null shows where the plain key was.
func WithoutPlainKey(answer string) string {
	if gjson.Get(answer, PlainKey).Str == "" {
		return answer
	}
	return With(answer, PlainKey, "null")
}
