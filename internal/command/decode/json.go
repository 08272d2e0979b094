package decode

import (
	"fmt"

	"github.com/schemacar/schemacar/internal/rules/jsonschema"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/schema"
)

func decodeJSON(r Request) (*Result, error) {
	value, err := jsontree.Read(string(r.Frame.Rest))
	if err != nil {
		return nil, MalformedError{fmt.Errorf("the payload is no JSON that can be read: %w", err)}
	}
	result := newResult()
	validate(result, "writer's", r.Writer, r)
	if r.Reader != nil {
		reader := validate(result, "reader's", *r.Reader, r)
		if reader != nil && !reader.DropUndeclared(value, func(path string) { result.note(Dropped, path, "") }) {
			return nil, refused(errTooMany)
		}
	}
	result.Value = value.Append(nil)
	return result, nil
}

// validate notes a document's failures. The document can be shown without its
// schema, so one that cannot be parsed gives only a note and nil.
func validate(result *Result, whose string, source schema.Source, r Request) *jsonschema.Schema {
	parsed, err := jsonschema.Parse(source, jsonschema.Options{Dialect: r.Options.Dialect, AssertFormat: r.Options.AssertFormat})
	if err != nil {
		result.note(Unchecked, "#", unparsable(whose, err).Error())
		return nil
	}
	findings := parsed.Validate(r.Frame.Rest)
	for _, f := range findings[:min(len(findings), maxNotes/4)] {
		result.note(Invalid, f.Path, fmt.Sprintf("for the %s schema: %s", whose, f.Message))
	}
	return parsed
}
