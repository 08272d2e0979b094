package decode

import (
	"errors"
	"path"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// A protoView is a message as the library should print it. The library gives up
// on a whole message for one value that ProtoJSON cannot spell. Through the view
// it sees such a value as an ordinary message with fields, and text as UTF-8.
type protoView struct{ protoreflect.Message }

func (v protoView) ProtoReflect() protoreflect.Message { return v }

func (v protoView) Descriptor() protoreflect.MessageDescriptor {
	if unspellable(v.Message) != nil {
		return ordinary{v.Message.Descriptor()}
	}
	return v.Message.Descriptor()
}

func (v protoView) Get(f protoreflect.FieldDescriptor) protoreflect.Value {
	return viewOf(v.Message.Get(f))
}

func (v protoView) Range(visit func(protoreflect.FieldDescriptor, protoreflect.Value) bool) {
	v.Message.Range(func(f protoreflect.FieldDescriptor, value protoreflect.Value) bool { return visit(f, viewOf(value)) })
}

// ordinary hides the name by which the library knows a type with a JSON form of its own.
type ordinary struct{ protoreflect.MessageDescriptor }

func (ordinary) FullName() protoreflect.FullName { return "" }

type listView struct{ protoreflect.List }

func (v listView) Get(i int) protoreflect.Value { return viewOf(v.List.Get(i)) }

type mapView struct{ protoreflect.Map }

func (v mapView) Range(visit func(protoreflect.MapKey, protoreflect.Value) bool) {
	v.Map.Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
		return visit(viewOf(key.Value()).MapKey(), viewOf(value))
	})
}

// A typeView makes the messages that an Any holds.
type typeView struct{ protoreflect.MessageType }

func (v typeView) New() protoreflect.Message { return protoView{v.MessageType.New()} }

func viewOf(value protoreflect.Value) protoreflect.Value {
	switch inner := value.Interface().(type) {
	case protoreflect.Message:
		return protoreflect.ValueOfMessage(protoView{inner})
	case protoreflect.List:
		return protoreflect.ValueOfList(listView{inner})
	case protoreflect.Map:
		return protoreflect.ValueOfMap(mapView{inner})
	case string:
		return protoreflect.ValueOfString(strings.ToValidUTF8(inner, "\ufffd"))
	}
	return value
}

// partial holds the types of which only some values have a ProtoJSON form.
var partial = map[protoreflect.FullName]proto.Message{
	"google.protobuf.Timestamp": (*timestamppb.Timestamp)(nil),
	"google.protobuf.Duration":  (*durationpb.Duration)(nil),
	"google.protobuf.FieldMask": (*fieldmaskpb.FieldMask)(nil),
	"google.protobuf.Value":     (*structpb.Value)(nil),
}

const anyName = "google.protobuf.Any"

// unspellable says why m itself has no ProtoJSON, whatever the messages in its fields have.
func unspellable(m protoreflect.Message) error {
	name := m.Descriptor().FullName()
	if name == anyName {
		return unspellableAny(unpack(m))
	}
	if partial[name] == nil || holdsMessage(m) {
		return nil
	}
	if _, err := protojson.Marshal(m.Interface()); err != nil {
		return protoError(err)
	}
	return nil
}

// unspellableAny blames an Any for what it holds directly, since there the library goes by the type alone.
func unspellableAny(url string, value []byte) error {
	if url == "" && len(value) > 0 {
		return errors.New(anyName + ": it names no type")
	}
	if kind := partial[protoreflect.FullName(path.Base(url))]; kind != nil {
		held := kind.ProtoReflect().New()
		if (proto.UnmarshalOptions{RecursionLimit: 1}).Unmarshal(value, held.Interface()) == nil {
			return unspellable(held)
		}
	}
	return nil
}

func holdsMessage(m protoreflect.Message) (holds bool) {
	m.Range(func(f protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
		holds = f.Message() != nil
		return !holds
	})
	return holds
}

// unpack returns the fields of an Any.
func unpack(box protoreflect.Message) (url string, value []byte) {
	box.Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		if f.Number() == 1 {
			url = v.String()
		} else if f.Number() == 2 {
			value, _ = v.Interface().([]byte)
		}
		return true
	})
	return url, value
}
