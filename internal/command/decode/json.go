package decode

import (
	"fmt"

	"github.com/schemacar/schemacar/compat"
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
		validate(result, "reader's", *r.Reader, r)
		if err := dropUndeclared(result, value, *r.Reader); err != nil {
			return nil, err
		}
	}
	result.Value = value.Append(nil)
	return result, nil
}

// validate notes a document's failures. The document can be shown without its schema, so none is an error.
func validate(result *Result, whose string, source schema.Source, r Request) {
	check, err := compat.Validator(source, r.Options)
	if err != nil {
		result.note(Unchecked, "#", unparsable(whose, err).Error())
		return
	}
	findings := check(r.Frame.Rest)
	for _, f := range findings[:min(len(findings), maxNotes/4)] {
		result.note(Invalid, f.Path, fmt.Sprintf("for the %s schema: %s", whose, f.Message))
	}
}
