package jsonschema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/rules/verdict"
)

// A limit is a keyword that bounds something from one side, and the registry's name for it.
type limit struct{ keyword, name string }

// bound compares a limit as the registry does, in doubles.
func (d *diff) bound(l limit, reader, writer *big.Rat) {
	if reader == nil {
		return
	}
	if writer == nil {
		d.report(l.name+"_ADDED", fmt.Sprintf("the reader has %s %s, and the writer has none", l.keyword, decimal(reader)),
			"drop "+l.keyword+" from the reader", l.keyword)
		return
	}
	d.budget.Spend((reader.Num().BitLen() + reader.Denom().BitLen() + writer.Num().BitLen() + writer.Denom().BitLen()) / 128)
	r, _ := reader.Float64()
	w, _ := writer.Float64()
	tighter, suffix := r > w, "_INCREASED"
	if strings.Contains(l.name, "MAX") {
		tighter, suffix = r < w, "_DECREASED"
	}
	if tighter {
		d.report(l.name+suffix, fmt.Sprintf("%s is %s for the writer and %s for the reader", l.keyword, decimal(writer), decimal(reader)),
			"give the reader a limit at least as wide as the writer's", l.keyword)
	}
}

func (d *diff) count(l limit, reader, writer *int) {
	rational := func(count *int) *big.Rat {
		if count == nil {
			return nil
		}
		return big.NewRat(int64(*count), 1)
	}
	d.bound(l, rational(reader), rational(writer))
}

func (d *diff) strings() {
	r, w := d.reader, d.writer
	d.count(limit{"maxLength", "MAX_LENGTH"}, r.MaxLength, w.MaxLength)
	d.count(limit{"minLength", "MIN_LENGTH"}, r.MinLength, w.MinLength)
	switch {
	case r.Pattern == nil:
	case w.Pattern == nil:
		d.report("PATTERN_ADDED", fmt.Sprintf("the reader has the pattern %s, and the writer has none", brief(r.Pattern.String())),
			"drop the pattern from the reader", "pattern")
	case r.Pattern.String() != w.Pattern.String():
		d.report("PATTERN_CHANGED", fmt.Sprintf("the pattern is %s for the writer and %s for the reader", brief(w.Pattern.String()), brief(r.Pattern.String())),
			"keep the pattern or drop it: the registry compares patterns as text", "pattern")
	}
}

// bounds are a number's limits as the registry reads them. It overlooks draft-04's boolean exclusive limits.
type bounds struct{ min, max, exclusiveMin, exclusiveMax *big.Rat }

func boundsOf(n *node) bounds {
	if n.DraftVersion == 4 {
		return bounds{min: cmp.Or(n.Minimum, n.ExclusiveMinimum), max: cmp.Or(n.Maximum, n.ExclusiveMaximum)}
	}
	return bounds{n.Minimum, n.Maximum, n.ExclusiveMinimum, n.ExclusiveMaximum}
}

func (d *diff) numbers() {
	r, w := boundsOf(d.reader.node), boundsOf(d.writer.node)
	d.bound(limit{"maximum", "MAXIMUM"}, r.max, w.max)
	d.bound(limit{"minimum", "MINIMUM"}, r.min, w.min)
	d.bound(limit{"exclusiveMinimum", "EXCLUSIVE_MINIMUM"}, r.exclusiveMin, w.exclusiveMin)
	d.exclusiveMaximum(r, w)
	d.multiples(d.reader.MultipleOf, d.writer.MultipleOf)
	if d.reader.whole && !d.writer.whole {
		d.report("TYPE_NARROWED", "the writer has number where the reader has integer", "keep the type number in the reader")
	}
}

// respelled reports whether a keyword is written differently on the two sides. To the registry, 5 is not 5.0.
func (d *diff) respelled(keyword string) bool {
	return identity(d.reader.keywords[keyword]) != identity(d.writer.keywords[keyword])
}

// throw records that the registry's check fails with an exception, at a keyword of the two shapes.
func (d *diff) throw(keyword, cause, fix string) {
	d.thrown = cmp.Or(d.thrown, &verdict.Finding{
		Type: "CHECKER_EXCEPTION", Path: "#/", Reader: d.reader.place(keyword), Writer: d.writer.place(keyword), Message: cause, Fix: fix,
	})
}

// exclusiveMaximum follows a slip of the registry: unless the limit was raised, it
// compares the writer's exclusiveMaximum with the reader's maximum.
func (d *diff) exclusiveMaximum(r, w bounds) {
	const keyword = "exclusiveMaximum"
	if r.exclusiveMax == nil || w.exclusiveMax == nil {
		d.bound(limit{keyword, "EXCLUSIVE_MAXIMUM"}, r.exclusiveMax, w.exclusiveMax)
		return
	}
	if !d.respelled(keyword) || r.exclusiveMax.Cmp(w.exclusiveMax) > 0 {
		return
	}
	switch changed := d.changed(keyword); {
	case r.max == nil:
		d.throw(keyword, changed+"; without a maximum in the reader the registry's check fails on that, and it refuses the schema",
			"keep exclusiveMaximum as it is written, raise it, or drop it")
	case r.max.Cmp(w.exclusiveMax) < 0:
		d.report("EXCLUSIVE_MAXIMUM_DECREASED", changed, "give the reader a limit at least as wide as the writer's", keyword)
	}
}

func (d *diff) changed(keyword string) string {
	return fmt.Sprintf("%s is %s for the writer and %s for the reader", keyword, brief(d.writer.keywords[keyword]), brief(d.reader.keywords[keyword]))
}

func (d *diff) multiples(r, w *big.Rat) {
	if r == nil || w == nil {
		d.bound(limit{"multipleOf", "MULTIPLE_OF"}, r, w)
		return
	}
	ratio := new(big.Rat).Quo(w, r)
	d.budget.Spend((r.Num().BitLen() + r.Denom().BitLen() + w.Num().BitLen() + w.Denom().BitLen()) / 32)
	if ratio.IsInt() {
		d.wholeMultiples(r, w)
		return
	}
	name := "MULTIPLE_OF_CHANGED"
	if ratio.Inv(ratio).IsInt() {
		name = "MULTIPLE_OF_EXPANDED"
	}
	d.report(name, d.changed("multipleOf"), "give the reader a multipleOf that divides the writer's, or none", "multipleOf")
}

// wholeMultiples judges a harmless change of multipleOf as registries up to 8.3 do: without the fractions.
func (d *diff) wholeMultiples(reader, writer *big.Rat) {
	const keyword, fix = "multipleOf", "keep multipleOf as it is written, or drop it"
	if !d.respelled(keyword) {
		return
	}
	r, w := new(big.Int).Quo(reader.Num(), reader.Denom()), new(big.Int).Quo(writer.Num(), writer.Denom())
	divides := func(a, b *big.Int) bool { return new(big.Int).Rem(b, a).Sign() == 0 }
	switch message := d.changed(keyword) + verdict.UpTo83; {
	case w.Sign() == 0:
		d.throw(keyword, message, fix)
	case divides(w, r):
		d.report("MULTIPLE_OF_EXPANDED", message, fix, keyword)
	case !divides(r, w):
		d.report("MULTIPLE_OF_CHANGED", message, fix, keyword)
	}
}

func (d *diff) values() {
	r, w := d.reader.listed(), d.writer.listed()
	if d.writer.family == constant && w[0] == nil {
		d.throw("const", "the writer has a const of null, on which the registry's check fails, so it refuses the schema",
			`write "type": "null" in its place, and register that version once under the mode NONE`)
		return
	}
	d.budget.Spend(len(r) + len(w) + (weight(r)+weight(w))/stepWeight)
	kept := map[string]bool{}
	for _, value := range r {
		kept[identity(value)] = false
	}
	var lost []any
	for _, value := range w {
		if _, ok := kept[identity(value)]; ok {
			kept[identity(value)] = true
		} else {
			lost = append(lost, value)
		}
	}
	if len(lost) == 0 {
		return
	}
	name := "ENUM_ARRAY_NARROWED"
	if slices.Contains(slices.Collect(maps.Values(kept)), false) {
		name = "ENUM_ARRAY_CHANGED"
	}
	d.report(name, "the reader lacks the writer's values "+brief(lost), "let the reader list every value that the writer allows", string(d.reader.family))
}

func (s *shape) listed() []any {
	if s.family == constant {
		return []any{*s.Const}
	}
	return s.Enum.Values
}

// identity returns a text that is the same for values that the registry takes as equal.
// A number counts as it is written.
func identity(value any) string {
	var members []string
	switch value := value.(type) {
	case string:
		return strconv.Quote(value)
	case json.Number:
		return strings.ToLower(string(value))
	case []any:
		for _, item := range value {
			members = append(members, identity(item))
		}
		return "[" + strings.Join(members, ",") + "]"
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			members = append(members, strconv.Quote(name)+identity(value[name]))
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	return fmt.Sprint(value)
}
