// Package protofile compiles Protobuf schemas in either form that a registry
// holds, .proto text or a base64 descriptor, and converts between the two.
// It never reads a file. Every function is safe for concurrent use.
package protofile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// defaultName is what the registry calls a file, which has no path there.
const defaultName = "default"

// maxPublicPaths bounds the chains of "import public" that lead from one file.
// The linker walks every chain for each name, and their number can double with
// each level.
const maxPublicPaths = 1000

// A File is an import path and its .proto text or base64 FileDescriptorProto.
// A descriptor's own file name is disregarded.
type File struct{ Name, Text string }

// Compile links root against imports and the registry's built-in files. A given
// file hides a built-in one, and of two with one name the first counts. A root
// with no name is called "default". Text keeps the lines of its declarations,
// and its errors read "name:line:column: what".
func Compile(root File, imports []File) (_ protoreflect.FileDescriptor, err error) {
	defer refusePanic(&err)
	c := compiler{given: map[string]string{}, linked: map[string]linker.File{}, publicPaths: map[string]int{}}
	for _, file := range imports {
		if _, ok := c.given[file.Name]; !ok {
			c.given[file.Name] = file.Text
		}
	}
	root.Name = cmp.Or(root.Name, defaultName)
	unit, err := parse(root, &c.size)
	if err != nil {
		return nil, err
	}
	return c.link(unit)
}

// refusePanic turns a panic into an error: the libraries assume descriptors
// that a compiler wrote, and ours come from outside.
func refusePanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("malformed Protobuf schema: %v", cause)
	}
}

type compiler struct {
	given       map[string]string
	linked      map[string]linker.File // nil while the file's imports are being linked
	publicPaths map[string]int
	symbols     linker.Symbols
	size        size
}

// load returns the file that from imports as name.
func (c *compiler) load(from unit, name string) (linker.File, error) {
	if file, seen := c.linked[name]; seen {
		if file == nil {
			return nil, from.importError(name, "is part of a cycle")
		}
		return file, nil
	}
	text, given := c.given[name]
	if !given {
		if !BuiltIn(name) {
			return nil, from.importError(name, "is not built in and no reference has that name")
		}
		return c.loadBuiltIn(name)
	}
	unit, err := parse(File{name, text}, &c.size)
	if err != nil {
		return nil, err
	}
	return c.link(unit)
}

func (c *compiler) link(u unit) (linker.File, error) {
	proto := u.FileDescriptorProto()
	name := proto.GetName()
	if err := checkEdition(strings.TrimPrefix(proto.GetEdition().String(), "EDITION_")); err != nil {
		return nil, err
	}
	c.linked[name] = nil
	var imports linker.Files
	paths := 0
	for _, path := range proto.Dependency {
		file, err := c.load(u, path)
		if err != nil {
			return nil, err
		}
		imports = append(imports, file)
		paths += c.publicPaths[path]
	}
	if paths > maxPublicPaths {
		return nil, fmt.Errorf("%s: past the limit of %d chains of public imports", name, maxPublicPaths)
	}
	for _, i := range proto.PublicDependency {
		c.publicPaths[name] += 1 + c.publicPaths[proto.Dependency[i]]
	}
	written := proto.Dependency
	for _, path := range impliedImports(proto, imports) {
		file, err := c.load(u, path)
		if err != nil {
			return nil, err
		}
		imports, proto.Dependency = append(imports, file), append(slices.Clip(proto.Dependency), path)
	}

	handler := reporter.NewHandler(nil)
	file, err := linker.Link(u.Result, imports, &c.symbols, handler)
	if err != nil {
		return nil, err
	}
	if _, err := options.InterpretOptions(file, handler); err != nil {
		return nil, err
	}
	if err := file.ValidateOptions(handler, &c.symbols); err != nil {
		return nil, err
	}
	u.markMapEntries()
	if u.AST() == nil || len(u.mapEntries) > 0 {
		// The parser has not checked these.
		if _, err := protodesc.NewFile(proto, linker.ResolverFromFile(file)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if u.AST() != nil {
		proto.SourceCodeInfo = u.lines()
		file.PopulateSourceCodeInfo()
		file.RemoveAST()
	}
	proto.Dependency = written // an import more would make it another schema for the registry
	c.linked[name] = file
	return file, nil
}
