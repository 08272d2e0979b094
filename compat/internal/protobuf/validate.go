package protobuf

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/schemacar/schemacar/compat/internal/verdict"
)

const maxDocumentDepth = 100 // the default of Protobuf's Java and C++ parsers

// Validate checks a ProtoJSON document against the first message. A finding's
// Path is a JSON pointer into the document, and Reader the place in the schema.
func (s *Schema) Validate(document []byte) []verdict.Finding {
	v := validation{schema: s}
	m := s.first()
	if m == nil {
		v.fail("NO_MESSAGE", "#", s.root, "the schema declares no message to check the document against")
		return v.findings
	}
	refusal := v.decode(m, document, false)
	if refusal == "" {
		return nil
	}
	// The decoder stops at the first failure and gives no path, so ask it again, value by value.
	if json.Valid(document) {
		v.message("#", m, bytes.TrimSpace(document), 0)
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

func (v *validation) message(path string, m message, text json.RawMessage, depth int) {
	if depth >= maxDocumentDepth {
		v.fail("TOO_DEEP", path, m, fmt.Sprintf("messages are nested past the limit of %d levels", maxDocumentDepth))
		return
	}
	if text[0] != '{' {
		v.fail("INVALID_VALUE", path, m, fmt.Sprintf("%s must be an object", localName(m)))
		return
	}
	seen, set := map[protoreflect.FieldNumber]bool{}, map[protoreflect.FieldNumber]bool{}
	chosen := map[protoreflect.OneofDescriptor]field{}
	for _, member := range members(text) {
		at, f := member.path(path), v.field(m, member.name)
		switch {
		case f == nil:
			v.fail("UNKNOWN_FIELD", at, m, fmt.Sprintf("%s has no field %q", localName(m), member.name))
			continue
		case seen[f.Number()]:
			v.fail("DUPLICATE_FIELD", at, f, fmt.Sprintf("%s is given twice", fieldName(f)))
		}
		seen[f.Number()] = true
		if string(member.value) == "null" {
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

func (v *validation) member(path string, f field, m member, depth int) {
	switch {
	case f.IsList() && m.value[0] == '[':
		for _, item := range members(m.value) {
			v.value(item.path(path), f, item.value, m.holding("["+string(item.value)+"]"), depth)
		}
	case f.IsMap() && m.value[0] == '{':
		for _, entry := range members(m.value) {
			text := string(entry.value)
			if isPlainMessage(f.MapValue()) {
				v.message(entry.path(path), f.MapValue().Message(), entry.value, depth+1)
				text = "{}" // which leaves the key to check
			}
			v.scalar(entry.path(path), f, m.holding(entry.holding(text)))
		}
	case isRepeated(f):
		v.scalar(path, f, m.holding(string(m.value)))
	default:
		v.value(path, f, m.value, m.holding(string(m.value)), depth)
	}
}

// value checks one value of f. Alone is a document that holds nothing else.
func (v *validation) value(path string, f field, text json.RawMessage, alone string, depth int) {
	if isPlainMessage(f) {
		v.message(path, f.Message(), text, depth+1)
		return
	}
	v.scalar(path, f, alone)
}

func (v *validation) scalar(path string, f field, alone string) {
	if len(v.findings) == verdict.MaxFindings {
		return
	}
	if refusal := v.decode(f.ContainingMessage(), []byte(alone), true); refusal != "" {
		// The line and column are those in alone.
		if _, rest, ok := strings.Cut(refusal, "): "); ok {
			refusal = rest
		}
		v.fail("INVALID_VALUE", path, f, fmt.Sprintf("%s is %s: %s", fieldName(f), shapeName(f), refusal))
	}
}

// isPlainMessage reports whether f's values are objects of fields. Google's own types have other JSON forms.
func isPlainMessage(f field) bool {
	return f.Message() != nil && f.Message().ParentFile().Package() != "google.protobuf"
}

// A member is a part of a JSON object, or of an array, where its name is its index.
type member struct {
	name  string
	value json.RawMessage
}

// members splits a valid JSON object or array, keeping order and duplicates.
func members(text json.RawMessage) []member {
	var all []member
	decoder := json.NewDecoder(bytes.NewReader(text))
	opening, err := decoder.Token()
	for err == nil && decoder.More() {
		m := member{name: strconv.Itoa(len(all))}
		if opening == json.Delim('{') {
			name, _ := decoder.Token()
			m.name, _ = name.(string)
		}
		if err = decoder.Decode(&m.value); err == nil {
			all = append(all, m)
		}
	}
	return all
}

func (m member) path(parent string) string {
	return parent + "/" + strings.ReplaceAll(strings.ReplaceAll(m.name, "~", "~0"), "/", "~1")
}

// holding returns an object with m's name and the given value.
func (m member) holding(value string) string {
	name, _ := json.Marshal(m.name)
	return "{" + string(name) + ":" + value + "}"
}
