package jsonschema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	lib "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/work"
)

const (
	// A validation may take its budget of steps, and stepsPerByte more for each byte of the
	// document. Each step may leave an error in memory, so past maxSteps a byte earns only one.
	stepsPerByte, maxSteps = 16, 2_000_000
)

// Validate checks a document. A finding's Path is a JSON pointer into the
// document, and Reader the place in the schema. A document that cannot be
// judged gets a finding too, which says why.
func (s *Schema) Validate(text []byte) []verdict.Finding {
	whole := func(name, message string, at verdict.Place) []verdict.Finding {
		return []verdict.Finding{{Type: name, Path: "#", Message: message, Reader: at}}
	}
	d, err := decode(text)
	if err != nil {
		return whole("INVALID_DOCUMENT", err.Error(), s.root.place())
	}
	if s.loop != nil {
		return whole("REFERENCE_LOOP", "the document cannot be checked: the schema "+loopReason, s.loop.place())
	}
	budget := work.Budget(min(int(s.budgets.validation)+stepsPerByte*len(text), maxSteps+len(text)))
	j := s.judge(d, &budget)
	switch {
	case j.undecided != nil:
		at, _ := s.placeOfPattern(j.undecided.reason())
		return whole("UNSUPPORTED_PATTERN", "the document cannot be checked: "+j.undecided.reason(), at)
	case budget.Spent():
		return whole(verdict.TooComplex, "the document cannot be checked: the schema takes more work than the limit allows", s.root.place())
	}
	var findings []verdict.Finding
	for _, f := range s.failures(j.refusal, d) {
		findings = append(findings, verdict.Finding{
			Type: f.name, Path: pointer(slices.Concat(f.value, f.member)), Message: f.subject() + " " + f.text, Reader: f.place,
		})
	}
	return findings
}

var loopReason = fmt.Sprintf("has references that go round in a circle, or more than %d deep, without stepping into the document", maxNesting)

// placeOfPattern finds the pattern that a reason speaks of.
func (s *Schema) placeOfPattern(reason string) (verdict.Place, bool) {
	meant := func(p *pattern) bool { return p.reason() == reason }
	for _, n := range s.ordered {
		if n.Pattern != nil && meant(n.Pattern.(*pattern)) {
			return n.place("pattern"), true
		}
		if i := slices.IndexFunc(n.patterns(), meant); i >= 0 {
			return n.place("patternProperties", n.patterns()[i].text), true
		}
	}
	return s.root.place(), false
}

// A failure is one rule that one value of a document breaks.
type failure struct {
	complaint
	value []string // the way to the value
	path  []string // the way to the rule, with references followed
	place verdict.Place
}

func (f failure) subject() string {
	if len(f.value) == 0 {
		return "the document"
	}
	return "the value at " + pointer(f.value)[1:]
}

// failures flattens the validator's tree of errors, in the order of the paths into the document.
func (s *Schema) failures(refusal *lib.ValidationError, d document) []failure {
	if refusal == nil {
		return nil
	}
	w := errorWalk{schema: s, document: d, seen: map[string]bool{}}
	w.visit(refusal, nil, 0, nil)
	slices.SortStableFunc(w.found, func(a, b failure) int {
		return cmp.Or(compareTokens(slices.Concat(a.value, a.member), slices.Concat(b.value, b.member)), compareTokens(a.path, b.path))
	})
	return w.found
}

// compareTokens puts indexes in the order of their values.
func compareTokens(a, b []string) int {
	const digits = "0123456789"
	return slices.CompareFunc(a, b, func(x, y string) int {
		if len(x) != len(y) && strings.Trim(x, digits) == "" && strings.Trim(y, digits) == "" {
			return len(x) - len(y)
		}
		return strings.Compare(x, y)
	})
}

type errorWalk struct {
	schema   *Schema
	document document
	found    []failure
	seen     map[string]bool
	visits   int
}

// visit takes the path to the target of the last reference, the number of tokens
// in that target's location, and the way to the value that the parent is about.
func (w *errorWalk) visit(e *lib.ValidationError, path []string, skip int, parent []string) {
	if w.visits++; len(w.found) >= verdict.MaxFindings || w.visits > 100*verdict.MaxFindings && len(w.found) > 0 {
		return
	}
	f, tokens := w.schema.files.locate(e.SchemaURL)
	here := slices.Concat(path, tokens[min(skip, len(tokens)):])
	causes, value := e.Causes, e.InstanceLocation
	switch k := e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.AllOf:
		// Causes of one place keep their order; those of an object's members come in any.
		causes = slices.SortedStableFunc(slices.Values(causes), func(a, b *lib.ValidationError) int {
			return compareTokens(a.InstanceLocation, b.InstanceLocation)
		})
	case *kind.Reference:
		_, target := w.schema.files.locate(k.URL)
		path, skip = here, len(target)
	case *kind.AnyOf, *kind.OneOf:
		causes = onlyFitting(causes, len(value))
	case *kind.PropertyNames:
		causes, value = nil, parent
	default:
		causes = nil
	}
	for _, cause := range causes {
		w.visit(cause, path, skip, value)
	}
	if len(causes) > 0 {
		return
	}
	found := w.document.find(value)
	for _, c := range describe(e.ErrorKind, found) {
		key := pointer(value) + " " + e.SchemaURL + " " + c.text
		if w.seen[key] || len(w.found) == verdict.MaxFindings {
			continue
		}
		w.seen[key] = true
		place := w.schema.root.place()
		if f != nil {
			place = f.place(f.tree, slices.Concat(tokens, c.keyword))
		}
		w.found = append(w.found, failure{complaint: c, value: value, path: slices.Concat(here, c.keyword), place: place})
	}
}

// onlyFitting returns the failure of the one branch that was meant, if all others
// are for another type or have another constant in a property. Else it returns nil.
func onlyFitting(branches []*lib.ValidationError, depth int) []*lib.ValidationError {
	var foreign func(e *lib.ValidationError) bool
	foreign = func(e *lib.ValidationError) bool {
		switch k := e.ErrorKind.(type) {
		case *kind.Type:
			return len(e.InstanceLocation) == depth
		case *kind.Const:
			return len(e.InstanceLocation) <= depth+1
		case *kind.Enum:
			return len(e.InstanceLocation) <= depth+1 && len(k.Want) == 1
		case *kind.Group, *kind.AllOf, *kind.Reference:
			return slices.ContainsFunc(e.Causes, foreign)
		}
		return false
	}
	if fitting := slices.DeleteFunc(slices.Clone(branches), foreign); len(fitting) == 1 {
		return fitting
	}
	return nil
}
