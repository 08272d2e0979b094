package jsonschema

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	lib "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/schemacar/schemacar/schema"
)

const (
	// origin makes names into the absolute URLs that the compiler needs. Nothing is fetched from it.
	origin   = "schemacar://references/"
	rootName = "(root)"
	// maxCompileCost allows about 8,000 subschemas. The compiler's time grows with the square of their number.
	maxCompileCost = 64_000_000
)

var errNotImported = errors.New("not imported")

// A file is the text of the root or of an import.
type file struct {
	document
	name  string // the same in every version: what others call it, or rootName
	label string // for messages
	url   string

	references []reference
	anchors    []string // pointers to each $dynamicAnchor
	schemas    int      // how many of its values could be subschemas
	rescans    int      // how many times it makes the compiler go over all of them
}

type reference struct {
	written, target string
	line            int
}

// files gives the compiler the root and its imports, and nothing else.
type files struct {
	root             *file
	byName, byURL    map[string]*file
	loaded           []*file
	schemas, rescans int
}

func readFiles(source schema.Source, draft *lib.Draft) (*files, error) {
	fs := &files{byName: map[string]*file{}, byURL: map[string]*file{}}
	var all []*file
	texts := map[string]string{}
	base := origin
	for i, s := range append([]schema.Source{source}, source.Imports...) {
		f := &file{name: strings.TrimSuffix(s.Name, "#"), label: cmp.Or(s.File, s.Name)}
		if text, ok := texts[f.name]; ok {
			if text != s.Text {
				return nil, f.errorAt(0, fmt.Sprintf("two different references have the name %q", f.name))
			}
			continue
		}
		var err *syntaxError
		if f.document, err = decode([]byte(s.Text), true); err != nil {
			return nil, f.errorAt(err.line, err.reason)
		}
		f.url = resolve(base, cmp.Or(f.name, rootName))
		if f.url == "" || fs.byURL[f.url] != nil {
			f.url = origin + "(" + strconv.Itoa(i) + ")"
		}
		fs.byURL[f.url], fs.byName[f.name] = f, f
		if i == 0 {
			fs.root, f.name, base = f, rootName, f.base()
		} else {
			texts[f.name] = s.Text
		}
		all = append(all, f)
	}
	for _, f := range all {
		if fs.byURL[f.base()] == nil {
			fs.byURL[f.base()] = f
		}
		s := survey{files: fs, file: f, base: f.base(), knowsDefs: f.settleDraft(draft), seen: map[string]bool{}}
		s.visit(f.value, f.at, nil, 0, ofKeywords)
	}
	return fs, nil
}

// resolve returns the URL that a reference means, with no fragment, or "" if it cannot be one.
func resolve(base, ref string) string {
	ref, _, _ = strings.Cut(ref, "#")
	u, err := url.Parse(base)
	if err != nil {
		return ""
	}
	if u, err = u.Parse(ref); err != nil {
		return ""
	}
	return u.String()
}

// base returns the URL that the file's relative references start from.
func (f *file) base() string {
	object, _ := f.value.(map[string]any)
	id, ok := object["$id"].(string)
	if !ok {
		id, _ = object["id"].(string)
	}
	return cmp.Or(resolve(f.url, id), f.url)
}

// settleDraft respells $schema for the compiler, and reports whether the draft has $defs.
func (f *file) settleDraft(draft *lib.Draft) bool {
	object, _ := f.value.(map[string]any)
	if declared, ok := object["$schema"].(string); ok {
		if named, err := draftOf(declared); err == nil {
			draft = named
			object["$schema"] = draft.String()
		} else if dialectNoise.ReplaceAllString(declared, "") == "" {
			object["$schema"] = draft.String() // json-schema.org/schema names no draft
		}
	}
	return draft == lib.Draft2019 || draft == lib.Draft2020
}

// Load is called by the compiler for each file that it needs.
func (fs *files) Load(address string) (any, error) {
	f := fs.byURL[address]
	if f == nil {
		return nil, errNotImported
	}
	fs.loaded = append(fs.loaded, f)
	fs.schemas += f.schemas
	fs.rescans += f.rescans
	if int64(fs.schemas)*int64(fs.schemas+2*fs.rescans) > maxCompileCost {
		return nil, f.errorAt(0, "the schema is past the limit on its number of subschemas and references")
	}
	return f.value, nil
}

func (fs *files) dynamicAnchors() []string {
	var locations []string
	for _, f := range fs.loaded {
		for _, anchor := range f.anchors {
			fragment := "#" + url.PathEscape(anchor[1:])
			locations = append(locations, f.url+fragment)
			if fs.byURL[f.base()] == f && f.base() != f.url && f != fs.root {
				locations = append(locations, f.base()+fragment)
			}
		}
	}
	slices.Sort(locations)
	return locations
}

// locate splits one of the compiler's locations. A built-in metaschema has no file.
func (fs *files) locate(location string) (*file, []string) {
	address, fragment, _ := strings.Cut(location, "#")
	tokens := strings.Split(fragment, "/")[1:]
	for i, token := range tokens {
		if plain, err := url.PathUnescape(token); err == nil {
			tokens[i] = unescapeToken.Replace(plain)
		}
	}
	return fs.byURL[address], tokens
}

// unresolved returns an error at the first reference to a location.
func (fs *files) unresolved(location, reason string) error {
	address, fragment, exact := strings.Cut(location, "#")
	for _, f := range fs.loaded {
		for _, ref := range f.references {
			target, part, _ := strings.Cut(ref.target, "#")
			if target == address && !exact || exact && part == fragment && fs.byURL[target] == fs.byURL[address] {
				return f.errorAt(ref.line, fmt.Sprintf("%q %s", ref.written, reason))
			}
		}
	}
	return fs.root.errorAt(0, fmt.Sprintf("%q %s", strings.TrimPrefix(strings.TrimPrefix(location, fs.root.url), origin), reason))
}

func (f *file) errorAt(line int, reason string) error {
	switch {
	case f.label != "" && line > 0:
		return fmt.Errorf("%s:%d: %s", f.label, line, reason)
	case f.label != "":
		return fmt.Errorf("%s: %s", f.label, reason)
	case line > 0:
		return &syntaxError{line, reason}
	}
	return errors.New(reason)
}

// nearest returns the line that tokens lead to, or the last one on the way.
func (at *position) nearest(tokens []string) int {
	for _, token := range tokens {
		if at.members[token] == nil {
			break
		}
		at = at.members[token]
	}
	return at.line
}
