package jsonschema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/work"
)

// maxDescent bounds how deep a comparison goes through references, and with it the stack.
const maxDescent = 2000

// tolerated holds the types that the LENIENT policy lets through.
var tolerated = []string{
	"OPTIONAL_PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL", "REQUIRED_PROPERTY_WITH_DEFAULT_ADDED_TO_OPEN_CONTENT_MODEL",
	"PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL",
	"PROPERTY_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL", "PROPERTY_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL",
	"ADDITIONAL_PROPERTIES_REMOVED", "ADDITIONAL_PROPERTIES_NARROWED", "UNEVALUATED_PROPERTIES_REMOVED", "UNEVALUATED_PROPERTIES_NARROWED",
}

// Registry returns the findings for which Confluent's registry refuses to let
// reader read what writer wrote. None means that it accepts the pair.
func Registry(reader, writer *Schema, lenient bool) []verdict.Finding {
	c := &registryCheck{lenient: lenient, shapes: shapes{}, budget: reader.budgets.registry}
	changes := c.compare(c.shapes.of(reader.root), c.shapes.of(writer.root))
	switch {
	case c.budget.Spent():
		return []verdict.Finding{tooComplex(reader, writer)}
	case c.thrown != nil:
		return []verdict.Finding{*c.thrown}
	}
	var findings []verdict.Finding
	for _, change := range changes {
		var path []string
		for ; change.inner != nil; change = change.inner {
			path = append(path, change.path...)
		}
		finding := *change.finding
		finding.Path = joinPath(append(path, change.path...))
		findings = append(findings, finding)
	}
	return findings
}

// joinPath cuts a path short where references have made it longer than any schema.
func joinPath(tokens []string) string {
	const most = 4096
	var path strings.Builder
	for _, token := range tokens {
		if path.Len()+len(token) > most {
			return "#" + path.String() + "/…"
		}
		path.WriteString("/" + token)
	}
	return "#" + cmp.Or(path.String(), "/")
}

func tooComplex(reader, writer *Schema) verdict.Finding {
	return verdict.Finding{
		Type: verdict.TooComplex, Path: "#/", Message: "comparing the schemas takes more work than the limit allows",
		Fix:    "simplify the schemas: wide or nested oneOf and anyOf cost most",
		Reader: reader.root.place(), Writer: writer.root.place(),
	}
}

type registryCheck struct {
	lenient bool
	shapes  shapes
	memo    work.Memo[[2]*shape, []*change]
	budget  work.Budget
	thrown  *verdict.Finding // set once the registry's own check would fail with an exception
}

// A change is a finding, or an inner change, at a path from the pair that has it.
// So a pair is compared once, however many references lead to it.
type change struct {
	path    []string
	finding *verdict.Finding
	inner   *change
}

// A diff gathers the incompatible changes between two shapes.
type diff struct {
	*registryCheck
	reader, writer *shape
	changes        []*change
}

func (c *registryCheck) compare(reader, writer *shape) []*change {
	if c.memo.Depth() > maxDescent {
		c.budget.Abandon()
	}
	if !c.budget.Spend(1) {
		return nil
	}
	return c.memo.Answer([2]*shape{reader, writer}, func() ([]*change, bool) {
		d := diff{registryCheck: c, reader: reader, writer: writer}
		c.budget.Spend(2)
		d.run()
		return d.changes, len(d.changes) == 0
	})
}

func (c *registryCheck) accepts(reader, writer *shape) bool {
	return len(c.compare(reader, writer)) == 0
}

// descend compares two subschemas, takes over their changes, and reports whether there were none.
func (d *diff) descend(reader, writer *node, path ...string) bool {
	inner := d.compare(d.shapes.of(reader), d.shapes.of(writer))
	for _, c := range inner[:min(len(inner), verdict.MaxFindings-len(d.changes))] {
		d.budget.Spend(1)
		d.changes = append(d.changes, &change{path: path, inner: c})
	}
	return len(inner) == 0
}

func (d *diff) report(name, message, fix string, path ...string) {
	if d.budget.Spend(4+len(message)/64) && len(d.changes) < verdict.MaxFindings && (!d.lenient || !slices.Contains(tolerated, name)) {
		d.changes = append(d.changes, &change{path: path, finding: &verdict.Finding{
			Type: name, Message: message, Fix: fix, Reader: d.reader.placeAs07(path), Writer: d.writer.placeAs07(path),
		}})
	}
}

// placeAs07 is place for a path that the registry spells with the keywords of draft-07.
func (n *node) placeAs07(path []string) verdict.Place {
	if len(path) == 0 {
		return n.place()
	}
	keyword := path[0]
	switch {
	case n.PrefixItems != nil && keyword == "items":
		keyword = "prefixItems"
	case n.PrefixItems != nil && keyword == "additionalItems":
		keyword = "items"
	case keyword == "dependencies" && n.DependentRequired[path[1]] != nil:
		keyword = "dependentRequired"
	case keyword == "dependencies" && n.DependentSchemas[path[1]] != nil:
		keyword = "dependentSchemas"
	}
	return n.place(append([]string{keyword}, path[1:]...)...)
}

func (d *diff) run() {
	r, w := d.reader, d.writer
	switch {
	case r.combined() && w.combined():
		d.combinations()
		return
	case r.combined() && (r.sum() || len(r.parts) == 1) && slices.ContainsFunc(r.parts, func(part *shape) bool { return d.accepts(part, w) }),
		w.combined() && (!w.sum() || len(w.parts) == 1) && slices.ContainsFunc(w.parts, func(part *shape) bool { return d.accepts(r, part) }):
		return
	case r.family != w.family:
		bytes := r.keywords["connect.type"] == "bytes" && w.keywords["connect.type"] == "bytes"
		if r.family != anything && w.family != nothing && !bytes {
			d.report("TYPE_CHANGED", fmt.Sprintf("the writer has %s where the reader has %s", w, r),
				"keep the type as it is written, or make the reader an anyOf with the writer's schema as one branch")
		}
		return
	}
	switch r.family {
	case text:
		d.strings()
	case number:
		d.numbers()
	case enum, constant:
		d.values()
	case object:
		d.objects()
	case array:
		d.arrays()
	case negation:
		if !d.accepts(d.shapes.of(w.sub(w.Not)), d.shapes.of(r.sub(r.Not))) {
			d.report("NOT_TYPE_EXTENDED", "the reader's `not` rules out more than the writer's", "rule out no more than the writer does", "not")
		}
	}
}

func (d *diff) combinations() {
	r, w := d.reader, d.writer
	single := len(r.parts) == 1 && (len(w.parts) == 1 || w.family == allOf) || len(w.parts) == 1 && r.family == oneOf
	if r.family != w.family && r.family != anyOf && !single {
		d.report("COMBINED_TYPE_CHANGED", fmt.Sprintf("the writer has %s where the reader has %s", w, r), "keep the combination, or use anyOf in the reader")
		return
	}
	readers, writers := d.distinct(r), d.distinct(w)
	counts := fmt.Sprintf("the writer's %s has %d parts, and the reader's %s has %d", w, len(writers), r, len(readers))
	switch {
	case len(readers) > len(writers) && !r.sum():
		d.report("PRODUCT_TYPE_EXTENDED", counts+", all of which must hold", "add no condition to the reader")
	case len(readers) < len(writers) && w.sum():
		d.report("SUM_TYPE_NARROWED", counts+" to choose from", "keep every alternative in the reader")
	}
	if !d.paired(readers, writers) {
		d.report("COMBINED_TYPE_SUBSCHEMAS_CHANGED", fmt.Sprintf("a part of the writer's %s has no compatible part of its own in the reader's %s", w, r),
			"change each part only in ways that would be compatible by themselves")
	}
}

// distinct returns the parts of a combination, without those that are written just like an earlier one.
func (c *registryCheck) distinct(s *shape) []*shape {
	if len(s.branches) < 2 {
		return s.parts
	}
	if s.distinct == nil {
		type key struct {
			written string
			family  family
		}
		seen := map[key]bool{}
		for i, branch := range s.branches {
			if !c.budget.Spend(weight(branch.keywords) / stepWeight) {
				return s.parts
			}
			written := identity(branch.keywords)
			if branch.keywords == nil && branch.Bool != nil {
				written = identity(*branch.Bool)
			}
			if k := (key{written, s.parts[i].family}); !seen[k] {
				seen[k] = true
				s.distinct = append(s.distinct, s.parts[i])
			}
		}
	}
	return s.distinct
}

// paired reports whether each part of the shorter list has a compatible partner of its own in the other.
func (d *diff) paired(readers, writers []*shape) bool {
	short, long := writers, readers
	fits := func(i, j int) bool { return d.accepts(long[j], short[i]) }
	if len(long) < len(short) {
		short, long = long, short
		fits = func(i, j int) bool { return d.accepts(short[i], long[j]) }
	}
	partners := map[int]int{} // from long to short
	last := -1                // parts mostly keep their order, so the search starts after the last partner
	var place func(i int, tried map[int]bool) bool
	place = func(i int, tried map[int]bool) bool {
		start := last + 1
		for k := range long {
			j := (start + k) % len(long)
			if !d.budget.Spend(1) || tried[j] || !fits(i, j) {
				continue
			}
			tried[j] = true
			if rival, taken := partners[j]; !taken || place(rival, tried) {
				partners[j], last = i, j
				return true
			}
		}
		return false
	}
	for i := range short {
		if !place(i, map[int]bool{}) {
			return false
		}
	}
	return true
}
