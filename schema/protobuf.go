package schema

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/schemacar/schemacar/internal/syntax/canon"
	"github.com/schemacar/schemacar/internal/syntax/protofile"
)

func (s Source) protoFile() protofile.File { return protofile.File{Name: s.Name, Text: s.Text} }

func (s Source) compile() (protoreflect.FileDescriptor, error) {
	var imports []protofile.File
	for _, imported := range s.Imports {
		imports = append(imports, imported.protoFile())
	}
	return protofile.Compile(s.protoFile(), imports)
}

func (s Source) protobufForm(normalize bool) (canon.Print, error) {
	file, err := s.compile()
	if err != nil {
		return canon.Print{}, err
	}
	return canon.Protobuf(file, normalize)
}

// protobufParts returns a function that reads the source or
// one of its imports. One compilation serves for all the files that it reaches.
func (s Source) protobufParts() func(Source) (parsed, error) {
	texts := map[string]string{}
	for _, imported := range s.Imports {
		if _, ok := texts[imported.Name]; !ok {
			texts[imported.Name] = imported.Text
		}
	}
	compiled := map[protofile.File]protoreflect.FileDescriptor{}
	var keep func(protofile.File, protoreflect.FileDescriptor)
	keep = func(key protofile.File, file protoreflect.FileDescriptor) {
		if compiled[key] != nil {
			return
		}
		compiled[key] = file
		for i := range file.Imports().Len() {
			imported := file.Imports().Get(i)
			if text, given := texts[imported.Path()]; given {
				keep(protofile.File{Name: imported.Path(), Text: text}, imported.FileDescriptor)
			}
		}
	}
	// On failure each part is compiled alone below, which finds the one at fault.
	if root, err := s.compile(); err == nil {
		keep(s.protoFile(), root)
	}
	return func(part Source) (p parsed, err error) {
		if p.file = compiled[part.protoFile()]; p.file == nil {
			part.Imports = s.Imports
			if p.file, err = part.compile(); err != nil {
				return p, err
			}
		}
		p.form, err = canon.Protobuf(p.file, false)
		return p, err
	}
}
