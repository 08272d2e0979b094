package jsonschema

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"

	lib "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/schemacar/schemacar/internal/syntax/work"
)

// patternBudget bounds the instructions of all patterns of a schema.
const patternBudget = 400_000

// A pattern is a regular expression that may be beyond RE2, as one with a lookahead is.
type pattern struct {
	text     string
	compiled *regexp.Regexp // nil if RE2 cannot run it
	size     int            // about its number of instructions
	meter    *meter
}

func (p *pattern) String() string { return p.text }

// MatchString is called by the validator only, while it holds the meter.
func (p *pattern) MatchString(s string) bool {
	if p.compiled == nil {
		if p.meter.undecided == nil || p.text < p.meter.undecided.text {
			p.meter.undecided = p
		}
		return true
	}
	return p.meter.compute(p.cost(s)) && p.compiled.MatchString(s)
}

// cost bounds the steps of a match, in which every instruction may be live at every letter.
func (p *pattern) cost(s string) int { return 1 + len(s)*(1+p.size/8)/16 }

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
	if p := ps.byText[text]; p != nil {
		return p, nil
	}
	p := &pattern{text: text, meter: ps.meter}
	ps.byText[text] = p
	if !ps.budget.Spend(parseCost(text)) {
		return p, nil
	}
	source := forRE2(text)
	if tree, err := syntax.Parse(source, syntax.Perl); err == nil {
		if p.size = instructions(tree); ps.budget.Spend(p.size) {
			p.compiled, _ = regexp.Compile(source) // too large is one more way to be beyond RE2
		}
	}
	return p, nil
}

// parseCost allows for the tables that Unicode classes and case folding go through.
func parseCost(text string) int {
	cost := len(text) + 200*(strings.Count(text, `\p`)+strings.Count(text, `\P`))
	if foldsCase.MatchString(text) {
		cost += 5000 * (strings.Count(wideRange.ReplaceAllString(text, "\x00"), "\x00") + strings.Count(text, `\S`))
	}
	return cost
}

var (
	foldsCase = regexp.MustCompile(`\(\?[a-zA-Z]*i`)
	wideRange = regexp.MustCompile(`-(\\[xu]|[^\x00-\x7f])`)
	escapes   = regexp.MustCompile(`\\u[0-9a-fA-F]{4}|\\.`)
	// atoms are a quoted text, an escape, a class or a dot.
	atoms  = regexp.MustCompile(`(?s)\\Q.*?(\\E|$)|` + escapes.String() + `|\[(\\.|[^\]\\])*\]|\.`)
	dotAll = regexp.MustCompile(`\(\?[a-zA-Z]*s`)
)

// JavaScript's \s and \S, as members of a class. Neither begins or ends with a letter that a hyphen could join to another.
const (
	spaces    = `\s\v\x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}\s`
	nonSpaces = `\x00-\x08\x0e-\x1f!-\x{9f}\x{a1}-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}\x{2030}-\x{205e}` +
		`\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`
)

// forRE2 respells what means something else in JavaScript, whose dialect JSON Schema uses.
func forRE2(text string) string {
	dotEndsAtLines := !dotAll.MatchString(text)
	return atoms.ReplaceAllStringFunc(text, func(atom string) string {
		switch {
		case atom == "." && dotEndsAtLines:
			return `[^\n\r\x{2028}\x{2029}]`
		case atom == `\s` || atom == `\S`:
			return "[" + escapeForRE2(atom) + "]"
		case strings.HasPrefix(atom, `\Q`):
			return atom
		}
		return escapes.ReplaceAllStringFunc(atom, escapeForRE2)
	})
}

// escapeForRE2 leaves the halves of surrogate pairs as they are, so they are refused.
func escapeForRE2(escape string) string {
	switch code := strings.ToLower(escape[2:]); {
	case escape == `\s`:
		return spaces
	case escape == `\S`:
		return nonSpaces
	case len(escape) == len(`\uXXXX`) && (code < "d800" || code > "dfff"):
		return `\x{` + code + `}`
	}
	return escape
}

func instructions(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += instructions(sub)
	}
	if tree.Op == syntax.OpRepeat {
		size *= max(tree.Min, tree.Max, 1)
	}
	return size
}

// regexFormat checks `format: regex`. It refuses only what no dialect of regular expressions takes.
var regexFormat = &lib.Format{Name: "regex", Validate: func(value any) error {
	text, _ := value.(string)
	_, err := syntax.Parse(forRE2(text), syntax.Perl)
	var refusal *syntax.Error
	if errors.As(err, &refusal) {
		switch refusal.Code {
		case syntax.ErrMissingParen, syntax.ErrUnexpectedParen, syntax.ErrMissingBracket, syntax.ErrTrailingBackslash, syntax.ErrMissingRepeatArgument:
			return err
		}
	}
	return nil
}}
