package decode

import (
	"fmt"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/rules/jsonschema"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/schema"
)

func (s schemas) parseJSON() readFunc {
	writer := newJSONCheck("writer's", s.writer, s.options)
	var reader *jsonCheck
	if s.reader != nil {
		reader = newJSONCheck("reader's", *s.reader, s.options)
	}
	return func(frame Frame) (*Result, error) {
		value, err := jsontree.Read(string(frame.Rest))
		if err != nil {
			return nil, MalformedError{fmt.Errorf("the payload is no JSON that can be read: %w", err)}
		}
		result := newResult()
		writer.validate(frame.Rest, result)
		if reader != nil {
			reader.validate(frame.Rest, result)
			if reader.err == nil && !reader.schema.DropUndeclared(value, func(path string) { result.note(Dropped, path, "") }) {
				return nil, refused(errTooMany)
			}
		}
		result.Value = value.Append(nil)
		return result, nil
	}
}

// A jsonCheck is a schema, or why it cannot be parsed. A document can be shown without it.
type jsonCheck struct {
	whose  string
	schema *jsonschema.Schema
	err    error
}

func newJSONCheck(whose string, source schema.Source, o compat.Options) *jsonCheck {
	parsed, err := jsonschema.Parse(source, jsonschema.Options{Dialect: o.Dialect, AssertFormat: o.AssertFormat})
	return &jsonCheck{whose, parsed, err}
}

// validate notes a document's failures.
func (c *jsonCheck) validate(document []byte, result *Result) {
	if c.err != nil {
		result.note(Unchecked, "#", unparsable(c.whose, c.err).Error())
		return
	}
	findings := c.schema.Validate(document)
	for _, f := range findings[:min(len(findings), maxNotes/4)] {
		result.note(Invalid, f.Path, fmt.Sprintf("for the %s schema: %s", c.whose, f.Message))
	}
}
