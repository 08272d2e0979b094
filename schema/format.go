package schema

import (
	"fmt"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/protofile"
)

// Format returns the text that the registry gives for its format parameter.
// Protobuf is a base64 descriptor for "serialized" and otherwise .proto text.
// A format that the type does not have gives the default text, as it does in
// the registry. One that only the registry can produce is an error.
func (s Source) Format(format string) (string, error) {
	typ, name := s.Language(), strings.ToLower(format)
	if name == "logical" || name == "resolved" && typ == Avro || name == "ignore_extensions" && typ == Protobuf {
		return "", fmt.Errorf("only the registry can give format %q of a schema of type %s", format, typ)
	}
	if typ != Protobuf || name != "serialized" && !protofile.IsDescriptor(s.Text) {
		return s.Text, nil
	}
	file, err := s.compile()
	if err != nil {
		return "", s.blame(err)
	}
	if name == "serialized" {
		return protofile.Serialize(file)
	}
	return protofile.Print(file)
}
