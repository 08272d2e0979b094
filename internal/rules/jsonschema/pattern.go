package jsonschema

import (
	"fmt"

	lib "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/schemacar/schemacar/internal/rules/jsonschema/regex"
	"github.com/schemacar/schemacar/internal/syntax/work"
)

// patternBudget bounds the instructions of all patterns of a schema.
const patternBudget = 400_000

// A pattern is the text of a regular expression, which need not be a valid one.
type pattern struct {
	text     string
	compiled *regex.Regex // nil if there is a fault
	fault    error
	meter    *meter
}

func (p *pattern) String() string { return p.text }

// MatchString is called by the validator only, while it holds the meter.
func (p *pattern) MatchString(s string) bool {
	m := p.meter
	if p.compiled == nil {
		if m.undecided == nil || p.text < m.undecided.text {
			m.undecided = p
		}
		return true
	}
	if !m.compute(p.compiled.Cost(s)) {
		return false
	}
	found := p.compiled.Match(s, m.budget)
	if m.budget.Spent() {
		m.undecided = p
	}
	return found
}

// finds reports whether the pattern is valid and has a match in s.
func (p *pattern) finds(s string, budget *work.Budget) bool {
	return p.compiled != nil && budget.Spend(p.compiled.Cost(s)) && p.compiled.Match(s, budget)
}

// reason says why the pattern gave no answer.
func (p *pattern) reason() string {
	if p.compiled != nil {
		return fmt.Sprintf("the pattern %s takes more time or memory than the limit allows", brief(p.text))
	}
	return fmt.Sprintf("the pattern %s cannot be run: %v", brief(p.text), p.fault)
}

// patterns is the validator's engine for regular expressions. It refuses none.
type patterns struct {
	byText map[string]*pattern
	budget work.Budget
	meter  *meter
}

func newPatterns(m *meter) *patterns {
	return &patterns{byText: map[string]*pattern{}, budget: patternBudget, meter: m}
}

func (ps *patterns) compile(text string) (lib.Regexp, error) {
	if ps.byText[text] == nil {
		p := &pattern{text: text, meter: ps.meter}
		p.compiled, p.fault = regex.Compile(text, &ps.budget)
		ps.byText[text] = p
	}
	return ps.byText[text], nil
}

// regexFormat checks `format: regex`. It is stricter than a pattern, which may also be written for Java or Go.
var regexFormat = &lib.Format{Name: "regex", Validate: func(value any) error {
	text, _ := value.(string)
	return regex.Check(text)
}}
