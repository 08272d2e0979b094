package main

import (
	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog/schemafile"
)

// schemaFileFlags say how a command reads a schema file.
type schemaFileFlags struct {
	Type         string           `placeholder:"TYPE" help:"avro, protobuf or json. Default: by the file's ending: .avsc, .proto, .json or .yaml."`
	Ref          []schemafile.Ref `sep:"none" placeholder:"NAME=FILE" help:"The file of an import path, Avro type name or $ref that the schema uses, in place of the one that is found. Repeatable."`
	ImportPath   []string         `short:"I" sep:"none" placeholder:"DIR" help:"Another folder in which to look for imports, Avro types and $refs. Repeatable."`
	Dialect      string           `placeholder:"DRAFT" help:"The draft of a JSON Schema whose $schema is missing or names no draft. Default: the subject's, else draft-07."`
	AssertFormat bool             `help:"Take JSON Schema's \"format\" as a rule, not a note."`
}

func (f schemaFileFlags) loader() (schemafile.Loader, error) {
	language, err := schemafile.ParseType(f.Type)
	return schemafile.Loader{Type: language, Refs: f.Ref, ImportPaths: f.ImportPath}, badInput(err)
}

func (f schemaFileFlags) options() compat.Options {
	return compat.Options{Dialect: f.Dialect, AssertFormat: f.AssertFormat}
}
