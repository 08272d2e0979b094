//go:build external

package clients

import (
	"encoding/json"
	"errors"

	"github.com/twmb/avro"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/schemacar/schemacar/internal/syntax/protofile"
	"github.com/schemacar/schemacar/schema"
)

// An order fits every fixture.
type order struct {
	ID    string `json:"id" avro:"id"`
	Total money  `json:"total" avro:"total"`
}

type money struct {
	Units int32 `json:"units" avro:"units"`
}

func encode(source schema.Source, o order) ([]byte, error) {
	switch source.Type {
	case schema.Avro:
		parsed, err := parseAvro(source)
		if err != nil {
			return nil, err
		}
		return parsed.Encode(&o)
	case schema.Protobuf:
		m, err := protoOrder(source, o)
		if err != nil {
			return nil, err
		}
		return proto.Marshal(m)
	}
	return json.Marshal(o)
}

// consume reads the job's message with a schema that a client has fetched.
func consume(j job, d schema.Definition, find schema.Finder) (out outcome, err error) {
	source, err := schema.Resolve("", d, find)
	if err != nil {
		return out, err
	}
	switch source.Type {
	case schema.Avro:
		parsed, err := parseAvro(source)
		if err == nil {
			_, err = parsed.Decode(j.body, &out.Order)
		}
		return out, err
	case schema.Protobuf:
		m, err := newMessage(source)
		if err == nil {
			err = proto.Unmarshal(j.body, m)
		}
		if err != nil {
			return out, err
		}
		return protoOutcome(m)
	}
	// JSON can be read with any schema, so compare the schema itself.
	if !schema.Same(d, j.Schema) {
		return out, errors.New("fetched another schema: " + d.Text)
	}
	return out, json.Unmarshal(j.body, &out.Order)
}

func parseAvro(source schema.Source) (*avro.Schema, error) {
	var cache avro.SchemaCache
	for _, imported := range source.Imports {
		if _, err := cache.Parse(imported.Text); err != nil {
			return nil, err
		}
	}
	return cache.Parse(source.Text)
}

func compile(source schema.Source) (protoreflect.FileDescriptor, error) {
	var imports []protofile.File
	for _, imported := range source.Imports {
		imports = append(imports, protofile.File{Name: imported.Name, Text: imported.Text})
	}
	return protofile.Compile(protofile.File{Name: "shop/order.proto", Text: source.Text}, imports)
}

// newMessage returns an empty instance of a file's first message.
func newMessage(source schema.Source) (*dynamicpb.Message, error) {
	file, err := compile(source)
	if err != nil {
		return nil, err
	}
	return dynamicpb.NewMessage(file.Messages().Get(0)), nil
}

func protoOrder(source schema.Source, o order) (*dynamicpb.Message, error) {
	m, err := newMessage(source)
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(o)
	return m, protojson.Unmarshal(text, m)
}

func protoOutcome(m proto.Message) (out outcome, err error) {
	return out, json.Unmarshal([]byte(protojson.Format(m)), &out.Order)
}

func dropJSONNames(messages []*descriptorpb.DescriptorProto) {
	for _, m := range messages {
		dropJSONNames(m.NestedType)
		for _, field := range m.Field {
			field.JsonName = nil
		}
	}
}

// descriptorSet returns each file after its imports, with no json_name, as generated code holds them.
func descriptorSet(source schema.Source) ([]byte, error) {
	root, err := compile(source)
	if err != nil {
		return nil, err
	}
	set, seen := &descriptorpb.FileDescriptorSet{}, map[string]bool{}
	var add func(protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		if seen[file.Path()] {
			return
		}
		seen[file.Path()] = true
		for i := range file.Imports().Len() {
			add(file.Imports().Get(i).FileDescriptor)
		}
		descriptor := protodesc.ToFileDescriptorProto(file)
		descriptor.SourceCodeInfo = nil
		dropJSONNames(descriptor.MessageType)
		set.File = append(set.File, descriptor)
	}
	add(root)
	return proto.Marshal(set)
}
