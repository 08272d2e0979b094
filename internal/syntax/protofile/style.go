package protofile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// A Style is how a file is written, where a compiler makes no difference and the
// registry does: it gives a file in another style another ID.
type Style struct {
	Descriptor bool     // the file is in the base64 form, which has only Syntax and JSONNames
	Syntax     bool     // it states its syntax
	JSONNames  []string // the fields that state a json_name, even the default one
	// Statements holds the options and reserved lists of each element, as written.
	Statements []string

	// ByHand is set for what the registry never prints unless it was sent so: an option
	// that is set part by part, or several things in one reserved statement.
	ByHand     bool
	ShortLists bool // an option's value has a list of one item
	Unsorted   bool // an element's options are not in the order of their names
	MapEntries bool // a map is spelled out as an entry message
}

// style must be called before the options are interpreted.
func (u unit) style() Style {
	file := u.FileDescriptorProto()
	s := Style{Descriptor: u.AST() == nil, Syntax: file.Syntax != nil, JSONNames: u.jsonNames, MapEntries: len(u.mapEntries) > 0}
	if s.Descriptor {
		return s
	}
	s.Syntax = u.AST().Syntax != nil || u.AST().Edition != nil
	s.addOptions("", file)
	_ = walk.DescriptorProtos(file, func(name protoreflect.FullName, element proto.Message) error {
		s.addOptions(name, element)
		switch node := u.Node(element).(type) {
		case *ast.MessageNode:
			addReserved(&s, name, node.Decls)
		case *ast.EnumNode:
			addReserved(&s, name, node.Decls)
		}
		return nil
	})
	slices.Sort(s.JSONNames)
	slices.Sort(s.Statements)
	return s
}

// The parser gives an option's value in braces as its tokens, with a space between them.
var (
	valueToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s,;:]+`)
	shortList  = regexp.MustCompile(`\[ (?:"(?:[^"\\]|\\.)*"|\S+) \]`)
)

// writtenOptions returns the options of an element that are not yet interpreted.
func writtenOptions(element proto.Message) []*descriptorpb.UninterpretedOption {
	m := element.ProtoReflect()
	options, _ := m.Get(m.Descriptor().Fields().ByName("options")).Message().Interface().(interface {
		GetUninterpretedOption() []*descriptorpb.UninterpretedOption
	})
	return options.GetUninterpretedOption()
}

func (s *Style) addOptions(name protoreflect.FullName, element proto.Message) {
	var written []string
	previous := ""
	for _, option := range writtenOptions(element) {
		var parts []string
		for _, part := range option.Name {
			parts = append(parts, part.GetNamePart())
		}
		if parts[0] == "json_name" {
			s.JSONNames = append(s.JSONNames, string(name))
		}
		s.ByHand = s.ByHand || len(parts) > 1
		s.ShortLists = s.ShortLists || shortList.MatchString(option.GetAggregateValue())
		s.Unsorted, previous = s.Unsorted || parts[0] < previous, parts[0]
		written = append(written, fmt.Sprintf("%q %q %d %d %g %q %q", parts, option.GetIdentifierValue(), option.GetPositiveIntValue(), option.GetNegativeIntValue(),
			option.GetDoubleValue(), option.StringValue, valueToken.FindAllString(option.GetAggregateValue(), -1)))
	}
	if len(written) > 0 {
		s.Statements = append(s.Statements, string(name)+" "+strings.Join(written, " "))
	}
}

func addReserved[Element ast.Node](s *Style, name protoreflect.FullName, body []Element) {
	for _, element := range body {
		if node, ok := ast.Node(element).(*ast.ReservedNode); ok && len(node.Commas) > 0 {
			s.ByHand = true
			s.Statements = append(s.Statements, fmt.Sprint(name, " reserved ", len(node.Commas)))
		}
	}
}

// statedJSONNames returns the fields of a descriptor that have a json_name.
func statedJSONNames(file *descriptorpb.FileDescriptorProto) []string {
	var names []string
	_ = walk.DescriptorProtos(file, func(name protoreflect.FullName, element proto.Message) error {
		if field, ok := element.(*descriptorpb.FieldDescriptorProto); ok && field.JsonName != nil {
			names = append(names, string(name))
		}
		return nil
	})
	slices.Sort(names)
	return names
}
