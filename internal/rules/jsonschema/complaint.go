package jsonschema

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	lib "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/schemacar/schemacar/internal/rules/verdict"
)

// A complaint is one of the validator's errors in plain words.
type complaint struct {
	name    string
	keyword []string // the way from the subschema to the rule
	member  []string // the property to blame, if the value has it
	text    string   // goes on from "the value"
	fix     string   // for the author of a reader that must accept the value
}

// A measure is a length that a schema can bound.
type measure struct{ name, one, many string }

var (
	characters   = measure{"LENGTH_OUT_OF_RANGE", "character", "characters"}
	properties   = measure{"PROPERTY_COUNT_OUT_OF_RANGE", "property", "properties"}
	items        = measure{"ITEM_COUNT_OUT_OF_RANGE", "item", "items"}
	fittingItems = measure{"ITEM_COUNT_OUT_OF_RANGE", "item that fits `contains`", "items that fit `contains`"}
)

// describe returns at least one complaint for an error about a value.
func describe(k lib.ErrorKind, value any) []complaint {
	one := func(name, fix, format string, args ...any) []complaint {
		return []complaint{{name: name, keyword: k.KeywordPath(), text: fmt.Sprintf(format, args...), fix: fix}}
	}
	const widen = "give the reader a limit at least as wide as the writer's"
	bound := func(relation string, limit *big.Rat) []complaint {
		return one("NUMBER_OUT_OF_RANGE", widen, "is %s, and must be %s %s", brief(value), relation, decimal(limit))
	}
	size := func(m measure, got, limit int) []complaint {
		relation, unit := "at most", m.many
		if got < limit {
			relation = "at least"
		}
		if got == 1 {
			unit = m.one
		}
		return one(m.name, widen, "has %d %s, and must have %s %d", got, unit, relation, limit)
	}
	const list = "let the reader list every value that the writer allows"
	switch k := k.(type) {
	case *kind.Type:
		return one("WRONG_TYPE", "keep the type, let the reader take both, or put the new type in a property with a new name",
			"is %s, and must be of type %s", brief(value), strings.Join(k.Want, " or "))
	case *kind.Enum:
		return one("VALUE_NOT_LISTED", list, "is %s, and must be one of %s", brief(value), brief(k.Want))
	case *kind.Const:
		return one("VALUE_NOT_LISTED", list, "is %s, and must be %s", brief(value), brief(k.Want))
	case *kind.Format:
		return one("FORMAT_MISMATCH", "give the reader the writer's format, or none", "is %s, and must have the format %s", brief(value), k.Want)
	case *kind.Pattern:
		return one("PATTERN_MISMATCH", "give the reader a pattern that matches all that the writer allows", "is %s, and must match %s", brief(value), brief(k.Want))
	case *kind.Minimum:
		return bound("at least", k.Want)
	case *kind.Maximum:
		return bound("at most", k.Want)
	case *kind.ExclusiveMinimum:
		return bound("more than", k.Want)
	case *kind.ExclusiveMaximum:
		return bound("less than", k.Want)
	case *kind.MultipleOf:
		return one("NOT_A_MULTIPLE", "give the reader a multipleOf that divides the writer's, or none", "is %s, and must be a multiple of %s", brief(value), decimal(k.Want))
	case *kind.MinLength:
		return size(characters, k.Got, k.Want)
	case *kind.MaxLength:
		return size(characters, k.Got, k.Want)
	case *kind.MinItems:
		return size(items, k.Got, k.Want)
	case *kind.MaxItems:
		return size(items, k.Got, k.Want)
	case *kind.MinProperties:
		return size(properties, k.Got, k.Want)
	case *kind.MaxProperties:
		return size(properties, k.Got, k.Want)
	case *kind.Contains:
		return size(fittingItems, 0, 1)
	case *kind.MinContains:
		return size(fittingItems, len(k.Got), k.Want)
	case *kind.MaxContains:
		return size(fittingItems, len(k.Got), k.Want)
	case *kind.AdditionalItems:
		return one("ITEM_NOT_ALLOWED", "let the reader take as many items as the writer", "has more items than the tuple allows: %d too many", k.Count)
	case *kind.UniqueItems:
		return one("DUPLICATE_ITEMS", "drop uniqueItems from the reader", "has the same item at %d and %d", k.Duplicates[0], k.Duplicates[1])
	case *kind.Required:
		return missing(k.Missing, "", func(name string) []string { return []string{"required", name} })
	case *kind.Dependency:
		return missing(k.Missing, k.Prop, func(string) []string { return []string{"dependencies", k.Prop} })
	case *kind.DependentRequired:
		return missing(k.Missing, k.Prop, func(string) []string { return []string{"dependentRequired", k.Prop} })
	case *kind.AdditionalProperties:
		return undeclared(k.Properties)
	case *kind.PropertyNames:
		return []complaint{{name: "PROPERTY_NAME_NOT_ALLOWED", member: []string{k.Property},
			text: fmt.Sprintf("has the property %s, whose name propertyNames does not allow", brief(k.Property)),
			fix:  "let the reader's propertyNames take every name that the writer allows"}}
	case *kind.OneOf:
		if len(k.Subschemas) > 0 {
			return one("SEVERAL_BRANCHES_MATCH", "use anyOf, or make the branches exclude each other",
				"fits branches %d and %d of oneOf, and must fit exactly one", k.Subschemas[0], k.Subschemas[1])
		}
		return one("NO_BRANCH_MATCHES", "keep a branch in the reader for all that the writer allows", "is %s, which fits no branch of oneOf", brief(value))
	case *kind.AnyOf:
		return one("NO_BRANCH_MATCHES", "keep a branch in the reader for all that the writer allows", "is %s, which fits no branch of anyOf", brief(value))
	case *kind.Not:
		c := one("VALUE_NOT_ALLOWED", "let the reader's `not` rule out only what the writer cannot write", "is %s, which `not` rules out", brief(value))
		c[0].keyword = []string{"not"}
		return c
	case *kind.RefCycle:
		return one("REFERENCE_LOOP", "remove the circle of references", "meets references that go round in a circle")
	}
	return one("VALUE_NOT_ALLOWED", "let the reader declare or allow what the writer can put there", "is %s, where no value is allowed", brief(value))
}

// missing complains of properties that are required, always or beside another.
func missing(names []string, beside string, keyword func(name string) []string) []complaint {
	var all []complaint
	for _, name := range names[:min(len(names), verdict.MaxFindings)] {
		c := complaint{name: "REQUIRED_PROPERTY_MISSING", keyword: keyword(name), text: "lacks the required property " + brief(name),
			fix: fmt.Sprintf("keep %s optional for the reader while any writer may leave it out; validators do not fill in a default", brief(name))}
		if beside != "" {
			c.text = fmt.Sprintf("has the property %s, and lacks %s, which must come with it", brief(beside), brief(name))
		}
		all = append(all, c)
	}
	return all
}

func undeclared(names []string) []complaint {
	var all []complaint
	for _, name := range slices.Sorted(slices.Values(names))[:min(len(names), verdict.MaxFindings)] {
		all = append(all, complaint{name: "PROPERTY_NOT_ALLOWED", keyword: []string{"additionalProperties"}, member: []string{name},
			text: fmt.Sprintf("has the property %s, which is not declared, in an object that allows no others", brief(name)),
			fix:  fmt.Sprintf("declare %s in the reader before any writer sends it, or let the reader allow other properties", brief(name))})
	}
	return all
}
