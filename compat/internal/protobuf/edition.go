package protobuf

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/schemacar/schemacar/schema"
)

// ErrUnsupported is the error of Parse for a file that may well be valid.
var ErrUnsupported = errors.New("only proto2, proto3 and edition 2023 can be compiled")

// unsupported returns ErrUnsupported if the source or an import is of a later edition.
func unsupported(source schema.Source) error {
	for _, s := range append([]schema.Source{source}, source.Imports...) {
		if edition := editionOf(s.Text); len(edition) == 4 && edition > "2023" {
			return fmt.Errorf("a file is of edition %s, and %w", edition, ErrUnsupported)
		}
	}
	return nil
}

var editionStatement = sync.OnceValue(func() *regexp.Regexp {
	const gap = `(?:\s|//[^\n]*\n|/\*(?:[^*]|\*+[^*/])*\*+/)*`
	return regexp.MustCompile(`^\x{FEFF}?` + gap + `edition` + gap + `=` + gap + `["'](\d+)["']`)
})

func editionOf(text string) string {
	if match := editionStatement().FindStringSubmatch(text); match != nil {
		return match[1]
	}
	var file descriptorpb.FileDescriptorProto
	if wire, err := base64.StdEncoding.DecodeString(text); err != nil || proto.Unmarshal(wire, &file) != nil {
		return ""
	}
	return strings.TrimPrefix(file.GetEdition().String(), "EDITION_")
}

// withRequiredFields returns root linked anew by the Protobuf library if a file
// has a field that an edition's feature makes required. The compiler's
// descriptors leave those out of RequiredNumbers, so no decoder would miss them.
func withRequiredFields(root file) (file, error) {
	var order []file // each after its imports
	seen, needed := map[string]bool{}, false
	var visit func(file)
	visit = func(f file) {
		seen[f.Path()] = true
		for imported := range each(f.Imports()) {
			if !seen[imported.Path()] {
				visit(imported.FileDescriptor)
			}
		}
		order = append(order, f)
		needed = needed || f.Syntax() == protoreflect.Editions && slices.ContainsFunc(declarations(f), func(d descriptor) bool {
			m, ok := d.(message)
			return ok && slices.ContainsFunc(slices.Collect(each(m.Fields())), isRequired)
		})
	}
	if visit(root); !needed {
		return root, nil
	}
	var files protoregistry.Files
	for _, f := range order {
		var err error
		if root, err = protodesc.NewFile(protodesc.ToFileDescriptorProto(f), &files); err != nil {
			return nil, err
		}
		if err := files.RegisterFile(root); err != nil {
			return nil, err
		}
	}
	return root, nil
}
