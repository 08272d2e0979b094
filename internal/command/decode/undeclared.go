package decode

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/avrofile"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/schema"
)

// dropUndeclared removes from a document the properties that a type generated
// from the schema would have no field for. A property stays if any subschema that
// may apply declares it, or if none lists properties at all.
func dropUndeclared(result *Result, document *jsontree.Value, source schema.Source) error {
	p := pruner{result: result, budget: 32 * maxValues, files: map[string]*jsontree.Value{}, patterns: map[string]*regexp.Regexp{}}
	var root *jsontree.Value
	for _, s := range append([]schema.Source{source}, source.Imports...) {
		file, err := jsontree.Read(jsontree.WithoutComments(s.Text))
		if err != nil {
			return unparsable("reader's", err)
		}
		id, _ := file.GetString("$id")
		root, p.files[s.Name], p.files[id] = cmp.Or(root, file), file, file
	}
	if p.prune(document, []subschema{{root, root}}, nil); p.budget < 0 {
		return refused(errTooMany)
	}
	return nil
}

type subschema struct {
	*jsontree.Value
	file *jsontree.Value
}

type pruner struct {
	result   *Result
	budget   avrofile.Budget
	files    map[string]*jsontree.Value // by name and by $id
	patterns map[string]*regexp.Regexp  // nil for one that Go cannot compile
}

func (p *pruner) get(s subschema, key string) subschema {
	if s.Value == nil || !p.budget.Spend(1+len(s.Items)/16) {
		return subschema{}
	}
	return subschema{s.Get(key), s.file}
}

func (s subschema) items() (all []subschema) {
	if s.Value != nil {
		for _, item := range s.Items {
			all = append(all, subschema{item, s.file})
		}
	}
	return all
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func (p *pruner) prune(v *jsontree.Value, schemas []subschema, path []string) {
	if len(v.Items) == 0 || p.budget < 0 {
		return
	}
	where := func(more ...string) string { return strings.Join(slices.Concat([]string{"#"}, path, more), "/") }
	schemas, lost := p.expand(schemas)
	if lost != "" {
		p.result.note(Unchecked, where(), "unknown fields are not counted behind the reference "+lost)
		return
	}
	if v.Shape == jsontree.Array {
		for i, item := range v.Items {
			p.prune(item, p.forItem(schemas, i), append(path, "*"))
		}
		return
	}
	listed := slices.ContainsFunc(schemas, func(s subschema) bool { return p.get(s, "properties").Value != nil })
	v.Items = slices.DeleteFunc(v.Items, func(member *jsontree.Value) bool {
		name := pointerEscapes.Replace(member.Key[:min(len(member.Key), 100)])
		inner := p.forProperty(schemas, member.Key)
		if listed && len(inner) == 0 && p.budget.Spend(len(path)) {
			p.result.note(Dropped, where(name), "")
			return true
		}
		p.prune(member, inner, append(path, name))
		return false
	})
}

// expand adds all that may apply to the same value. It names a reference that it cannot follow.
func (p *pruner) expand(queue []subschema) (all []subschema, lost string) {
	seen := map[*jsontree.Value]bool{nil: true}
	for queue = slices.Clone(queue); len(queue) > 0 && p.budget.Spend(1); queue = queue[1:] {
		s := queue[0]
		if seen[s.Value] {
			continue
		}
		seen[s.Value], all = true, append(all, s)
		for _, keyword := range s.items() {
			switch p.budget.Spend(1); keyword.Key {
			case "then", "else":
				queue = append(queue, keyword)
			case "allOf", "anyOf", "oneOf", "dependencies", "dependentSchemas":
				queue = append(queue, keyword.items()...)
			case "$ref", "$dynamicRef", "$recursiveRef":
				target := p.follow(keyword)
				if target.Value == nil {
					return nil, keyword.Text
				}
				queue = append(queue, target)
			}
		}
	}
	return all, ""
}

var pointerUnescapes = strings.NewReplacer("~1", "/", "~0", "~")

// follow resolves a reference that is the name or $id of a file, a JSON pointer, or both.
func (p *pruner) follow(ref subschema) subschema {
	name, fragment, _ := strings.Cut(ref.Text, "#")
	file := ref.file
	if name != "" {
		file = p.files[name]
	}
	fragment, err := url.PathUnescape(fragment)
	tokens := strings.Split(fragment, "/")
	if err != nil || tokens[0] != "" {
		return subschema{}
	}
	target := subschema{file, file}
	for _, token := range tokens[1:] {
		if i, err := strconv.Atoi(token); err == nil && target.Value != nil && target.Shape == jsontree.Array && i >= 0 && i < len(target.Items) {
			target.Value = target.Items[i]
		} else {
			target = p.get(target, pointerUnescapes.Replace(token))
		}
	}
	return target
}

func (p *pruner) forItem(schemas []subschema, i int) (inner []subschema) {
	for _, s := range schemas {
		for _, key := range []string{"prefixItems", "items", "additionalItems", "unevaluatedItems"} {
			rule := p.get(s, key)
			if rule.Value != nil && rule.Shape == jsontree.Array && i < len(rule.Items) {
				rule.Value = rule.Items[i]
			}
			if rule.Value != nil && rule.Shape != jsontree.Array {
				inner = append(inner, rule)
				break
			}
		}
	}
	return inner
}

func (p *pruner) forProperty(schemas []subschema, name string) (inner []subschema) {
	for _, s := range schemas {
		before := len(inner)
		if own := p.get(p.get(s, "properties"), name); own.Value != nil {
			inner = append(inner, own)
		}
		for _, rule := range p.get(s, "patternProperties").items() {
			if p.matches(rule.Key, name) {
				inner = append(inner, rule)
			}
		}
		// A schema for all other properties makes the object a map. A bare true only tolerates them.
		for _, key := range []string{"additionalProperties", "unevaluatedProperties"} {
			if rest := p.get(s, key); len(inner) == before && rest.Value != nil && len(rest.Items) > 0 {
				inner = append(inner, rest)
			}
		}
	}
	return inner
}

func (p *pruner) matches(pattern, name string) bool {
	compiled, ok := p.patterns[pattern]
	if !ok {
		compiled, _ = regexp.Compile(pattern)
		p.patterns[pattern] = compiled
	}
	return compiled == nil || !p.budget.Spend(1+len(name)*len(pattern)/16) || compiled.MatchString(name)
}
