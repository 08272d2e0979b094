package protobuf

import (
	"slices"

	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// maxScanned is the most members among which one may be found by a scan.
const maxScanned = 64

// relinked returns root as the Protobuf library links it, where the compiler's
// own descriptors fall short. They leave a field that an edition's feature
// makes required out of RequiredNumbers, so no decoder would miss it, and they
// find a member by scanning, which makes comparing wide messages quadratic.
func relinked(root file) (file, error) {
	var order []file // each after its imports
	seen, required, wide := map[string]bool{}, false, false
	var visit func(file)
	visit = func(f file) {
		seen[f.Path()] = true
		for imported := range each(f.Imports()) {
			if !seen[imported.Path()] {
				visit(imported.FileDescriptor)
			}
		}
		order = append(order, f)
		for _, d := range declarations(f) {
			switch d := d.(type) {
			case message:
				wide = wide || d.Fields().Len() > maxScanned
				required = required || f.Syntax() == protoreflect.Editions && slices.ContainsFunc(slices.Collect(each(d.Fields())), isRequired)
			case enum:
				wide = wide || d.Values().Len() > maxScanned
			}
			wide = wide || d.Index() > maxScanned
		}
	}
	if visit(root); !required && !wide {
		return root, nil
	}
	again, err := link(order)
	if err != nil && !required { // the library refuses a little more, such as message sets
		return root, nil // only speed is lost
	}
	return again, err
}

func link(order []file) (last file, err error) {
	var files protoregistry.Files
	for _, f := range order {
		if last, err = protodesc.NewFile(protodesc.ToFileDescriptorProto(f), &files); err != nil {
			return nil, err
		}
		if err := files.RegisterFile(last); err != nil {
			return nil, err
		}
	}
	return last, nil
}
