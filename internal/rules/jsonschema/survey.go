package jsonschema

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	lib "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// A survey goes over a file once, to mend it, to point references at imports by name, and to price its compilation.
type survey struct {
	*files
	file      *file
	draft     *lib.Draft
	house     string // the file's $schema, if nothing says which draft that stands for
	seen      map[string]bool
	resources map[string]*resource // by URL
}

func (s *survey) run() (err error) {
	if s.draft, err = s.settleDraft(s.file.tree.Find("$schema")); err != nil {
		return err
	}
	if err := s.visit(s.file.tree, s.file.url, nil, len(s.file.url), ofKeywords); err != nil {
		return err
	}
	return s.mendReferences()
}

// A content says what the members of an object are.
type content int

const (
	ofKeywords content = iota
	ofNames
	ofData // which stays as it is, and counts since a $ref can make a schema of it
)

// visit takes the URL that references start from, and the length of v's location.
func (s *survey) visit(v *jsontree.Value, base string, tokens []string, length int, in content) error {
	s.checks += len(tokens) / 4 // an error holds the way to its value
	if in != ofData {
		s.checks++
	}
	// A boolean is a schema too, except as additionalProperties, where it is compiled to a flag.
	if v.Shape == jsontree.Object || v.Shape == jsontree.Boolean && v.Key != "additionalProperties" {
		s.schemas += 1 + length/128
	}
	if in == ofKeywords {
		known := v.Shape == jsontree.Object && leadsToSubschema(tokens)
		if known {
			if _, err := s.settleDraft(v.Find("$schema")); err != nil {
				return err
			}
			if err := s.fitsAssumedDraft(v); err != nil {
				return err
			}
			mendKeywords(v)
		}
		base = s.rebase(v, base, known)
	} else if id := cmp.Or(v.Find("$id"), v.Find("id")); id != nil && in == ofData {
		length += len(id.Text) // if a $ref makes a schema of v, all below it copy this
	}
	if len(base) > maxURL {
		return s.file.errorAt(int(v.Line), longURL)
	}
	for i, item := range v.Items {
		token, below, isText := item.Key, ofKeywords, item.Shape == jsontree.String
		switch {
		case v.Shape == jsontree.Array:
			token, below = strconv.Itoa(i), in
		case isText && in == ofKeywords:
			s.keyword(item, base, tokens)
		case in == ofData || in == ofKeywords && slices.Contains(dataKeywords, token):
			below = ofData
			if isText && token == "$ref" {
				s.rescans += 8
			}
		case in == ofKeywords && slices.Contains(nameKeywords, token):
			below = ofNames
		}
		if err := s.visit(item, base, append(tokens, token), length+1+len(token), below); err != nil {
			return err
		}
	}
	return s.tooLarge(s.file)
}

// rebase returns the URL that the references in a subschema start from. Under a keyword that is not known, an $id names nothing.
func (s *survey) rebase(v *jsontree.Value, base string, known bool) string {
	id := v.Find("$id")
	if s.draft == lib.Draft4 {
		id = v.Find("id")
	}
	if id == nil || id.Shape != jsontree.String || !s.knowsDefs() && v.Find("$ref") != nil { // beside which the older drafts ignore all
		return base
	}
	spellOut(id, base)
	if known {
		s.identify(v, id, base)
	}
	return cmp.Or(resolve(base, id.Text), base)
}

// spellOut makes a relative $id or $ref absolute where the compiler would take it for a pathless base itself.
func spellOut(v *jsontree.Value, base string) {
	if name, _, _ := strings.Cut(v.Text, "#"); name != "" && pathless(base) {
		v.Text = cmp.Or(resolve(base, name), name) + v.Text[len(name):]
	}
}

func (s *survey) knowsDefs() bool { return s.draft == lib.Draft2019 || s.draft == lib.Draft2020 }

var (
	dataKeywords = []string{"const", "default", "enum", "examples"}
	nameKeywords = []string{"$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"}
	// schemaKeywords hold a subschema, or a list of them.
	schemaKeywords = strings.Fields(`additionalItems additionalProperties allOf anyOf contains else if items not
		oneOf prefixItems propertyNames then unevaluatedItems unevaluatedProperties`)
)

// leadsToSubschema reports whether a way from the root goes only through keywords that hold subschemas.
func leadsToSubschema(tokens []string) bool {
	for i := 0; i < len(tokens); i++ {
		if slices.Contains(nameKeywords, tokens[i]) {
			i++
		} else if strings.Trim(tokens[i], "0123456789") != "" && !slices.Contains(schemaKeywords, tokens[i]) {
			return false
		}
	}
	return true
}

// keyword notes a keyword that holds text, and respells a reference for the compiler.
func (s *survey) keyword(v *jsontree.Value, base string, tokens []string) {
	switch v.Key {
	case "$id", "id", "$anchor":
		s.rescans++
	case "$dynamicAnchor":
		s.rescans++
		s.file.anchors = append(s.file.anchors, pointer(tokens))
	case "$ref", "$dynamicRef", "$recursiveRef", "$schema":
		ref := reference{written: v.Text, line: int(v.Line), at: v}
		name, fragment, _ := strings.Cut(v.Text, "#")
		if imported := s.byName[name]; imported != nil && name != "" {
			v.Text = imported.url + "#" + fragment
		}
		spellOut(v, base)
		ref.target = resolve(base, v.Text) + "#" + fragment
		s.file.references = append(s.file.references, ref)
		declared := strings.HasPrefix(fragment, "/definitions/") || s.knowsDefs() && strings.HasPrefix(fragment, "/$defs/")
		if fragment != "" && !declared && !s.seen[v.Text] {
			s.seen[v.Text] = true
			s.rescans += 8
		}
	}
}
