package schemafile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/avrofile"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// avroNames holds the names that a file defines and uses. Unlike the parser, it needs no other file.
type avroNames struct {
	outer, inner []string
	definitions  map[string]*jsontree.Value
	uses         map[*jsontree.Value]use // by the value that stands for a type
	inOrder      []use
	nameOf       map[*jsontree.Value]string // of each definition
}

func readAvroNames(root *jsontree.Value) *avroNames {
	n := &avroNames{definitions: map[string]*jsontree.Value{}, uses: map[*jsontree.Value]use{}, nameOf: map[*jsontree.Value]string{}}
	n.visit(root, "", &n.outer)
	return n
}

// visit adds the name that v defines to a list, and those further in to the inner ones.
func (n *avroNames) visit(v *jsontree.Value, namespace string, list *[]string) {
	if v == nil {
		return
	}
	kind, _ := v.GetString("type")
	switch {
	case v.Shape == jsontree.Array:
		for _, branch := range v.Items {
			n.visit(branch, namespace, list)
		}
	case kind == "array":
		n.visit(v.Get("items"), namespace, &n.inner)
	case kind == "map":
		n.visit(v.Get("values"), namespace, &n.inner)
	case kind == "record", kind == "error", kind == "enum", kind == "fixed":
		n.define(v, namespace, list)
	default:
		if v.Shape == jsontree.String {
			kind = v.Text
		}
		if kind != "" && !avrofile.IsPrimitive(kind) {
			n.uses[v] = use{name: fullName(kind, namespace), alias: kind, line: int(v.Line)}
			n.inOrder = append(n.inOrder, n.uses[v])
		}
	}
}

func (n *avroNames) define(v *jsontree.Value, namespace string, list *[]string) {
	if own, ok := v.GetString("namespace"); ok {
		namespace = own
	}
	name, _ := v.GetString("name")
	name = fullName(name, namespace)
	if len(name) > maxName { // which the parser refuses, and every name below would copy
		return
	}
	if n.nameOf[v] = name; n.definitions[name] == nil {
		n.definitions[name], *list = v, append(*list, name)
	}
	if fields := v.Get("fields"); fields != nil {
		for _, field := range fields.Items {
			n.visit(field.Get("type"), name[:max(0, strings.LastIndexByte(name, '.'))], &n.inner)
		}
	}
}

// definition returns the file's own definition of a name that it uses, or nil.
func (n *avroNames) definition(u use) *jsontree.Value {
	return cmp.Or(n.definitions[u.name], n.definitions[u.alias])
}

func avroOutline(root *jsontree.Value) outline {
	n := readAvroNames(root)
	foreign := slices.DeleteFunc(n.inOrder, func(u use) bool { return n.definition(u) != nil })
	return outline{defines: slices.Concat(n.outer, n.inner), outermost: len(n.outer), uses: distinct(foreign)}
}

// avroMeaning spells one type of a file so that two files' definitions can be compared:
// with full names, without docs, and with the file's other types where they are first used.
func avroMeaning(root *jsontree.Value, name string) (text []byte, foreign []use) {
	root.Sort()
	n, spelled := readAvroNames(root), map[string]bool{}
	var spell func(v *jsontree.Value)
	spell = func(v *jsontree.Value) {
		u, isUse := n.uses[v]
		name, isDefinition := n.nameOf[v]
		switch {
		case isUse && n.definition(u) != nil:
			spell(n.definition(u))
		case isUse:
			text, foreign = jsontree.AppendString(text, u.name), append(foreign, u)
		case isDefinition && spelled[name]:
			text = jsontree.AppendString(text, name)
		case len(v.Items) == 0:
			text = v.Append(text)
		default:
			spelled[name] = true
			text = append(jsontree.AppendString(text, name), '(')
			for _, item := range v.Items {
				if item.Key == "doc" || isDefinition && (item.Key == "name" || item.Key == "namespace") {
					continue
				}
				text = jsontree.AppendString(text, item.Key)
				if item.Key == "default" { // data, in which "doc" is a field like any other
					text = item.Append(text)
				} else {
					spell(item)
				}
			}
			text = append(text, ')')
		}
	}
	spell(n.definitions[name])
	return text, distinct(foreign)
}

func fullName(name, namespace string) string {
	if strings.Contains(name, ".") || namespace == "" {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

// distinct keeps the first use of each name.
func distinct(uses []use) []use {
	seen := map[string]bool{}
	return slices.DeleteFunc(uses, func(u use) (again bool) {
		again, seen[u.name] = seen[u.name], true
		return again
	})
}
