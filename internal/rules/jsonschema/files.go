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

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/schema"
)

const (
	// origin makes names into the absolute URLs that the compiler needs. Nothing is fetched from it.
	origin   = "schemacar://references/"
	rootName = "(root)"
	// maxCompileCost allows about 8,000 subschemas. The compiler's time grows with the square of their number.
	maxCompileCost = 64_000_000
	maxChecks      = 50_000
	// maxValues is for a schema with its imports. Two such schemas fit the sidecar's memory.
	maxValues = 100_000
	// maxURL bounds the name of an import and each $id, which every reference below it copies.
	maxURL = 1024
)

var (
	errNotImported = errors.New("not imported")
	longURL        = fmt.Sprintf("the name of a reference, or an $id, is past the limit of %d bytes", maxURL)
)

// A file is the text of the root or of an import.
type file struct {
	tree     *jsontree.Value // sorted
	document                 // once the compiler has asked for it
	name     string          // the same in every version: what others call it, or rootName
	label    string          // for messages
	url      string

	references []reference
	anchors    []string // pointers to each $dynamicAnchor
	schemas    int      // how many of its values could be subschemas
}

type reference struct {
	written, target string
	line            int
	at              *jsontree.Value
}

// files gives the compiler the root and its imports, and nothing else.
type files struct {
	draft         *lib.Draft // of a file that names none
	draftAssumed  bool       // no option gave it
	root          *file
	byName, byURL map[string]*file
	loaded        []*file

	// What the loaded files cost.
	schemas   int
	rescans   int // how many times they make the compiler go over all the schemas
	checks    int // of values against the metaschema, each of which may leave errors in memory
	exponents int
}

func readFiles(source schema.Source, draft *lib.Draft, assumed bool) (*files, error) {
	reader := jsontree.Reader{Limit: maxValues}
	fs := &files{draft: draft, draftAssumed: assumed, byName: map[string]*file{}, byURL: map[string]*file{}}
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
		var err error
		if f.tree, err = reader.Read(s.Text); err != nil {
			return nil, f.blame(err)
		}
		f.tree.Sort()
		f.url = resolve(base, cmp.Or(f.name, rootName))
		if f.url == "" || fs.byURL[f.url] != nil {
			f.url = origin + "(" + strconv.Itoa(i) + ")"
		}
		if len(f.url) > maxURL || len(f.base()) > maxURL {
			return nil, f.errorAt(0, longURL)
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
	}
	return fs, nil
}

// resolve returns the URL that a reference means, with no fragment, or "" if it cannot be one.
// A base such as urn:x:y has no path for a relative reference to start from, so that starts at origin.
func resolve(base, ref string) string {
	if ref, _, _ = strings.Cut(ref, "#"); ref != "" && pathless(base) {
		base = origin
	}
	u, err := url.Parse(base)
	if err != nil {
		return ""
	}
	if u, err = u.Parse(ref); err != nil {
		return ""
	}
	return u.String()
}

func pathless(base string) bool {
	u, err := url.Parse(base)
	return err == nil && u.Opaque != ""
}

// base returns the URL that the file's relative references start from.
func (f *file) base() string {
	id, ok := f.tree.GetString("$id")
	if !ok {
		id, _ = f.tree.GetString("id")
	}
	return cmp.Or(resolve(f.url, id), f.url)
}

// Load is called by the compiler for each file that it needs.
func (fs *files) Load(address string) (any, error) {
	f := fs.byURL[address]
	if f == nil {
		return nil, errNotImported
	}
	if f.value != nil { // by its other address; the survey must not respell it twice
		fs.schemas += f.schemas
		return f.value, fs.tooLarge(f)
	}
	s := survey{files: fs, file: f, draft: fs.draft, seen: map[string]bool{}, resources: map[string]*resource{}}
	before := fs.schemas
	err := s.run()
	if err != nil {
		return nil, err
	}
	if f.value, err = f.convert(f.tree, 1); err != nil {
		return nil, f.blame(err)
	}
	fs.loaded, f.schemas, fs.exponents = append(fs.loaded, f), fs.schemas-before, fs.exponents+f.exponents
	if fs.exponents > maxExponents {
		return nil, f.errorAt(0, fmt.Sprintf("the numbers' exponents together are past the limit of %d", maxExponents))
	}
	return f.value, nil
}

func (fs *files) tooLarge(f *file) error {
	if int64(fs.schemas)*int64(fs.schemas+2*fs.rescans) > maxCompileCost || fs.checks > maxChecks {
		return f.errorAt(0, "the schema is past the limit on its number of subschemas, keywords and references")
	}
	return nil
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
		return fmt.Errorf("line %d: %s", line, reason)
	}
	return errors.New(reason)
}

// blame names the file in a jsontree.Error.
func (f *file) blame(err error) error {
	at, _ := errors.AsType[jsontree.Error](err)
	return f.errorAt(at.Line, at.Cause.Error())
}

// place returns the line that tokens lead to from a value of the file, or the last one on the way.
func (f *file) place(from *jsontree.Value, tokens []string) verdict.Place {
	at, _ := nearest(from, tokens)
	return verdict.Place{File: f.label, Line: int(at.Line)}
}
