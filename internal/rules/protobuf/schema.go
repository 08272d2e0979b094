// Package protobuf compares Protobuf schemas in three ways: as the registry
// does, by what happens to the data, and by buf's levels of breaking changes.
package protobuf

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/protofile"
	"github.com/schemacar/schemacar/schema"
)

type (
	descriptor = protoreflect.Descriptor
	file       = protoreflect.FileDescriptor
	message    = protoreflect.MessageDescriptor
	field      = protoreflect.FieldDescriptor
	enum       = protoreflect.EnumDescriptor
	enumValue  = protoreflect.EnumValueDescriptor
)

// A Schema is a compiled file with its imports. It never changes after Parse.
type Schema struct {
	root    file
	files   []file                   // the root, then every direct and indirect import
	sources map[string]schema.Source // by import path; built-in imports have none
	// declared holds the messages, enums, extensions and services of all files.
	declared   map[protoreflect.FullName]descriptor
	extensions map[protoreflect.FullName][]field // by the message that they extend
	types      protoregistry.Types
}

// Parse compiles .proto text or a base64 descriptor.
func Parse(source schema.Source) (*Schema, error) {
	s := &Schema{
		sources:    map[string]schema.Source{},
		declared:   map[protoreflect.FullName]descriptor{},
		extensions: map[protoreflect.FullName][]field{},
	}
	var imports []protofile.File
	for _, imported := range source.Imports {
		imports = append(imports, protofile.File{Name: imported.Name, Text: imported.Text})
		s.sources[imported.Name] = imported
	}
	root, err := protofile.Compile(protofile.File{Name: source.Name, Text: source.Text}, imports)
	if err != nil {
		return nil, inUsersFile(source, err)
	}
	if root, err = relinked(root); err != nil {
		return nil, err
	}
	s.root = root
	s.sources[root.Path()] = source
	s.files = []file{root}
	seen := map[string]bool{root.Path(): true}
	for i := 0; i < len(s.files); i++ {
		for imported := range each(s.files[i].Imports()) {
			if !seen[imported.Path()] {
				seen[imported.Path()] = true
				s.files = append(s.files, imported.FileDescriptor)
			}
		}
		for _, d := range declarations(s.files[i]) {
			if err := s.declare(d); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

// File returns the compiled file.
func (s *Schema) File() protoreflect.FileDescriptor { return s.root }

// Types returns the messages and extensions of the file and its imports.
func (s *Schema) Types() *protoregistry.Types { return &s.types }

// inUsersFile names the file of a compiler's error as the user knows it, not by its import path.
func inUsersFile(source schema.Source, err error) error {
	placed, ok := errors.AsType[reporter.ErrorWithPos](err)
	if !ok {
		return err
	}
	at := placed.GetPosition()
	if i := slices.IndexFunc(source.Imports, func(s schema.Source) bool { return s.Name == at.Filename }); i >= 0 {
		source = source.Imports[i]
	}
	if name := cmp.Or(source.File, source.Name); name != "" {
		return fmt.Errorf("%s:%d:%d: %w", name, at.Line, at.Col, placed.Unwrap())
	}
	return fmt.Errorf("line %d, column %d: %w", at.Line, at.Col, placed.Unwrap())
}

func (s *Schema) declare(d descriptor) error {
	s.declared[d.FullName()] = d
	switch d := d.(type) {
	case message:
		if d.IsMapEntry() && mapField(d) == nil {
			return fmt.Errorf("%s has the option map_entry, and is the entry of no map", d.FullName())
		}
		return s.types.RegisterMessage(dynamicpb.NewMessageType(d))
	case field:
		extension, extended := dynamicpb.NewExtensionType(d), d.ContainingMessage().FullName()
		s.extensions[extended] = append(s.extensions[extended], extension.TypeDescriptor())
		return s.types.RegisterExtension(extension)
	}
	return nil
}

// fields returns the fields of m, then the extensions of it that s knows.
func (s *Schema) fields(m message) []field {
	return append(slices.Collect(each(m.Fields())), s.extensions[m.FullName()]...)
}

// field returns the field or extension of m with a number, or nil.
func (s *Schema) field(m message, number protoreflect.FieldNumber) field {
	if f := m.Fields().ByNumber(number); f != nil {
		return f
	}
	if extension, err := s.types.FindExtensionByNumber(m.FullName(), number); err == nil {
		return extension.TypeDescriptor()
	}
	return nil
}

// namesake returns what s declares under the name that d has in its own
// schema, or nil. A change of the root's package does not part the two.
func namesake[D descriptor](s *Schema, d D) D {
	found, ok := s.declared[d.FullName()].(D)
	if !ok {
		found, _ = s.declared[qualify(s.root, localName(d))].(D)
	}
	return found
}

func (s *Schema) isBuiltIn(d descriptor) bool {
	_, given := s.sources[d.ParentFile().Path()]
	return !given
}

// place returns the line of d. Built-in imports have no text that a user could
// open, so what they declare is placed at the root file.
func (s *Schema) place(d descriptor) verdict.Place {
	source, ok := s.sources[d.ParentFile().Path()]
	if !ok {
		return s.place(s.root)
	}
	if extension, ok := d.(protoreflect.ExtensionTypeDescriptor); ok {
		d = extension.Descriptor()
	}
	if m, ok := d.Parent().(message); ok && m.IsMapEntry() {
		d = mapField(m)
	} else if m, ok := d.(message); ok && m.IsMapEntry() {
		d = mapField(m)
	}
	locations := d.ParentFile().SourceLocations()
	location := locations.ByDescriptor(d)
	if _, ok := d.(file); ok {
		if statement := locations.ByPath(protoreflect.SourcePath{protofile.PackageTag}); statement.Path != nil {
			location = statement
		}
	}
	place := verdict.Place{File: cmp.Or(source.File, source.Name)}
	if locations.Len() > 0 {
		place.Line = location.StartLine + 1
	}
	return place
}

type schemaPair struct{ reader, writer *Schema }

// finding returns a finding placed at r in the reader and at w in the writer.
func (p schemaPair) finding(kind, path string, r, w descriptor, text, fix string) verdict.Finding {
	return verdict.Finding{Type: kind, Path: path, Message: text, Fix: fix, Reader: p.reader.place(r), Writer: p.writer.place(w)}
}

// each ranges over one of protoreflect's lists.
func each[T any](list interface {
	Len() int
	Get(int) T
}) iter.Seq[T] {
	return func(yield func(T) bool) {
		for i := range list.Len() {
			if !yield(list.Get(i)) {
				return
			}
		}
	}
}
