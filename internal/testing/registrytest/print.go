package registrytest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/schemacar/schemacar/internal/syntax/protofile"
	"github.com/schemacar/schemacar/schema"
)

// reprint parses a schema and prints it in the form that the registry stores.
func reprint(source schema.Source, normalize bool) (string, error) {
	if source.Text == "" {
		return "", errors.New("the schema is empty")
	}
	switch source.Type {
	case schema.Avro:
		return printAvro(source, false)
	case schema.Protobuf:
		return printProtobuf(source, normalize)
	case schema.JSON:
		if normalize {
			document, err := decode(source.Text)
			return string(encode(document)), err
		}
		var compact bytes.Buffer
		err := json.Compact(&compact, []byte(source.Text))
		return compact.String(), err
	}
	return "", fmt.Errorf("invalid schema type %s", source.Type)
}

func decode(text string) (document any, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err = decoder.Decode(&document); err == nil && strings.TrimSpace(text[decoder.InputOffset():]) != "" {
		err = errors.New("text after the end of the document")
	}
	return document, err
}

func encode(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// printProtobuf goes through the descriptor, which drops comments and layout.
func printProtobuf(source schema.Source, normalize bool) (string, error) {
	var imports []protofile.File
	for _, imported := range source.Imports {
		imports = append(imports, protofile.File{Name: imported.Name, Text: imported.Text})
	}
	file, err := protofile.Compile(protofile.File{Text: source.Text}, imports)
	if err != nil {
		return "", err
	}
	descriptor := protofile.Descriptor(file)
	sortFields(descriptor.MessageType, normalize)
	if normalize && len(descriptor.PublicDependency)+len(descriptor.WeakDependency) == 0 { // these are positions
		slices.Sort(descriptor.Dependency)
	}
	wire, err := proto.Marshal(descriptor)
	if err != nil {
		return "", err
	}
	if file, err = protofile.Compile(protofile.File{Text: base64.StdEncoding.EncodeToString(wire)}, imports); err != nil {
		return "", err
	}
	return protofile.Print(file)
}

// sortFields puts the oneofs last, as the registry always does.
func sortFields(messages []*descriptorpb.DescriptorProto, byNumber bool) {
	oneof := func(field *descriptorpb.FieldDescriptorProto) int32 {
		if field.OneofIndex == nil || field.GetProto3Optional() {
			return -1
		}
		return field.GetOneofIndex()
	}
	for _, message := range messages {
		slices.SortStableFunc(message.Field, func(a, b *descriptorpb.FieldDescriptorProto) int {
			if !byNumber {
				return int(oneof(a) - oneof(b))
			}
			return slices.Compare([]int32{oneof(a), a.GetNumber()}, []int32{oneof(b), b.GetNumber()})
		})
		sortFields(message.NestedType, byNumber)
	}
}

// printAvro prints as Apache Avro does: names relative to the enclosing
// namespace, and members in a fixed order. inline defines imported types too.
func printAvro(source schema.Source, inline bool) (text string, err error) {
	p := avroPrinter{defined: map[string]object{}, printed: map[string]bool{}}
	for _, part := range append(slices.Clone(source.Imports), source) {
		document, err := decode(part.Text)
		if err != nil {
			return "", err
		}
		if inline {
			clear(p.printed)
		}
		text = string(p.schema(document, ""))
	}
	return text, p.err
}

type avroPrinter struct {
	defined map[string]object // by full name
	printed map[string]bool
	err     error
}

func (p *avroPrinter) fail(format string, args ...any) json.RawMessage {
	p.err = errors.Join(p.err, fmt.Errorf(format, args...))
	return json.RawMessage("null")
}

func (p *avroPrinter) schema(node any, namespace string) json.RawMessage {
	switch node := node.(type) {
	case string:
		return p.name(node, namespace)
	case []any:
		branches := []json.RawMessage{}
		for _, branch := range node {
			branches = append(branches, p.schema(branch, namespace))
		}
		return encode(branches)
	case object:
		out, child := maps.Clone(node), "type"
		switch node["type"] {
		case "record", "error", "enum", "fixed":
			return p.definition(out, namespace)
		case "array":
			child = "items"
		case "map":
			child = "values"
		}
		if out[child] = p.schema(node[child], namespace); len(out) == 1 {
			return encode(out[child])
		}
		return inAvroOrder(out, "type", "items", "values")
	}
	return p.fail("%v is not an Avro type", node)
}

func (p *avroPrinter) name(name, namespace string) json.RawMessage {
	if slices.Contains([]string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}, name) {
		return encode(name)
	}
	for _, scope := range []string{namespace, ""} {
		own, short := splitAvroName(name, scope)
		switch full := own + "." + short; {
		case p.defined[full] == nil:
		case !p.printed[full]:
			return p.definition(maps.Clone(p.defined[full]), namespace)
		case own == namespace || own == "":
			return encode(short)
		default:
			return encode(full)
		}
	}
	return p.fail("undefined name %q", name)
}

func (p *avroPrinter) definition(out object, enclosing string) json.RawMessage {
	name, _ := out["name"].(string)
	namespace, given := out["namespace"].(string)
	if !given {
		namespace = enclosing
	}
	if namespace, name = splitAvroName(name, namespace); name == "" {
		return p.fail("a %s has no name", out["type"])
	}
	out["name"], out["namespace"] = name, namespace
	p.defined[namespace+"."+name], p.printed[namespace+"."+name] = maps.Clone(out), true
	if namespace == enclosing {
		delete(out, "namespace")
	}
	if out["type"] == "record" || out["type"] == "error" {
		fields, ok := out["fields"].([]any)
		if !ok {
			return p.fail("record %s has no fields", name)
		}
		printed := []json.RawMessage{}
		for _, item := range fields {
			field, ok := item.(object)
			if !ok {
				return p.fail("%v is not a field", item)
			}
			field = maps.Clone(field)
			field["type"] = p.schema(field["type"], namespace)
			printed = append(printed, inAvroOrder(field, "name", "type", "doc", "default"))
		}
		out["fields"] = printed
	}
	return inAvroOrder(out, "type", "name", "namespace", "doc", "fields", "symbols", "size")
}

func splitAvroName(name, enclosing string) (namespace, short string) {
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		return name[:dot], name[dot+1:]
	}
	return enclosing, name
}

// inAvroOrder prints the named members, then the others sorted. It empties node.
func inAvroOrder(node object, first ...string) json.RawMessage {
	var printed []string
	for _, name := range append(first, slices.Sorted(maps.Keys(node))...) {
		if value, ok := node[name]; ok {
			printed = append(printed, string(encode(name))+":"+string(encode(value)))
			delete(node, name)
		}
	}
	return json.RawMessage("{" + strings.Join(printed, ",") + "}")
}
