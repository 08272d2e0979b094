package protofile

import (
	"slices"

	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// The numbers of fields in FileDescriptorProto, with which a source location's path begins.
const (
	PackageTag     = 2
	FileOptionsTag = 8
	sourceInfoTag  = 9
)

// lines returns where the file, its package, its options and its declarations
// begin. The compiler's own source info has every token and comment, and takes
// more memory than the rest of the file.
func (u unit) lines() *descriptorpb.SourceCodeInfo {
	info := new(descriptorpb.SourceCodeInfo)
	add := func(node ast.Node, path ...int32) {
		line := int32(u.AST().NodeInfo(node).Start().Line - 1)
		info.Location = append(info.Location, &descriptorpb.SourceCodeInfo_Location{Path: slices.Clone(path), Span: []int32{line, 0, 0}})
	}
	add(u.AST())
	fileOptions := (*descriptorpb.FileOptions)(nil).ProtoReflect().Descriptor().Fields()
	for _, decl := range u.AST().Decls {
		switch decl := decl.(type) {
		case *ast.PackageNode:
			add(decl, PackageTag)
		case *ast.OptionNode:
			if option := fileOptions.ByName(protoreflect.Name(decl.Name.Parts[0].Value())); option != nil {
				add(decl, FileOptionsTag, int32(option.Number()))
			}
		}
	}
	_ = walk.DescriptorProtosWithPath(u.FileDescriptorProto(), func(_ protoreflect.FullName, path protoreflect.SourcePath, element proto.Message) error {
		add(u.Node(element), path...)
		return nil
	})
	return info
}
