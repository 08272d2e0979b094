// Package schemafile reads a schema and what it refers to from files, as they
// are on disk or as they were in a Git commit.
package schemafile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/text/textfile"
	"github.com/schemacar/schemacar/schema"
)

// A Ref binds a name that a schema uses (an import path, a type name or a $ref) to a file.
type Ref struct{ Name, File string }

// UnmarshalText reads NAME=FILE. It cuts at the last equals sign, since a name can be a URL.
func (r *Ref) UnmarshalText(text []byte) error {
	at := strings.LastIndexByte(string(text), '=')
	if at < 1 || at == len(text)-1 {
		return fmt.Errorf("%q is not NAME=FILE", text)
	}
	r.Name, r.File = string(text[:at]), string(text[at+1:])
	return nil
}

// A Loader reads schemas.
type Loader struct {
	Type        schema.Type // empty takes it from the file's ending
	Refs        []Ref
	ImportPaths []string // where else Protobuf imports may be
	Commit      *Commit  // nil reads the disk
}

// ParseType returns the type of a name in any letter case, and none for an empty one.
func ParseType(name string) (schema.Type, error) {
	switch t := schema.Type(strings.ToUpper(name)); t {
	case "", schema.Avro, schema.Protobuf, schema.JSON:
		return t, nil
	}
	return "", fmt.Errorf("unknown type %q: use avro, protobuf or json", name)
}

// TypeOf returns the type that a file's ending stands for, or none.
func TypeOf(path string) schema.Type {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".avsc", ".avro":
		return schema.Avro
	case ".proto":
		return schema.Protobuf
	case ".json":
		return schema.JSON
	}
	return ""
}

// Load reads a schema with its references. The error is fs.ErrNotExist only if
// the file itself is missing.
func (l Loader) Load(path string) (schema.Source, error) {
	source, err := l.Commit.read(path)
	if err != nil {
		return schema.Source{}, err
	}
	if source.Type = cmp.Or(l.Type, TypeOf(path)); source.Type == "" {
		return schema.Source{}, fmt.Errorf("%s does not end in .avsc, .proto or .json: give --type avro, protobuf or json", path)
	}
	if strings.TrimSpace(source.Text) == "" {
		return schema.Source{}, fmt.Errorf("%s is empty", source.File)
	}
	if isEnvelope(source.Text) {
		return schema.Source{}, fmt.Errorf("%s is a request or an answer of the registry's API, not a schema: take the schema out with `jq -r .schema`", source.File)
	}
	refs := map[string]string{}
	for _, ref := range l.Refs {
		if _, twice := refs[ref.Name]; twice {
			return schema.Source{}, fmt.Errorf("reference %q is given twice", ref.Name)
		}
		refs[ref.Name] = ref.File
	}
	if source.Type == schema.Protobuf {
		source.Imports, err = l.imports(path, source, refs)
		return source, err
	}
	for _, ref := range l.Refs {
		imported, err := l.Commit.read(ref.File)
		if l.Commit != nil && errors.Is(err, fs.ErrNotExist) {
			continue // it is newer than the commit; if the schema needs it, parsing says so
		} else if err != nil {
			return schema.Source{}, refError(ref.Name, err)
		}
		imported.Name, imported.Type = ref.Name, source.Type
		source.Imports = append(source.Imports, imported)
	}
	return source, nil
}

// isEnvelope reports whether a text only wraps a schema. As a JSON Schema it would allow everything.
func isEnvelope(text string) bool {
	if !strings.HasPrefix(strings.TrimSpace(text), "{") || gjson.Get(text, "schema").Type != gjson.String {
		return false
	}
	return !slices.ContainsFunc(gjson.GetMany(text, "$schema", "$ref", "type", "properties"), gjson.Result.Exists)
}

// refError keeps only the text of err, so that a missing reference is not taken for a missing schema.
func refError(name string, err error) error {
	return fmt.Errorf("reference %q: %s", name, err.Error())
}

func readDisk(path string) (schema.Source, error) {
	text, err := textfile.Read(path)
	return schema.Source{File: path, Text: text}, err
}
