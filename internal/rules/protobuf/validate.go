package protobuf

import (
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

const maxDocumentDepth = 100 // the default of Protobuf's Java and C++ parsers

// Message finds a message of the file or its imports by its name, with or without the package, or returns nil.
func (s *Schema) Message(name string) protoreflect.MessageDescriptor {
	for _, full := range []string{string(s.root.Package()) + "." + name, name} {
		if found, ok := s.declared[protoreflect.FullName(strings.TrimPrefix(full, "."))].(message); ok {
			return found
		}
	}
	return nil
}

// Validate is ValidateAs for the first message.
func (s *Schema) Validate(document []byte) []verdict.Finding {
	m := s.first()
	if m == nil {
		return []verdict.Finding{{Type: "NO_MESSAGE", Path: "#", Message: "the schema declares no message to check the document against", Reader: s.place(s.root)}}
	}
	return s.ValidateAs(m, document)
}

// ValidateAs checks a ProtoJSON document against one of the schema's messages. A
// finding's Path is a JSON pointer into the document, and Reader the place in the schema.
func (s *Schema) ValidateAs(m protoreflect.MessageDescriptor, document []byte) []verdict.Finding {
	v := validation{schema: s}
	refusal := v.decode(m, document, false)
	if refusal == "" {
		return nil
	}
	// The decoder stops at the first failure and gives no path, so ask it again, value by value.
	if tree, err := jsontree.Read(string(document)); err == nil && isPlain(m) {
		v.message("#", m, tree, 0)
	}
	if len(v.findings) == 0 {
		v.fail("INVALID_DOCUMENT", "#", m, refusal)
	}
	return v.findings
}

type validation struct {
	schema   *Schema
	findings []verdict.Finding
}

func (v *validation) fail(kind, path string, d descriptor, text string) {
	if len(v.findings) < verdict.MaxFindings {
		v.findings = append(v.findings, verdict.Finding{Type: kind, Path: path, Message: text, Reader: v.schema.place(d)})
	}
}

// decode returns why the real decoder refuses text, if it does.
func (v *validation) decode(m message, text []byte, partial bool) string {
	options := protojson.UnmarshalOptions{AllowPartial: partial, Resolver: &v.schema.types, RecursionLimit: maxDocumentDepth}
	if err := options.Unmarshal(text, dynamicpb.NewMessage(m)); err != nil {
		return libraryError(err)
	}
	return ""
}

func (v *validation) message(path string, m message, object *jsontree.Value, depth int) {
	if depth >= maxDocumentDepth {
		v.fail("TOO_DEEP", path, m, fmt.Sprintf("messages are nested past the limit of %d levels", maxDocumentDepth))
		return
	}
	if object.Shape != jsontree.Object {
		v.fail("INVALID_VALUE", path, m, fmt.Sprintf("%s must be an object", localName(m)))
		return
	}
	seen, set := map[protoreflect.FieldNumber]bool{}, map[protoreflect.FieldNumber]bool{}
	chosen := map[protoreflect.OneofDescriptor]field{}
	for _, member := range object.Items {
		at, f := path+"/"+jsontree.EscapeToken(member.Key), v.field(m, member.Key)
		switch {
		case f == nil:
			v.fail("UNKNOWN_FIELD", at, m, fmt.Sprintf("%s has no field %q", localName(m), member.Key))
			continue
		case seen[f.Number()]:
			v.fail("DUPLICATE_FIELD", at, f, fmt.Sprintf("%s is given twice", fieldName(f)))
		}
		seen[f.Number()] = true
		if member.Shape == jsontree.Null {
			continue
		}
		set[f.Number()] = true
		if o := oneofOf(f); o != nil {
			if other := chosen[o]; other != nil && other != f {
				v.fail("ONEOF_CONFLICT", at, o, fmt.Sprintf("oneof %s has both %s and %s", localName(o), other.Name(), f.Name()))
			}
			chosen[o] = f
		}
		v.member(at, f, member, depth)
	}
	for f := range each(m.Fields()) {
		if isRequired(f) && !set[f.Number()] {
			v.fail("REQUIRED_FIELD_MISSING", path, f, fmt.Sprintf("the required field %s is missing", fieldName(f)))
		}
	}
}

func (v *validation) field(m message, name string) field {
	if strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") {
		extension, err := v.schema.types.FindExtensionByName(protoreflect.FullName(name[1 : len(name)-1]))
		if err != nil || extension.TypeDescriptor().ContainingMessage().FullName() != m.FullName() {
			return nil
		}
		return extension.TypeDescriptor()
	}
	if f := m.Fields().ByJSONName(name); f != nil {
		return f
	}
	return m.Fields().ByTextName(name)
}

func (v *validation) member(path string, f field, m *jsontree.Value, depth int) {
	switch {
	case f.IsList() && m.Shape == jsontree.Array:
		for i, item := range m.Items {
			v.value(path+"/"+strconv.Itoa(i), f, item, holding(m, item), depth)
		}
	case f.IsMap() && m.Shape == jsontree.Object:
		for _, entry := range m.Items {
			at := path + "/" + jsontree.EscapeToken(entry.Key)
			if isPlainMessage(f.MapValue()) {
				v.message(at, f.MapValue().Message(), entry, depth+1)
				entry = &jsontree.Value{Key: entry.Key, Shape: jsontree.Object} // which leaves the key to check
			}
			v.scalar(at, f, holding(m, entry))
		}
	case isRepeated(f):
		v.scalar(path, f, m)
	default:
		v.value(path, f, m, m, depth)
	}
}

// holding returns a member that is an array or an object, with only one item.
func holding(member, item *jsontree.Value) *jsontree.Value {
	return &jsontree.Value{Key: member.Key, Shape: member.Shape, Items: []*jsontree.Value{item}}
}

// value checks one value of f. Alone is f's member with nothing else in it.
func (v *validation) value(path string, f field, value, alone *jsontree.Value, depth int) {
	if isPlainMessage(f) {
		v.message(path, f.Message(), value, depth+1)
		return
	}
	v.scalar(path, f, alone)
}

func (v *validation) scalar(path string, f field, alone *jsontree.Value) {
	if len(v.findings) == verdict.MaxFindings {
		return
	}
	document := jsontree.Value{Shape: jsontree.Object, Items: []*jsontree.Value{alone}}
	if refusal := v.decode(f.ContainingMessage(), document.Append(nil), true); refusal != "" {
		// The line and column are those in document.
		if _, rest, ok := strings.Cut(refusal, "): "); ok {
			refusal = rest
		}
		v.fail("INVALID_VALUE", path, f, fmt.Sprintf("%s is %s: %s", fieldName(f), shapeName(f), refusal))
	}
}

func isPlainMessage(f field) bool { return f.Message() != nil && isPlain(f.Message()) }

// isPlain reports whether m's values are objects of fields. Google's own types have other JSON forms.
func isPlain(m message) bool { return m.ParentFile().Package() != "google.protobuf" }
