package decode

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/schemacar/schemacar/internal/rules/protobuf"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/schema"
)

func (s schemas) parseProtobuf() (readFunc, error) {
	writer, reader, err := parseBoth(s, compileProto)
	return func(frame Frame) (*Result, error) { return decodeProtobuf(frame, s.message, reader, writer) }, err
}

func decodeProtobuf(frame Frame, message string, reader, writer *protoSchema) (*Result, error) {
	written, payload, err := writer.choose(frame, message)
	if err != nil {
		return nil, MalformedError{err}
	}
	result, err := writer.read(payload, written, nil)
	if err != nil {
		return nil, MalformedError{err}
	}
	if reader == nil {
		return result, nil
	}
	// Versions are paired by the names of their messages, not by indexes, which a new message shifts.
	name := strings.TrimPrefix(string(written.FullName()), string(writer.parsed.File().Package())+".")
	read := reader.parsed.Message(name)
	if read == nil {
		return nil, refused(fmt.Errorf("it has no message %s", name))
	}
	if result, err = reader.read(payload, read, written); err != nil {
		return nil, refused(err)
	}
	return result, nil
}

// A protoSchema is a file, and the resolver for its extensions and for what an Any holds.
type protoSchema struct {
	*protoregistry.Types
	parsed *protobuf.Schema
}

func compileProto(source schema.Source) (*protoSchema, error) {
	parsed, err := protobuf.Parse(source)
	if err != nil {
		return nil, err
	}
	return &protoSchema{parsed.Types(), parsed}, nil
}

// FindMessageByURL reads a type that the schema lacks as a message with no
// fields, so that one Any does not hide all the rest.
func (s *protoSchema) FindMessageByURL(url string) (protoreflect.MessageType, error) {
	if found, err := s.Types.FindMessageByURL(url); err == nil {
		return typeView{found}, nil
	}
	return new(emptypb.Empty).ProtoReflect().Type(), nil
}

// read decodes a payload as m. If written is not nil, it lends its names to the fields that m lacks.
func (s *protoSchema) read(payload []byte, m, written protoreflect.MessageDescriptor) (*Result, error) {
	result := newResult()
	result.Message = string(m.FullName())
	walk := protoWalk{schema: s, result: result, values: maxValues}
	message, err := walk.decode(payload, m, written, 0)
	if err != nil {
		return nil, err
	}
	// Required fields were checked as it was read.
	text, err := protojson.MarshalOptions{UseProtoNames: true, AllowPartial: true, Resolver: s}.Marshal(protoView{message})
	if err != nil {
		return nil, protoError(err)
	}
	// The library varies its blanks from build to build, and leaves some control characters as they are.
	value, err := jsontree.Read(string(text))
	if failure, ok := errors.AsType[jsontree.Error](err); ok {
		return nil, failure.Cause
	}
	result.Value = value.Append(nil)
	return result, nil
}

func protoError(err error) error {
	return errors.New(strings.TrimSpace(strings.TrimPrefix(err.Error(), "proto:")))
}
