package protofile

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Imports returns the import paths of a file in either form, without compiling it.
func Imports(text string) ([]string, error) {
	file, _, err := Unlinked(text)
	return file.GetDependency(), err
}

// Unlinked is Descriptor for a file whose imports are not at hand. For text,
// type names stay as they were written and custom options stay uninterpreted.
func Unlinked(text string) (_ *descriptorpb.FileDescriptorProto, _ Style, err error) {
	defer refusePanic(&err)
	u, err := parse(File{defaultName, text}, new(size))
	if err != nil {
		return nil, Style{}, err
	}
	style := u.style()
	if _, err := options.InterpretUnlinkedOptions(u.Result); err != nil {
		return nil, Style{}, err
	}
	u.markMapEntries()
	return tidy(u.FileDescriptorProto()), style, nil
}

// IsDescriptor reports whether text is in the base64 form.
func IsDescriptor(text string) bool {
	_, ok := decodeBase64(text)
	return ok
}

// decodeBase64 tells the forms apart: every statement of a .proto file holds a
// character outside base64's alphabet, though a comment need not.
func decodeBase64(text string) ([]byte, bool) {
	text = strings.TrimSpace(text)
	if text == "" || text[0] == '/' {
		return nil, false
	}
	wire, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	return wire, err == nil
}

// A unit is a parsed file that is not yet linked.
type unit struct {
	parser.Result
	// mapEntries are the messages that the text gave "option map_entry = true".
	// The registry prints maps so, but the compiler refuses the option: it is
	// taken out for linking and put back afterwards.
	mapEntries map[ast.Node]bool
	jsonNames  []string // the fields that had a json_name in a descriptor
}

// parse adds the file to the size of its schema.
func parse(file File, total *size) (unit, error) {
	if err := total.addFile(file.Text); err != nil {
		return unit{}, err
	}
	if wire, ok := decodeBase64(file.Text); ok {
		return parseDescriptor(file.Name, wire, total)
	}
	if err := total.addText(file); err != nil {
		return unit{}, err
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(file.Name, strings.NewReader(file.Text), handler)
	if err != nil {
		return unit{}, explain(file.Text, err)
	}
	u := unit{mapEntries: map[ast.Node]bool{}}
	for _, decl := range tree.Decls {
		if message, ok := decl.(*ast.MessageNode); ok {
			u.takeMapEntryOptions(message)
		}
	}
	if u.Result, err = parser.ResultFromAST(tree, true, handler); err != nil {
		return unit{}, explain(file.Text, err)
	}
	return u, total.addNames(u.FileDescriptorProto())
}

func parseDescriptor(name string, wire []byte, total *size) (unit, error) {
	file := &descriptorpb.FileDescriptorProto{}
	wire = withoutSourceInfo(wire)
	if err := total.addWire(wire, file.ProtoReflect().Descriptor(), 0); err != nil {
		return unit{}, err
	}
	if err := (proto.UnmarshalOptions{RecursionLimit: maxNesting}).Unmarshal(wire, file); err != nil {
		return unit{}, fmt.Errorf("%s: neither .proto text nor a base64 descriptor within the limit of %d levels of nesting: %w", name, maxNesting, err)
	}
	if len(file.ProtoReflect().GetUnknown()) > 0 {
		return unit{}, fmt.Errorf("%s: neither .proto text nor a base64 descriptor: it has fields that FileDescriptorProto lacks", name)
	}
	file.Name = &name
	if err := total.addNames(file); err != nil {
		return unit{}, err
	}
	jsonNames := statedJSONNames(file)
	eachField(file, func(field *descriptorpb.FieldDescriptorProto) {
		if field.JsonName == nil { // the linker would read it as a custom, empty name
			field.JsonName = proto.String(defaultJSONName(field.GetName()))
		}
	})
	return unit{Result: parser.ResultWithoutAST(file), jsonNames: jsonNames}, nil
}

// withoutSourceInfo removes, in place, the field of a file's descriptor that holds its comments and positions.
func withoutSourceInfo(wire []byte) []byte {
	kept := wire[:0]
	for {
		number, _, length := protowire.ConsumeField(wire)
		if length < 0 { // the end, or damage for the decoder to report
			return append(kept, wire...)
		}
		if number != sourceInfoTag {
			kept = append(kept, wire[:length]...)
		}
		wire = wire[length:]
	}
}

func (u unit) takeMapEntryOptions(message *ast.MessageNode) {
	message.Decls = slices.DeleteFunc(message.Decls, func(decl ast.MessageElement) bool {
		switch decl := decl.(type) {
		case *ast.MessageNode:
			u.takeMapEntryOptions(decl)
		case *ast.OptionNode:
			name := decl.Name.Parts
			if len(name) == 1 && name[0].Value() == "map_entry" && decl.Val.Value() == ast.Identifier("true") {
				u.mapEntries[message] = true
				return true
			}
		}
		return false
	})
}

func (u unit) markMapEntries() {
	eachMessage(u.FileDescriptorProto().MessageType, func(message *descriptorpb.DescriptorProto) {
		if u.mapEntries[u.Node(message)] {
			if message.Options == nil {
				message.Options = &descriptorpb.MessageOptions{}
			}
			message.Options.MapEntry = proto.Bool(true)
		}
	})
}

func eachMessage(messages []*descriptorpb.DescriptorProto, visit func(*descriptorpb.DescriptorProto)) {
	for _, message := range messages {
		visit(message)
		eachMessage(message.NestedType, visit)
	}
}

func eachField(file *descriptorpb.FileDescriptorProto, visit func(*descriptorpb.FieldDescriptorProto)) {
	fields := slices.Clone(file.Extension)
	eachMessage(file.MessageType, func(message *descriptorpb.DescriptorProto) {
		fields = append(append(fields, message.Field...), message.Extension...)
	})
	for _, field := range fields {
		visit(field)
	}
}

func (u unit) importError(path, problem string) error {
	if tree := u.AST(); tree != nil {
		for _, decl := range tree.Decls {
			if node, ok := decl.(*ast.ImportNode); ok && node.Name.AsString() == path {
				return reporter.Errorf(tree.NodeInfo(node.Name), "import %q %s", path, problem)
			}
		}
	}
	return fmt.Errorf("%s: import %q %s", u.FileDescriptorProto().GetName(), path, problem)
}
