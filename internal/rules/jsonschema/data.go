package jsonschema

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/internal/rules/jsonschema/solver"
	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/work"
)

const (
	// Once there is a witness, the search for others gets at most moreBudget steps, and stops at maxBreaks findings.
	moreBudget, maxBreaks = 500_000, 20
	maxHints              = 50
)

// Data says whether every document that is valid under writer is valid under reader.
func Data(reader, writer *Schema) verdict.Data { return dataWithout(nil, reader, writer) }

// dataWithout leaves out the documents that hold a property which is added at the spot, or further in.
func dataWithout(added *spot, reader, writer *Schema) verdict.Data {
	c := dataCheck{reader: reader, writer: writer, added: added, budget: reader.budgets.solver, validations: reader.budgets.validation, reported: map[string]bool{}}
	if reader.loop != nil || writer.loop != nil {
		return c.loop()
	}
	if sameText(reader, writer) {
		return verdict.Data{Outcome: verdict.Safe}
	}
	// Validators for drafts up to 07 mostly assert formats unasked, so a pair is safe only if it is so either way.
	// Formats go first, since a witness that fits them is the more natural one.
	asserted := c.search(true)
	actual := asserted
	if len(c.breaks) == 0 && (reader.overlooksFormats() || writer.overlooksFormats()) {
		actual = c.search(false)
	}
	switch {
	case len(c.breaks) > 0:
		return verdict.Data{Outcome: verdict.Breaks, Findings: c.breaks}
	case c.budget.Spent() || c.validations.Spent():
		return verdict.Data{Outcome: verdict.Unknown, Findings: []verdict.Finding{tooComplex(reader, writer)}}
	case reader.hasUnbound() || writer.hasUnbound():
		// The search took such a reference for a plain one. That can find a witness, and proves nothing.
		return c.undecided(solver.Result{Reason: "a $dynamicRef or $recursiveRef has a target that depends on the way to it"})
	case actual.Impossible && asserted.Impossible:
		return verdict.Data{Outcome: verdict.Safe}
	case actual.Impossible:
		return c.unknown("FORMAT_NOT_ASSERTED", "the pair is safe as long as `format` is not asserted, and validators for drafts up to 07 often assert it",
			"check again with formats asserted, or keep the writer's formats in the reader")
	}
	return c.undecided(actual)
}

type dataCheck struct {
	reader, writer      *Schema
	added               *spot // nil if every document counts
	budget, validations work.Budget
	breaks              []verdict.Finding
	reported            map[string]bool
	blocking            *pattern // one that kept the validator from confirming a witness
}

func sameText(a, b *Schema) bool {
	return a.options == b.options && a.files.root.url == b.files.root.url &&
		maps.EqualFunc(a.files.byURL, b.files.byURL, func(f, g *file) bool { return reflect.DeepEqual(f.value, g.value) })
}

func (s *Schema) overlooksFormats() bool {
	return slices.ContainsFunc(s.ordered, func(n *node) bool { return n.Format != nil && !n.assertsFormat() })
}

func (s *Schema) hasUnbound() bool {
	return slices.ContainsFunc(s.ordered, func(n *node) bool { return n.unbound })
}

// hints returns the strings that the schema offers as examples or defaults.
func (s *Schema) hints() []string {
	var hints []string
	for _, n := range s.ordered {
		for _, example := range append(slices.Clip(n.Examples), n.keywords["default"]) {
			if text, ok := example.(string); ok && (n.Format != nil || n.Pattern != nil) && len(hints) < maxHints {
				hints = append(hints, text)
			}
		}
	}
	return hints
}

// search looks for a document that the writer takes and the reader refuses, and then for others that show other causes.
func (c *dataCheck) search(formats bool) solver.Result {
	q := translate(c.reader, c.writer, formats, &c.budget)
	q.writer = q.And(q.writer, q.lacking(c.added, map[*spot]bool{}))
	if c.budget.Spent() {
		return solver.Result{}
	}
	s := solver.New(q.Terms, c.writer.hints())
	result := s.Solve(q.writer, q.reader.Not())
	if result.Impossible || c.budget.Spent() {
		return result
	}
	c.confirm(result.Value)
	left := c.budget
	c.budget = min(left, moreBudget)
	defer func(granted work.Budget) { c.budget = left - (granted - max(c.budget, 0)) }(c.budget)
	for way := range s.Ways(q.reader.Not(), q.mark, c.droppedNames()) {
		if c.confirm(s.Solve(q.writer, way).Value); len(c.breaks) >= maxBreaks {
			break
		}
	}
	return result
}

// droppedNames returns the names of the properties that the writer declares in more places than the reader.
func (c *dataCheck) droppedNames() []string {
	surplus := map[string]int{}
	for side, sign := range map[*Schema]int{c.writer: 1, c.reader: -1} {
		for _, n := range side.ordered {
			for name := range n.Properties {
				surplus[name] += sign
			}
		}
	}
	maps.DeleteFunc(surplus, func(_ string, count int) bool { return count <= 0 })
	return slices.Sorted(maps.Keys(surplus))
}

// confirm asks the validator about a document, and reports what the reader has against it if the writer has nothing.
func (c *dataCheck) confirm(candidate *solver.Value) {
	if candidate == nil || c.validations.Spent() {
		return
	}
	witness := json.RawMessage(candidate.JSON())
	d, err := decode(witness)
	if !c.validations.Spend(len(witness)/8) || err != nil {
		return
	}
	written, read := c.writer.judge(d, &c.validations), c.reader.judge(d, &c.validations)
	for _, undecided := range []*pattern{written.undecided, read.undecided} {
		if undecided != nil {
			c.blocking = undecided
			return
		}
	}
	if c.validations.Spent() || written.refusal != nil {
		return
	}
	for _, f := range c.reader.failures(read.refusal, d) {
		finding := verdict.Finding{
			Type: f.name, Message: "the reader refuses what the writer allows: " + f.subject() + " " + f.text,
			Fix: f.fix, Witness: witness, Reader: f.place,
		}
		path := c.pathOf(f)
		finding.Path, finding.Writer = "#/"+strings.TrimPrefix(pointer(path)[1:], "/"), c.writer.placeOf(path)
		if key := finding.Type + finding.Path; !c.reported[key] && len(c.breaks) < maxBreaks {
			c.reported[key], c.breaks = true, append(c.breaks, finding)
		}
	}
}

// pathOf returns the path of the rule that fails, or of the writer's declaration of a property that the reader lacks.
func (c *dataCheck) pathOf(f failure) []string {
	if last := len(f.path) - 1; len(f.member) > 0 && f.path[last] == "additionalProperties" {
		declaration := slices.Concat(f.path[:last], []string{"properties"}, f.member)
		if _, _, whole := c.writer.follow(declaration); whole {
			return declaration
		}
	}
	return f.path
}

func (c *dataCheck) unknown(name, message, fix string) verdict.Data {
	return verdict.Data{Outcome: verdict.Unknown, Findings: []verdict.Finding{{
		Type: name, Path: "#/", Message: message, Fix: fix, Reader: c.reader.root.place(), Writer: c.writer.root.place(),
	}}}
}

func (c *dataCheck) loop() verdict.Data {
	const fix = "let every circle of references go through a property or an item"
	if c.reader.loop != nil {
		data := c.unknown("REFERENCE_LOOP", "the reader "+loopReason, fix)
		data.Findings[0].Reader = c.reader.loop.place()
		return data
	}
	data := c.unknown("REFERENCE_LOOP", "the writer "+loopReason, fix)
	data.Findings[0].Writer = c.writer.loop.place()
	return data
}

func (c *dataCheck) undecided(result solver.Result) verdict.Data {
	const lead = "neither a proof nor a witness was found"
	if c.blocking != nil {
		result.Reason = c.blocking.reason()
	}
	if result.Reason == "" {
		return c.unknown("UNDECIDED", fmt.Sprintf("%s: a witness would have to be larger than %d KiB or deeper than %d levels, "+
			"or to meet a mix of format, lookaround, uniqueItems, maxContains or maxProperties that the search does not cover", lead, solver.MaxSize>>10, maxNesting),
			"validate stored documents against the reader")
	}
	data := c.unknown("UNDECIDED", lead+": "+result.Reason, "validate stored documents against the reader")
	finding := &data.Findings[0]
	for side, place := range map[*Schema]*verdict.Place{c.reader: &finding.Reader, c.writer: &finding.Writer} {
		if at, ok := side.placeOfPattern(result.Reason); ok {
			*place, finding.Type, finding.Fix = at, "UNSUPPORTED_PATTERN", "correct the pattern"
		}
	}
	return data
}
