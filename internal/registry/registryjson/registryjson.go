// Package registryjson edits the registry's JSON objects without decoding them,
// so that fields we do not know keep their place and their bytes.
package registryjson

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Without returns an object less the named members.
func Without(object string, names ...string) string {
	var members []string
	gjson.Parse(object).ForEach(func(name, value gjson.Result) bool {
		if !slices.Contains(names, name.Str) {
			members = append(members, name.Raw+":"+value.Raw)
		}
		return true
	})
	return "{" + strings.Join(members, ",") + "}"
}

// With returns an object in which the named member has the given JSON value.
func With(object, name, value string) string {
	rest := strings.TrimSuffix(Without(object, name), "}")
	if rest != "{" {
		rest += ","
	}
	return rest + Quote(name) + ":" + value + "}"
}

// Changed returns the names of the members in which two objects differ, sorted, less those
// to ignore. The order of keys does not count, and a member that is null or false is absent.
func Changed(a, b string, ignore ...string) []string {
	before, after := gjson.Parse(a).Map(), gjson.Parse(b).Map()
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		unset := before[name].Type <= gjson.False && after[name].Type <= gjson.False
		return unset || slices.Contains(ignore, name) || reflect.DeepEqual(before[name].Value(), after[name].Value())
	})
}

// Quote returns text as a JSON string.
func Quote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(quoted.String(), "\n")
}

// Abridged returns an answer with a schema as Confluent Cloud gives it to a caller that has not
// asked for the newer fields. The oldest clients fail on any that they do not know.
func Abridged(answer string, byID bool) string {
	known := []string{"subject", "version", "id", "schemaType", "references", "metadata", "ruleSet", "schemaTags", "maxId", "schema"}
	if byID {
		known = known[3:]
	}
	var newer []string
	for name, value := range gjson.Parse(answer).ForEach {
		if !slices.Contains(known, name.Str) || name.Str == "schemaType" && value.Str == "AVRO" {
			newer = append(newer, name.Str)
		}
	}
	return Without(answer, newer...)
}
