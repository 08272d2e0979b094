package decode

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/schemacar/schemacar/internal/syntax/protofile"
	"github.com/schemacar/schemacar/internal/syntax/work"
)

// A protoWalk goes over a payload before the library builds anything from it.
// It enforces the limits, says where bytes are damaged, and counts unknown fields.
type protoWalk struct {
	schema *protoSchema
	result *Result
	values work.Budget
	copied int // the bytes within each Any, which the library copies once for each Any around them
}

// decode returns a message that the library can print within the limits.
func (w *protoWalk) decode(data []byte, m, written protoreflect.MessageDescriptor, depth int) (*dynamicpb.Message, error) {
	if err := w.message(data, m, written, depth); err != nil {
		return nil, err
	}
	message := dynamicpb.NewMessage(m)
	if err := protofile.Unmarshal(proto.UnmarshalOptions{Resolver: w.schema, DiscardUnknown: true}, data, message); err != nil {
		return nil, protoError(err)
	}
	// Only now is it known what each Any holds: its type and its value may come in separate parts.
	unopened := protorange.Options{Stable: true, Resolver: new(protoregistry.Types)}
	return message, unopened.Range(message, func(path protopath.Values) error {
		inner, ok := path.Index(-1).Value.Interface().(protoreflect.Message)
		if !ok {
			return nil
		}
		if why := unspellable(inner); why != nil {
			w.result.note(Raw, holder(path.Path, m), why.Error())
		} else if inner.Descriptor().FullName() == anyName {
			return w.open(inner, depth+path.Len())
		}
		return nil
	}, nil)
}

// holder names the last field on a path from the message root.
func holder(path protopath.Path, root protoreflect.MessageDescriptor) string {
	for _, step := range slices.Backward(path) {
		if f := step.FieldDescriptor(); f != nil {
			return fieldName(f.ContainingMessage(), f.Number(), f.ContainingMessage())
		}
	}
	return string(root.FullName())
}

func (w *protoWalk) open(box protoreflect.Message, depth int) error {
	url, value := unpack(box)
	if w.copied += len(value); w.copied > maxOutput {
		return errTooMany
	}
	held, err := w.schema.Types.FindMessageByURL(url)
	if err == nil {
		_, err = w.decode(value, held.Descriptor(), nil, depth)
		return err
	}
	if len(value) > 0 {
		w.result.note(Dropped, fmt.Sprintf("the value of an Any of type %.200q", url), "")
	}
	return nil
}

func (w *protoWalk) message(data []byte, m, written protoreflect.MessageDescriptor, depth int) error {
	if depth >= maxNesting {
		return errTooDeep
	}
	for len(data) > 0 {
		if depth == 0 && startsAnother(data) { // which no fields can be: none has the number 0
			return trailing(data)
		}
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
	case wire == own && f.Kind() == protoreflect.StringKind && !utf8.Valid(content): // which proto2 allows
		w.result.note(Replaced, fieldName(m, number, m), notUTF8)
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
