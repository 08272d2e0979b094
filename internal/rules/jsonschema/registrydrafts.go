package jsonschema

import (
	"slices"
	"strings"

	lib "github.com/santhosh-tekuri/jsonschema/v6"
)

// The registry reads the drafts from 2019-09 on with another parser than the earlier
// ones. This file holds what that parser does not pass on to the check.

// overlooked holds the keywords that imply no family in those drafts.
var overlooked = []string{"format", "then", "else", "additionalItems", "dependencies"}

// implies reports whether the registry finds a keyword in n.
func (n *node) implies(keyword string) bool {
	if n.DraftVersion >= 2019 && (slices.Contains(overlooked, keyword) || keyword == "properties" && len(n.Properties) == 0) {
		return false
	}
	return n.has(keyword) && n.DraftVersion >= laterKeywords[keyword]
}

func seenDependencies(n *node) []dependency {
	return slices.DeleteFunc(n.dependencies(), func(d dependency) bool { return d.legacy && !n.implies("dependencies") })
}

// lateKeywords are those of an object or array that came with draft 2019-09.
type lateKeywords struct {
	unevaluatedProperties, unevaluatedItems *lib.Schema
	minContains, maxContains                *int
}

// understood holds the keywords that the parser has a place for.
var understood = setOf(strings.Fields(`$schema $id $anchor $dynamicAnchor $vocabulary
	title description default deprecated readOnly writeOnly format type then else
	properties patternProperties additionalProperties unevaluatedProperties propertyNames required
	minProperties maxProperties dependentRequired dependentSchemas
	items prefixItems unevaluatedItems contains minContains maxContains minItems maxItems uniqueItems`))

// late returns the late keywords that the registry sees. A plain object or array loses
// them all if it has anything else beside them, even $defs or $comment.
func (all shapes) late(s *shape) lateKeywords {
	if s.DraftVersion < 2019 || all.of(s.node) == s && s.hasExtraKeyword() {
		return lateKeywords{}
	}
	late := lateKeywords{s.UnevaluatedProperties, s.UnevaluatedItems, s.MinContains, s.MaxContains}
	if s.Contains != nil && late.minContains == nil {
		late.minContains = new(1)
	}
	return late
}

func (n *node) hasExtraKeyword() bool {
	for keyword, value := range n.keywords {
		if members, _ := value.(map[string]any); !understood[keyword] && (keyword != "$defs" || len(members) > 0) {
			return true
		}
	}
	return false
}
