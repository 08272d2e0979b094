package avrofile

import (
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

// A reference is the use of a name, whose definition may come later or in another file.
type reference struct {
	slot            **Type
	name, namespace string
	place           Place
}

// link replaces names with their types, and makes the checks that need those.
func (p *parser) link() error {
	for _, ref := range p.references {
		t := p.named[fullName(ref.name, ref.namespace)]
		if t == nil {
			t = p.named[ref.name] // Apache Avro looks in the null namespace too
		}
		if t == nil {
			return ref.place.errorf("type %.200q is not defined here or by a reference", fullName(ref.name, ref.namespace))
		}
		*ref.slot = t
	}
	for _, union := range p.unions {
		if err := union.index(); err != nil {
			return err
		}
	}
	for _, t := range p.repeats {
		if first := p.named[t.Name]; !sameDefinition(first, t) {
			return t.Place.errorf("%s is defined again, and not as at %s", t.Name, first.Place)
		}
	}
	return nil
}

func (t *Type) index() error {
	t.byTag = slices.SortedFunc(slices.Values(t.Branches), func(a, b *Type) int { return strings.Compare(a.Tag(), b.Tag()) })
	t.byShortName = slices.SortedStableFunc(slices.Values(t.Branches), func(a, b *Type) int { return strings.Compare(a.ShortName(), b.ShortName()) })
	for i, branch := range t.Branches {
		if i > 0 && t.byTag[i].Tag() == t.byTag[i-1].Tag() {
			return t.Place.errorf("the union holds %s twice", t.byTag[i].Tag())
		}
		if len(branch.Aliases) > 0 {
			t.aliased = append(t.aliased, branch)
		}
	}
	return nil
}

// sameDefinition compares all that bears on data. Two references may each
// define a type that both need.
func sameDefinition(a, b *Type) bool {
	return a.Kind == b.Kind && a.Size == b.Size && a.Logical == b.Logical && a.Fallback == b.Fallback &&
		slices.Equal(a.Symbols, b.Symbols) && slices.Equal(a.Aliases, b.Aliases) &&
		sameUse(a.Items, b.Items) && slices.EqualFunc(a.Branches, b.Branches, sameUse) &&
		slices.EqualFunc(a.Fields, b.Fields, func(f, g *Field) bool {
			return f.Name == g.Name && slices.Equal(f.Aliases, g.Aliases) && sameUse(f.Type, g.Type) && sameValue(f.Default, g.Default)
		})
}

func sameUse(a, b *Type) bool {
	return a == b || a != nil && b != nil && a.Name == "" && b.Name == "" && sameDefinition(a, b)
}

func sameValue(a, b *jsontree.Value) bool {
	return a == b || a != nil && b != nil && a.Shape == b.Shape && a.Key == b.Key && a.Text == b.Text && slices.EqualFunc(a.Items, b.Items, sameValue)
}
