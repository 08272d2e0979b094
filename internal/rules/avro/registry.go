package avro

import (
	"fmt"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/avrofile"
	"github.com/schemacar/schemacar/internal/syntax/work"
)

// Registry returns the findings for which Apache Avro's Java check, and so the
// registry, refuses to let reader read what writer wrote. None means that it
// accepts the pair. Where that check throws, the one finding has no Type.
func Registry(reader, writer *Schema) []verdict.Finding {
	// Apache Avro compares every branch of a union in depth, even one whose name
	// rules it out, and what it remembers from that shows in its paths. Do the
	// same while the budget allows.
	for _, thorough := range []bool{true, false} {
		c := registryCheck{thorough: thorough, budget: maxSteps, known: map[pair]*fault{}}
		found := c.check(&site{pair: pair{reader.root, writer.root}})
		if c.thrown != nil {
			return []verdict.Finding{*c.thrown}
		}
		if c.budget >= 0 {
			return found.findings()
		}
	}
	return []verdict.Finding{tooComplex(reader, writer)}
}

// A fault is one reason why a pair is incompatible, or several. Nil is none.
// Most are met while trying branches and never shown, so they are worded late.
type fault struct {
	word  func() verdict.Finding
	parts []*fault
}

func faultAt(at *site, word func(*site) verdict.Finding) *fault {
	return &fault{word: func() verdict.Finding { return word(at) }}
}

// and adds another to f, which must be nil or have come from and.
func (f *fault) and(another *fault) *fault {
	if another == nil {
		return f
	}
	if f == nil {
		f = new(fault)
	}
	f.parts = append(f.parts, another)
	return f
}

func (f *fault) first() *fault {
	for f.word == nil {
		f = f.parts[0]
	}
	return f
}

func (f *fault) findings() (all []verdict.Finding) {
	seen := map[*fault]bool{nil: true}
	var visit func(*fault)
	visit = func(f *fault) {
		if seen[f] || len(all) == verdict.MaxFindings {
			return
		}
		seen[f] = true
		if f.word != nil {
			all = append(all, f.word())
		}
		for _, part := range f.parts {
			visit(part)
		}
	}
	visit(f)
	return all
}

type registryCheck struct {
	thorough bool
	budget   work.Budget
	// known keeps the faults of a pair with the paths of its first visit. A pair
	// that is in progress is there as compatible.
	known  map[pair]*fault
	thrown *verdict.Finding
}

func (c *registryCheck) check(at *site) *fault {
	if at.depth > maxDepth {
		c.budget = -1
	}
	if !c.budget.Spend(1) || c.thrown != nil {
		return nil
	}
	found, ok := c.known[at.pair]
	if !ok {
		c.known[at.pair] = nil
		found = c.compare(at)
		c.known[at.pair] = found
	}
	return found
}

func (c *registryCheck) compare(at *site) (found *fault) {
	r, w := at.r, at.w
	switch {
	case w.Kind == avrofile.Union:
		for i := 0; i < len(w.Branches) && c.budget.Spend(1); i++ {
			found = found.and(c.writerBranch(at.writerBranch(i)))
		}
		return found
	case r.Kind == avrofile.Union:
		return c.readerUnion(at)
	case avrofile.Promotes(r.Kind, w.Kind):
		return nil
	case r.Kind != w.Kind:
		return faultAt(at, typeMismatch)
	case r.Items != nil:
		return c.check(at.items())
	}
	if !r.AnswersTo(w) || outOfReach(at.pair) {
		found = found.and(faultAt(at, nameMismatch))
	}
	if r.Size != w.Size {
		found = found.and(faultAt(at, sizeMismatch))
	}
	if r.Fallback == "" && c.budget.Spend(len(w.Symbols)) && len(lostSymbols(at.pair)) > 0 {
		found = found.and(faultAt(at, missingSymbols))
	}
	for i := 0; i < len(r.Fields) && c.budget.Spend(1+len(r.Fields[i].Aliases)); i++ {
		found = found.and(c.field(at, r.Fields[i]))
	}
	return found
}

// outOfReach reports whether only an alias in the null namespace could join the
// names. If the reader's type has a namespace, the check spells that alias
// ".Name", which equals no name.
func outOfReach(p pair) bool {
	return p.r.Name != p.r.ShortName() && p.w.Name == p.w.ShortName() && p.r.ShortName() != p.w.Name
}

func (c *registryCheck) writerBranch(at *site) *fault {
	if at.r.Kind != avrofile.Union {
		return c.check(at)
	}
	attempt := *at
	attempt.restart = true
	found := c.check(&attempt)
	if found == nil {
		return nil
	}
	return &fault{word: func() verdict.Finding {
		f := found.word()
		f.Path = at.path()
		return f
	}}
}

func (c *registryCheck) readerUnion(at *site) *fault {
	candidates, steps := at.r.Candidates(at.w)
	branches, meant := candidates, avrofile.Choose(candidates, at.w)
	if c.thorough {
		branches = at.r.Branches
	}
	c.budget.Spend(steps)
	var cause *fault
	for _, branch := range branches {
		attempt := at.child(branch, at.w)
		attempt.restart = true
		found := c.check(attempt)
		if found == nil {
			return nil
		}
		if branch == meant {
			cause = found
		}
	}
	return &fault{word: func() verdict.Finding {
		f := missingBranch(at)
		if cause != nil {
			inner := cause.first().word()
			f.Message, f.Fix, f.Reader, f.Writer = inner.Message, inner.Fix, inner.Reader, inner.Writer
			if inner.Type != f.Type {
				f.Message = fmt.Sprintf("no branch of the reader's union can read the writer's %s: %s", at.w, inner.Message)
			}
		}
		return f
	}}
}

func (c *registryCheck) field(at *site, rf *field) *fault {
	switch sources := rf.Sources(at.w); {
	case len(sources) > 1:
		if c.thrown == nil {
			c.thrown = new(ambiguousField("", at, rf, sources))
		}
		return nil
	case len(sources) == 1:
		return c.check(at.field(rf, sources[0]))
	case rf.Default != nil:
		return nil
	case rf.Type.Fallback == "":
		return &fault{word: func() verdict.Finding { return missingDefault(at, rf) }}
	}
	// For an enum with a default of its own, Apache Avro compares the field's type
	// with the writer's whole record, and so reports a mismatch.
	quirk := pair{rf.Type, at.w}
	if c.known[quirk] == nil {
		c.known[quirk] = &fault{word: func() verdict.Finding {
			f := missingDefault(at, rf)
			f.Type, f.Path = "TYPE_MISMATCH", f.Path+"/type"
			return f
		}}
	}
	return c.known[quirk]
}
