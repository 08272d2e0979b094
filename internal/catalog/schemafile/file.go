package schemafile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/internal/text/textfile"
	"github.com/schemacar/schemacar/internal/text/yamljson"
	"github.com/schemacar/schemacar/schema"
)

// A File is a schema's file, read and scanned.
type File struct {
	Path string // as os.Open takes it
	Type schema.Type
	// Text is what to register. YAML has become JSON with the same lines, and a
	// $ref to the file's own name has lost that name, which no registry would know.
	Text string
	// AsWritten is Text with such a $ref left alone.
	AsWritten string
	Err       error // why it cannot be used; it names the file

	at       string // the absolute path
	label    string // for messages
	isSchema bool   // its content says so, whether or not it is valid
	outline
	useOf    map[string]use // by name
	ownNames []string       // by which a JSON Schema refers to itself
}

// An outline is what a file offers to others, and what it needs of them.
type outline struct {
	defines   []string
	outermost int // how many of the first of defines are not inside another
	uses      []use
}

// maxName bounds a namespace or an $id, which every name below it copies. The parsers refuse a longer one.
const maxName = 1024

// A use is a name that a file does not define itself.
type use struct {
	name string
	// alias is what else a file may define to be the one: the Avro name without
	// the namespace around it, or the $id that a $ref stands for.
	alias   string
	line    int  // 0 if it is not known
	builtIn bool // the registry supplies it
}

// Defines returns the full names of an Avro file's types, the outermost first, or a JSON Schema's $id.
func (f *File) Defines() []string { return f.defines }

// Needs returns the names that the file's direct references would have, in the order of their first use.
func (f *File) Needs() (names []string) {
	for _, u := range f.uses {
		if !u.builtIn {
			names = append(names, u.name)
		}
	}
	return names
}

// read reads the file with a path, and the absolute form of that, as a type or as the one that it seems to be.
func (c *Commit) read(path, at string, as schema.Type) *File {
	f := &File{Path: path, Type: cmp.Or(as, TypeOf(path)), at: at}
	var content io.ReadCloser
	if content, f.label, f.Err = c.open(path, at); f.Err != nil {
		f.isSchema = f.Type != ""
		return f
	}
	defer content.Close()
	var raw bytes.Buffer
	if f.Text, f.Err = textfile.ReadFrom(f.label, io.TeeReader(content, &raw)); f.Err == nil {
		f.Err = f.scan(as)
	}
	f.useOf = make(map[string]use, len(f.uses))
	for _, u := range f.uses {
		f.useOf[u.name] = u
	}
	if f.Err != nil {
		f.salvage(raw.Bytes(), as)
	}
	return f
}

func (f *File) scan(as schema.Type) (err error) {
	switch {
	case ending(f.Path) == ".avdl":
		return fmt.Errorf("%s is Avro IDL, which no registry takes: make .avsc files of it with `java -jar avro-tools.jar idl2schemata FILE DIR`", f.label)
	case strings.TrimSpace(f.Text) == "":
		return fmt.Errorf("%s is empty", f.label)
	case f.Type == schema.Custom:
		f.isSchema, f.AsWritten = true, f.Text
		return nil
	case f.Type == schema.Protobuf:
		f.isSchema, f.AsWritten, f.uses = true, f.Text, protoImports(f.Text)
		return nil
	case yamljson.IsYAML(f.Path):
		if f.Text, err = yamljson.Convert(f.Text); err != nil {
			return fmt.Errorf("%s, %w", f.label, err)
		}
	}
	f.AsWritten = f.Text
	root, err := jsontree.Read(jsontree.WithoutComments(f.Text))
	if err != nil { // which the format's own parser reports
		f.salvage([]byte(f.Text), as)
	} else if seems := typeOfContent(root); seems != "" && as == "" && f.Type != schema.Avro {
		f.isSchema, f.Type = true, seems
	} else {
		f.isSchema = seems != "" || f.Type == schema.Avro
	}
	switch {
	case f.Type == "":
		return fmt.Errorf("%s does not end in .avsc, .proto, .json or .yaml: give its type (--type avro, protobuf or json)", f.label)
	case isEnvelope(f.Text):
		return fmt.Errorf("%s is %w", f.label, ErrEnvelope)
	case root == nil:
	case f.Type == schema.Avro:
		f.outline = avroOutline(root)
	default:
		f.scanJSON(root)
	}
	return nil
}

// salvage takes the name from a file that cannot be parsed. A reference then
// leads to this file and its fault, and not silently to a copy further away.
func (f *File) salvage(content []byte, as schema.Type) {
	f.isSchema = f.isSchema || seemsSchema(f.Path, content)
	members := gjson.GetManyBytes(content, "name", "namespace", "$id", "type")
	if f.Type == schema.JSON && as == "" && members[3].Str == "record" {
		f.Type = schema.Avro
	}
	if name := members[0].Str; f.Type == schema.Avro && name != "" {
		f.defines, f.outermost = []string{fullName(name, members[1].Str)}, 1
	} else if id := members[2].Str; f.Type == schema.JSON && id != "" {
		f.defines, f.outermost = []string{resolve("", strings.TrimSuffix(id, "#"))}, 1
	}
}

// ErrEnvelope is the error of a file that only wraps a schema. Its text is kept.
var ErrEnvelope = errors.New("a request or an answer of the registry's API, not a schema: take the schema out with `jq -r .schema`")

// isEnvelope reports whether a text only wraps a schema. As a JSON Schema it would allow everything.
func isEnvelope(text string) bool {
	if !strings.HasPrefix(strings.TrimSpace(text), "{") || gjson.Get(text, "schema").Type != gjson.String {
		return false
	}
	return !slices.ContainsFunc(gjson.GetMany(text, "$schema", "$ref", "type", "properties"), gjson.Result.Exists)
}

func (f *File) folder() string { return filepath.Dir(f.at) }

// where names the place of a use, for a message.
func (f *File) where(u use) string {
	if u.line == 0 {
		return f.label
	}
	return fmt.Sprintf("%s:%d", f.label, u.line)
}
