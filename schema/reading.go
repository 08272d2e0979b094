package schema

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/schemacar/schemacar/internal/syntax/canon"
	"github.com/schemacar/schemacar/internal/syntax/protofile"
)

// A Reading is a valid source that has been parsed. The readings of its imports
// follow from it, so a chain of references is parsed once, from its top.
type Reading struct {
	source  Source
	own     parsed
	imports map[importKey]parsed
	// shadowed says that some name could mean another text to an import that stands alone.
	shadowed bool
}

type importKey struct{ name, text string }

type parsed struct {
	form canon.Print
	line string                      // what an import adds to a digest
	file protoreflect.FileDescriptor // for Protobuf
}

// Read fails if the schema or an import is not valid.
func (s Source) Read() (*Reading, error) {
	s.Type = s.Language()
	parse, err := s.parser()
	if err != nil {
		return nil, err
	}
	r, names := &Reading{source: s, imports: map[importKey]parsed{}}, map[string]string{}
	for i, part := range append(slices.Clone(s.Imports), s) {
		if strings.TrimSpace(part.Text) == "" {
			return nil, part.blame(errors.New("the schema is empty"))
		}
		p, err := parse(part)
		if err != nil {
			return nil, part.blame(err)
		}
		if i == len(s.Imports) {
			r.own = p
			break
		}
		p.line = fmt.Sprintf("%d:%s %x\n", len(part.Name), part.Name, p.form)
		text, taken := names[part.Name]
		r.shadowed = r.shadowed || taken && text != part.Text || s.Type == Protobuf && protofile.BuiltIn(part.Name)
		r.imports[importKey{part.Name, part.Text}], names[part.Name] = p, part.Text
	}
	if s.Type == Avro {
		err = s.validateAvro()
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// parser returns a function that reads the source or one of its imports.
func (s Source) parser() (func(Source) (parsed, error), error) {
	switch s.Type {
	case Avro:
		return func(part Source) (parsed, error) {
			traits, err := canon.Avro(part.Text, false)
			return parsed{form: traits.Form}, err
		}, nil
	case JSON:
		return func(part Source) (parsed, error) {
			traits, err := canon.JSONSchema(part.Text)
			return parsed{form: traits.Form}, err
		}, nil
	case Protobuf:
		return s.protobufParts(), nil
	case Custom:
		return func(part Source) (parsed, error) { return parsed{form: canon.Hash(part.Text)}, nil }, nil
	}
	return nil, fmt.Errorf("schema type %q is not one of AVRO, PROTOBUF and JSON", s.Type)
}

// Import returns what Read would for the import of that name, given as a source of its
// own, or nil if that cannot be told. The caller knows that this source lacks no import.
func (r *Reading) Import(name string, s Source) *Reading {
	s.Type = s.Language()
	lacks := func(part Source) bool { _, ok := r.imports[importKey{part.Name, part.Text}]; return !ok }
	own, ok := r.imports[importKey{name, s.Text}]
	if !ok || r.shadowed || s.Type != r.source.Type || slices.ContainsFunc(s.Imports, lacks) {
		return nil
	}
	return &Reading{source: s, own: own, imports: r.imports}
}

// Digest is that of the source.
func (r *Reading) Digest() string {
	var imports []string
	for _, imported := range r.source.Imports {
		imports = append(imports, r.imports[importKey{imported.Name, imported.Text}].line)
	}
	slices.Sort(imports)
	whole := fmt.Appendf(nil, "1 %s %x\n%s", r.source.Type, r.own.form, strings.Join(slices.Compact(imports), ""))
	return fmt.Sprintf("sha256:%x", sha256.Sum256(whole))
}

// Descriptor returns a Protobuf schema in the format "serialized", and nothing for another type.
func (r *Reading) Descriptor() (string, error) {
	if r.own.file == nil {
		return "", nil
	}
	return protofile.Serialize(r.own.file)
}
