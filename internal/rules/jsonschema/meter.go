package jsonschema

import (
	"encoding/json"
	"errors"
	"math/big"
	"slices"
	"sync"

	lib "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/schemacar/schemacar/internal/rules/jsonschema/regex"
	"github.com/schemacar/schemacar/internal/syntax/work"
)

var errSpent = errors.New("the work budget is spent")

// A meter charges the validator for its work, which has no bound of its own.
// A step is about one visit to a subschema.
type meter struct {
	mu        sync.Mutex // held for a whole validation
	budget    *work.Budget
	spare     int      // steps that only work which keeps no memory may take, before it draws on the budget
	rate      int      // what the depth and the numbers of the document make a step cost
	undecided *pattern // one that was needed and could not be run
}

// compute charges for comparing and matching, which leave no errors behind.
func (m *meter) compute(steps int) bool {
	if steps <= m.spare {
		m.spare -= steps
		return !m.budget.Spent()
	}
	return m.budget.Spend(steps)
}

// A judgement is what the validator made of a document.
type judgement struct {
	refusal   *lib.ValidationError // nil if the document is valid
	undecided *pattern             // if set, or if the budget is spent, refusal means nothing
}

func (s *Schema) judge(d document, budget *work.Budget) judgement {
	m := s.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	m.budget, m.rate, m.undecided = budget, 1+d.depth/16+d.digits/50, nil
	m.spare = stepsPerByte * d.size
	var j judgement
	errors.As(s.compiled.Validate(d.value), &j.refusal)
	j.undecided = m.undecided
	return j
}

// installMeter hooks into every subschema through `format`, which the validator
// checks before it goes on to any other subschema. Once the budget is spent the
// hook fails them all, and the validation unwinds.
func (s *Schema) installMeter() {
	tracking := slices.ContainsFunc(s.ordered, func(n *node) bool {
		return n.UnevaluatedItems != nil || n.UnevaluatedProperties != nil
	})
	for compiled, n := range s.nodes {
		if n.Format != nil && n.Format.Name == regexFormat.Name {
			n.Format = regexFormat
		}
		price := n.price(tracking)
		compiled.Format = &lib.Format{Validate: func(value any) error {
			if m := s.meter; !m.budget.Spend(m.rate*price.of(value)) || !m.compute(m.rate*price.listed) {
				return errSpent
			}
			if n.assertsFormat() {
				return n.Format.Validate(value)
			}
			return nil
		}}
		if n.Format != nil {
			compiled.Format.Name = n.Format.Name
		}
		// The validator checks enum and const before the hook, and reports a wrong
		// place for propertyNames unless an allOf stands around it.
		if n.Enum != nil || n.Const != nil || n.PropertyNames != nil {
			compiled.Enum, compiled.Const, compiled.PropertyNames = nil, nil, nil
			compiled.AllOf = append(slices.Clip(n.AllOf), &lib.Schema{
				DraftVersion: n.DraftVersion, Location: n.Location, Enum: n.Enum, Const: n.Const, PropertyNames: n.PropertyNames,
			})
		}
	}
}

func (n *node) assertsFormat() bool {
	// From 2019-09 on, the compiler keeps a format only where the option or the metaschema asks for it.
	return n.Format != nil && (n.owner.options.AssertFormat || n.DraftVersion >= 2019)
}

// A price is the steps that one visit to a subschema takes, with the first step of each visit that it starts.
type price struct {
	node                     *node
	fixed, number, perMember int
	listed                   int // for enum and const
}

func (n *node) price(tracking bool) price {
	applied := len(n.applied()) + len(n.targets)
	p := price{node: n, fixed: 1 + applied + len(n.Required)/8, perMember: 1 + len(n.PatternProperties)}
	p.perMember += len(present(n.Contains, n.PropertyNames, n.UnevaluatedItems, n.UnevaluatedProperties))
	if tracking {
		p.perMember += applied / 4
	}
	if n.DynamicRef != nil || n.RecursiveRef != nil {
		p.fixed += 16 // it searches the whole scope
	}
	for _, d := range n.dependencies() {
		p.fixed += 1 + len(d.required)/8
	}
	var listed []any
	if n.Enum != nil {
		listed = n.Enum.Values
	}
	if n.Const != nil {
		listed = append(slices.Clip(listed), *n.Const)
	}
	p.listed = weight(listed) / stepWeight
	for _, bound := range []*big.Rat{n.Minimum, n.Maximum, n.ExclusiveMinimum, n.ExclusiveMaximum, n.MultipleOf} {
		if bound != nil {
			p.number += 1 + (bound.Num().BitLen()+bound.Denom().BitLen())/128
		}
	}
	return p
}

func (p price) of(value any) int {
	switch value := value.(type) {
	case map[string]any:
		return p.fixed + len(value)*p.perMember
	case []any:
		if p.node.UniqueItems {
			// The validator compares short arrays pair by pair, and hashes long ones.
			return p.fixed + len(value)*p.perMember + weight(value)*min(len(value), 8)/stepWeight
		}
		return p.fixed + len(value)*p.perMember
	case string:
		switch {
		case !p.node.assertsFormat():
			return p.fixed + len(value)/512
		case p.node.Format == regexFormat:
			return p.fixed + regex.ParseCost(value)
		}
		return p.fixed + len(value)/32
	case json.Number:
		return p.fixed + p.number
	}
	return p.fixed
}

const stepWeight = 64

// weight returns the cost of comparing a value with another, in 64ths of a step.
func weight(value any) int {
	total := 1
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			total += 2 + len(name)/64 + weight(member)
		}
	case []any:
		for _, item := range value {
			total += weight(item)
		}
	case string:
		total += len(value) / 64
	case json.Number:
		digits, _ := digitsOf(value)
		total += stepWeight * (1 + digits/50)
	}
	return total
}
