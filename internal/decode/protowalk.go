package decode

import (
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/schemacar/schemacar/internal/avrofile"
)

// A protoWalk goes over a payload before the library builds anything from it.
// It enforces the limits, says where bytes are damaged, and counts unknown fields.
type protoWalk struct {
	schema *protoSchema
	result *Result
	values avrofile.Budget
	copied int // the bytes within each Any, which the library copies once for each Any around them
}

func (w *protoWalk) message(data []byte, m, written protoreflect.MessageDescriptor, depth int) error {
	if depth == maxNesting {
		return errTooDeep
	}
	var anyURL, anyValue []byte
	for len(data) > 0 {
		number, wire, size := protowire.ConsumeField(data)
		if size < 0 {
			return damaged(m, data, size)
		}
		if !w.values.Spend(1) {
			return errTooMany
		}
		content := fieldContent(data[:size])
		data = data[size:]
		if err := w.field(content, number, wire, m, written, depth); err != nil {
			return err
		}
		if wire == protowire.BytesType && number == 1 {
			anyURL = content
		} else if wire == protowire.BytesType && number == 2 {
			anyValue = content
		}
	}
	if m.FullName() != "google.protobuf.Any" {
		return nil
	}
	if w.copied += len(anyValue); w.copied > maxOutput {
		return errTooMany
	}
	held, err := w.schema.Types.FindMessageByURL(string(anyURL))
	if err == nil {
		return w.message(anyValue, held.Descriptor(), nil, depth+1)
	}
	if len(anyValue) > 0 {
		w.result.note(Dropped, fmt.Sprintf("the value of an Any of type %.200q", anyURL), "")
	}
	return nil
}

// fieldContent removes the tag, and any length or end of group, from a well-formed field.
func fieldContent(field []byte) (content []byte) {
	number, wire, size := protowire.ConsumeTag(field)
	switch content = field[size:]; wire {
	case protowire.BytesType:
		content, _ = protowire.ConsumeBytes(content)
	case protowire.StartGroupType:
		content, _ = protowire.ConsumeGroup(number, content)
	}
	return content
}

func damaged(m protoreflect.MessageDescriptor, rest []byte, code int) error {
	where := string(m.FullName())
	if number, _, size := protowire.ConsumeTag(rest); size > 0 {
		where = fieldName(m, number, m)
	}
	if string(rest) == "\n" {
		return trailing(rest)
	} else if err := protowire.ParseError(code); !errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("in %s: %w", where, protoError(err))
	}
	return fmt.Errorf("in %s: it is cut off, or stray bytes follow the last field", where)
}

func fieldName(m protoreflect.MessageDescriptor, number protowire.Number, namer protoreflect.MessageDescriptor) string {
	name := fmt.Sprintf("%s field %d", m.FullName(), number)
	if f := fieldOf(namer, number); f != nil {
		name += fmt.Sprintf(" (%s)", f.Name())
	}
	return name
}

func fieldOf(m protoreflect.MessageDescriptor, number protowire.Number) protoreflect.FieldDescriptor {
	if m == nil {
		return nil
	}
	return m.Fields().ByNumber(number)
}

func (w *protoWalk) field(content []byte, number protowire.Number, wire protowire.Type, m, written protoreflect.MessageDescriptor, depth int) error {
	f := fieldOf(m, number)
	if f == nil {
		extension, err := w.schema.FindExtensionByNumber(m.FullName(), number)
		if err != nil {
			w.result.note(Dropped, fieldName(m, number, written), "")
			return nil //nolint:nilerr // an unknown field is no failure
		}
		f = extension.TypeDescriptor()
	}
	switch own := wireType(f.Kind()); {
	case wire == own && f.Message() != nil:
		var inner protoreflect.MessageDescriptor
		if writtenField := fieldOf(written, number); writtenField != nil {
			inner = writtenField.Message()
		}
		return w.message(content, f.Message(), inner, depth+1)
	case wire == own:
	case wire == protowire.BytesType && f.IsList() && own != protowire.StartGroupType:
		if !w.values.Spend(packedCount(content, own)) {
			return errTooMany
		}
	default:
		w.result.note(Dropped, fieldName(m, number, m), "it was not written as "+f.Kind().String())
	}
	return nil
}

func packedCount(content []byte, wire protowire.Type) (count int) {
	switch wire {
	case protowire.Fixed32Type:
		return len(content) / 4
	case protowire.Fixed64Type:
		return len(content) / 8
	}
	for _, b := range content {
		if b < 0x80 {
			count++
		}
	}
	return count
}

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	}
	return protowire.VarintType
}
