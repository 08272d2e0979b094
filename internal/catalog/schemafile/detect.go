package schemafile

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/schema"
)

// typeOfContent tells a schema from the other JSON and YAML of a repository, for which it returns no type.
func typeOfContent(root *jsontree.Value) schema.Type {
	dialect, _ := root.GetString("$schema")
	switch {
	case definesAvro(root), root.Shape == jsontree.Array && slices.ContainsFunc(root.Items, definesAvro):
		return schema.Avro
	case root.Shape != jsontree.Object, has(root, "openapi", "swagger", "asyncapi"):
		return ""
	case strings.Contains(dialect, "json-schema.org/"), hasSubschemas(root):
		return schema.JSON
	case constrains(root) && (has(root, "$schema", "properties", "additionalProperties", "items", "required") || !slices.ContainsFunc(root.Items, isForeign)):
		return schema.JSON
	}
	return ""
}

func has(v *jsontree.Value, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return v.Get(key) != nil })
}

func definesAvro(v *jsontree.Value) bool {
	kind, _ := v.GetString("type")
	body := map[string]string{"record": "fields", "error": "fields", "enum": "symbols", "fixed": "size"}[kind]
	return body != "" && v.Get(body) != nil && v.Get("name") != nil
}

var jsonTypes = []string{"object", "array", "string", "number", "integer", "boolean", "null"}

// constrains reports whether an object has one of the keywords that nearly every schema has.
func constrains(v *jsontree.Value) bool {
	if kind := v.Get("type"); kind != nil {
		isType := func(name *jsontree.Value) bool { return slices.Contains(jsonTypes, name.Text) }
		return isType(kind) || kind.Shape == jsontree.Array && slices.ContainsFunc(kind.Items, isType)
	}
	return has(v, "$ref", "enum", "const") || hasSubschemas(v)
}

// hasSubschemas reports whether an object holds schemas under the keywords for them. Data
// may have such a key too, as GeoJSON has "properties", but not with schemas in it.
func hasSubschemas(v *jsontree.Value) bool {
	return slices.ContainsFunc([]string{"properties", "patternProperties", "definitions", "$defs", "allOf", "anyOf", "oneOf"}, func(key string) bool {
		return v.Get(key) != nil && slices.ContainsFunc(v.Get(key).Items, constrains)
	})
}

var keywords = strings.Fields(`id title description default examples deprecated readOnly writeOnly type enum const format
	properties required additionalProperties patternProperties propertyNames minProperties maxProperties unevaluatedProperties
	dependencies dependentRequired dependentSchemas items prefixItems additionalItems unevaluatedItems contains minItems maxItems
	uniqueItems minLength maxLength pattern contentEncoding contentMediaType minimum maximum exclusiveMinimum exclusiveMaximum
	multipleOf allOf anyOf oneOf not if then else definitions javaType`)

// isForeign reports whether a member is neither a keyword nor spelled as an extension.
func isForeign(member *jsontree.Value) bool {
	return !slices.Contains(keywords, member.Key) && !strings.HasPrefix(member.Key, "$") && !strings.HasPrefix(member.Key, "x-")
}

var schemaMark = regexp.MustCompile(`(?m)\$schema["']?\s*:\s*["']?https?://json-schema\.org/|\A[^{]{0,4}\{[^{]*"type"\s*:\s*"(record|object)"|^type: *object\b`)

// seemsSchema is for a file that cannot be parsed. A broken schema must be reported, and other broken files are not our concern.
func seemsSchema(path string, content []byte) bool {
	switch ending(path) {
	case ".avsc", ".avdl", ".proto":
		return true
	case ".avro":
		return !bytes.HasPrefix(content, []byte("Obj\x01")) // a container of data
	}
	return TypeOf(path) != "" && schemaMark.Match(content)
}
