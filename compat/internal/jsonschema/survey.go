package jsonschema

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A survey goes over a file once, to point references at imports by name and to price its compilation.
type survey struct {
	files     *files
	file      *file
	base      string
	knowsDefs bool
	seen      map[string]bool
}

// A content says what the members of an object are.
type content int

const (
	ofKeywords content = iota
	ofNames
	ofData // which stays as it is, and counts since a $ref can make a schema of it
)

// visit takes the length of the pointer to value.
func (s *survey) visit(value any, at *position, tokens []string, length int, in content) {
	switch value := value.(type) {
	case bool:
		if last := len(tokens) - 1; last < 0 || tokens[last] != "additionalProperties" { // where it is compiled to a flag
			s.file.schemas += 1 + length/128
		}
	case []any:
		for i, item := range value {
			s.visit(item, at.members[strconv.Itoa(i)], append(tokens, strconv.Itoa(i)), length+4, in)
		}
	case map[string]any:
		s.file.schemas += 1 + length/128
		for _, key := range slices.Sorted(maps.Keys(value)) {
			text, isText := value[key].(string)
			below := ofKeywords
			switch {
			case isText && in == ofKeywords:
				value[key] = s.keyword(key, text, at.members[key].line, tokens)
			case isText && in == ofData && key == "$ref":
				s.file.rescans += 8
			case in == ofData || in == ofKeywords && slices.Contains(dataKeywords, key):
				below = ofData
			case in == ofKeywords && slices.Contains(nameKeywords, key):
				below = ofNames
			}
			s.visit(value[key], at.members[key], append(tokens, key), length+1+len(key), below)
		}
	}
}

var (
	dataKeywords = []string{"const", "default", "enum", "examples"}
	nameKeywords = []string{"$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"}
)

// keyword notes a keyword that holds text, and returns the text to compile.
func (s *survey) keyword(key, text string, line int, tokens []string) string {
	switch key {
	case "$id", "id", "$anchor":
		s.file.rescans++
	case "$dynamicAnchor":
		s.file.rescans++
		if s.file.schemas*s.file.rescans < maxCompileCost {
			s.file.anchors = append(s.file.anchors, pointer(tokens))
		}
	case "$ref", "$dynamicRef", "$recursiveRef", "$schema":
		name, fragment, _ := strings.Cut(text, "#")
		ref := reference{written: text, line: line}
		if imported := s.files.byName[name]; imported != nil && name != "" {
			name = imported.url
			text = name + "#" + fragment
		}
		ref.target = resolve(s.base, name) + "#" + fragment
		s.file.references = append(s.file.references, ref)
		declared := strings.HasPrefix(fragment, "/definitions/") || s.knowsDefs && strings.HasPrefix(fragment, "/$defs/")
		if fragment != "" && !declared && !s.seen[text] {
			s.seen[text] = true
			s.file.rescans += 8
		}
	}
	return text
}
