// Package schemafile reads schemas from files, as they are on disk or as they
// were in a Git commit, and finds the files that they refer to.
package schemafile

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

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

// A Loader says how to read schemas.
type Loader struct {
	Type        schema.Type // empty takes it from the file
	Refs        []Ref       // which win over what could be found
	ImportPaths []string    // where else references may be
	Commit      *Commit     // nil reads the disk
	// Prefer may pick one of several files that fit a name that a file uses. It may be nil, or return nil.
	Prefer func(user *File, rivals []*File) *File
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
	switch ending(path) {
	case ".avsc", ".avro":
		return schema.Avro
	case ".proto":
		return schema.Protobuf
	case ".json", ".yaml", ".yml":
		return schema.JSON
	}
	return ""
}

// ending returns a file's ending in lower case. A name such as 1.0.0 has none.
func ending(path string) string {
	if ext := filepath.Ext(path); strings.Trim(ext, ".-0123456789") != "" {
		return strings.ToLower(ext)
	}
	return ""
}

// Load reads a schema with its references. The error is fs.ErrNotExist only if
// the file itself is missing.
func (l Loader) Load(path string) (schema.Source, error) {
	t := l.Tree(filepath.Dir(path))
	f := t.File(path, l.Type)
	if f.Type == schema.Protobuf && len(f.Needs()) > 0 {
		// The file's own tree comes first for indirect imports too: the import paths are
		// shared by old and new files, and must not hide a change in what each has beside it.
		var err error
		if t.firstRoots, err = t.roots(f.folder()); err != nil {
			return schema.Source{}, err
		}
	}
	source, err := t.Source(f, l.Refs...)
	if _, ok := errors.AsType[unfound](err); ok {
		err = fmt.Errorf("%w\nadd a folder to search with --import-path DIR, or name a file with --ref or --old-ref NAME=FILE", err)
	}
	return source, err
}
