package canon

import (
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// A Tree is a form that can be walked, to find where two of them differ. The zero Tree is the lack of one.
type Tree struct{ root value }

// AvroTree returns the form that Avro hashes, or with imports the one that AvroInlined does.
func AvroTree(text string, imports []string, normalize bool) (Tree, error) {
	walk := avroWalk{normalize: normalize}
	v, err := walk.read(text, imports)
	if err != nil {
		return Tree{}, err
	}
	var form strings.Builder
	walk.writer = writer{&form}
	if walk.schema(v, ""); walk.err != nil {
		return Tree{}, walk.err
	}
	return treeOf(form.String()), nil
}

// JSONTree returns the form of a JSON document.
func JSONTree(text string) (Tree, error) {
	v, _, err := readJSON(&jsontree.Reader{Limit: jsontree.MaxValues}, text)
	return Tree{v}, err
}

// TextTree returns the form of a text in a language that we do not know.
func TextTree(text string) Tree { return Tree{&jsontree.Value{Shape: jsontree.String, Text: text}} }

// Trees returns the forms of the metadata and the rule set.
func (c Contract) Trees() (metadata, rules Tree) {
	present := func(part value) Tree {
		if empty(part) {
			return Tree{}
		}
		return Tree{part}
	}
	return present(c.metadata), present(c.rules)
}

// Tree returns the file's descriptor, with types by their short names. Text and a descriptor
// spell custom options in ways that only their imports can relate, so those are left out unless asked for.
func (u Unlinked) Tree(normalize, customOptions bool) (Tree, error) {
	file := proto.CloneOf(u.file)
	reduceFile(file, normalize)
	eachTypeName(file, func(_ protoreflect.FullName, name *string) { *name = shortName(*name) })
	eachElement(file, func(_ protoreflect.FullName, element proto.Message) {
		if field, ok := element.(*descriptorpb.FieldDescriptorProto); ok && field.TypeName != nil {
			field.Type = nil // text does not tell a message from an enum
		}
	})
	text, err := protojson.MarshalOptions{UseProtoNames: true, AllowPartial: true}.Marshal(file)
	if err != nil {
		return Tree{}, err
	}
	tree, err := JSONTree(string(text))
	if err == nil {
		tidyDescriptor(tree.root, customOptions)
	}
	return tree, err
}

// tidyDescriptor drops options that hold nothing, and calls a field's type "type" whatever it is.
func tidyDescriptor(v value, customOptions bool) {
	for _, item := range v.Items {
		if tidyDescriptor(item, customOptions); item.Key == "type_name" {
			item.Key = "type" // no other member of a field sorts between the two
		}
	}
	v.Items = without(v, func(member value) bool {
		return member.Key == "options" && len(member.Items) == 0 || member.Key == "uninterpreted_option" && !customOptions
	}).Items
}

// IsDescriptor reports whether the file came in the base64 form.
func (u Unlinked) IsDescriptor() bool { return u.style.Descriptor }

// treeOf reads what a writer has written.
func treeOf(form string) Tree {
	var read func() value
	read = func() value {
		v := &jsontree.Value{Shape: jsontree.Array}
		switch form[0] {
		case '"':
			digits, rest, _ := strings.Cut(form[1:], ":")
			length, _ := strconv.Atoi(digits)
			v.Shape, v.Text, form = jsontree.String, rest[:length], rest[length:]
		case '{':
			v.Shape = jsontree.Object
			fallthrough
		case '[':
			for form = form[1:]; form[0] != ']' && form[0] != '}'; form = form[1:] {
				var key string
				if v.Shape == jsontree.Object {
					key = read().Text
				}
				item := read()
				item.Key, v.Items = key, append(v.Items, item)
			}
			form = form[1:]
		default: // a literal, which stands in an array or an object
			end := strings.IndexByte(form, ',')
			v.Shape, v.Text, form = jsontree.Number, form[:end], form[end:]
		}
		return v
	}
	return Tree{read()}
}
