package canon

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bufbuild/protocompile/linker"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/schemacar/schemacar/internal/syntax/protofile"
)

// A messageWriter writes a Protobuf message by field number, with map entries
// in order, so that the result owes nothing to a marshaller.
type messageWriter struct {
	writer
	types    linker.Resolver // nil for a file that is not linked
	unpacked int             // bytes of Any values; past maxUnpacked the form is wrong
}

const (
	maxNesting = 256
	// maxUnpacked bounds the Any values in options, of which two bytes can be a whole message.
	maxUnpacked = 128 << 10
)

func (w *messageWriter) print(m proto.Message) Print {
	return printOf(func(out writer) {
		w.writer = out
		w.message(m.ProtoReflect(), 0)
	})
}

func (w *messageWriter) decode(wire []byte, into proto.Message) error {
	return protofile.Unmarshal(proto.UnmarshalOptions{Resolver: w.types, AllowPartial: true, RecursionLimit: 2 * maxNesting}, wire, into)
}

func (w *messageWriter) message(m protoreflect.Message, depth int) {
	var fields []protoreflect.FieldDescriptor
	m.Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		if !emptyOptions(field, v) {
			fields = append(fields, field)
		}
		return true
	})
	slices.SortFunc(fields, func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	w.raw("{")
	for _, field := range fields {
		w.raw(strconv.Itoa(int(field.Number())) + "=")
		if packed := w.unpackAny(m, field, depth); packed != nil {
			w.message(packed, depth+1)
		} else {
			w.field(field, m.Get(field), depth+1)
		}
		w.raw(";")
	}
	if unknown := m.GetUnknown(); len(unknown) > 0 {
		w.string(string(unknown))
	}
	w.raw("}")
}

// emptyOptions reports an element's options that are present and hold nothing.
func emptyOptions(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
	options, isMessage := v.Interface().(protoreflect.Message)
	return isMessage && field.Name() == "options" && field.ParentFile().Path() == "google/protobuf/descriptor.proto" &&
		proto.Size(options.Interface()) == 0
}

// unpackAny returns the message in field if that is the value of an Any whose type is known.
func (w *messageWriter) unpackAny(m protoreflect.Message, field protoreflect.FieldDescriptor, depth int) protoreflect.Message {
	typeURL := m.Descriptor().Fields().ByName("type_url")
	if field.FullName() != "google.protobuf.Any.value" || typeURL == nil || w.types == nil || depth > maxNesting {
		return nil
	}
	wire, isBytes := m.Get(field).Interface().([]byte)
	typ, err := w.types.FindMessageByURL(m.Get(typeURL).String())
	w.unpacked += len(wire)
	if !isBytes || err != nil || w.unpacked > maxUnpacked {
		return nil
	}
	packed := dynamicpb.NewMessage(typ.Descriptor())
	if w.decode(wire, packed) != nil {
		return nil
	}
	return packed
}

func (w *messageWriter) field(field protoreflect.FieldDescriptor, v protoreflect.Value, depth int) {
	switch {
	case field.IsMap():
		var keys []protoreflect.MapKey
		v.Map().Range(func(key protoreflect.MapKey, _ protoreflect.Value) bool {
			keys = append(keys, key)
			return true
		})
		slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			w.string(key.String())
			w.single(v.Map().Get(key), depth)
		}
	case field.IsList():
		for i := range v.List().Len() {
			w.single(v.List().Get(i), depth)
		}
	default:
		w.single(v, depth)
	}
}

func (w *messageWriter) single(v protoreflect.Value, depth int) {
	switch content := v.Interface().(type) {
	case protoreflect.Message:
		w.message(content, depth)
	case string:
		w.string(content)
	case []byte:
		w.string(string(content))
	case float32, float64:
		w.raw(spellFloat(v.Float()))
	case bool:
		w.raw(strconv.FormatBool(content))
	default:
		w.raw(fmt.Sprintf("%d", content))
	}
	w.raw(",")
}
