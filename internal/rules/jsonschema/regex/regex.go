// Package regex reads the regular expressions of JSON Schema, which have JavaScript's
// syntax. The library dlclark/regexp2 parses them. What it has parsed is also made
// into automata, which proofs need, and which match in linear time.
package regex

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
	js "github.com/dlclark/regexp2/v2/syntax"

	"github.com/schemacar/schemacar/internal/syntax/work"
)

// Backtracking has no count of its steps, so it is measured in time.
const timeLimit, timePerStep = time.Second, 4 * time.Microsecond

// A Regex is a parsed expression. Any number of goroutines may use it.
type Regex struct {
	// Every string in which the expression finds a match is taken by each automaton of Needs, and by none of Bans.
	Needs, Bans []*Automaton
	// Exact is set if every such string has a match, too.
	Exact bool

	linear       func() *regexp.Regexp // gives nil if the standard library cannot run the expression
	backtracking func() (*regexp2.Regexp, error)
}

// Compile parses an expression, and charges the budget for that and for its automata.
func Compile(text string, budget *work.Budget) (*Regex, error) {
	if !budget.Spend(ParseCost(text)) {
		return nil, errors.New("it is too large")
	}
	tree, err := parse(text)
	if err != nil {
		return nil, err
	}
	r := &Regex{Exact: !neverBacktracks.MatchString(text)}
	r.describe(tree.Root.Children[0], budget)
	r.linear = sync.OnceValue(func() (compiled *regexp.Regexp) {
		if r.Exact && len(r.Needs)+len(r.Bans) == 1 {
			compiled, _ = regexp.Compile(r.Needs[0].Text) // it refuses more than 1,000 repeats
		}
		return compiled
	})
	r.backtracking = sync.OnceValues(func() (*regexp2.Regexp, error) {
		compiled, err := regexp2.Compile(text, regexp2.RegexOptions(tree.Options))
		if err == nil {
			compiled.MatchTimeout = timeLimit
		}
		return compiled, err
	})
	return r, nil
}

// Check returns an error unless text is a regular expression of JavaScript.
func Check(text string) error {
	tree, err := parse(text)
	if err == nil && (tree.Options&js.ECMAScript == 0 || foreignGroup.MatchString(text) || tree.Options&js.Unicode == 0 && idleEscape.MatchString(text)) {
		return errors.New("it has syntax that JavaScript lacks")
	}
	return err
}

// unescaped begins an expression for something that no backslash has made a plain letter.
const unescaped = `(^|[^\\])(\\\\)*`

var (
	// foreign finds the syntax of Java, Go or Perl that JavaScript without its flag u would take for plain letters.
	foreign = regexp.MustCompile(unescaped + `(\\[pPQAzZ]|\\x\{|\[:\^?[a-z]+:\])`)
	// foreignGroup finds what the library takes though JavaScript does not, and idleEscape a backslash that does nothing to a letter.
	foreignGroup = regexp.MustCompile(unescaped + `\(\?([#>(']|[a-z-]+\))`)
	idleEscape   = regexp.MustCompile(unescaped + `\\[aeg-jlmoqyCE-RT-VXY]`)
	// neverBacktracks finds an atomic group or a possessive repeat, which match less than their automaton.
	neverBacktracks = regexp.MustCompile(unescaped + `(\(\?>|[*+?]\+|\d,?\}\+)`)
	foldsCase       = regexp.MustCompile(`\(\?[a-zA-Z]*i`)
	wideClass       = regexp.MustCompile(`-(\\[xu]|[^\x00-\x7f])|\\[SWDpP]|\[\^|\.`)
	repeatedGroup   = regexp.MustCompile(`\)[*+?{]`)
	literalDots     = strings.NewReplacer(`\\`, "a", `\.`, "a")
)

// parse tries the strict syntax that JSON Schema asks for, and then the two looser ones that schemas are also written in.
func parse(text string) (*js.RegexTree, error) {
	modes := []js.RegexOptions{js.ECMAScript | js.Unicode, js.ECMAScript, js.RE2}
	if foreign.MatchString(text) {
		modes = []js.RegexOptions{js.ECMAScript | js.Unicode, js.RE2}
	}
	var refusal error
	for _, mode := range modes {
		tree, err := js.Parse(text, js.ParseOptions{RegexOptions: mode})
		if err == nil {
			return tree, nil
		}
		refusal = err
	}
	reason, _, _ := strings.Cut(strings.TrimPrefix(refusal.Error(), "error parsing regexp: "), " in `")
	return nil, fmt.Errorf("it is no regular expression (%s)", reason)
}

// ParseCost bounds the steps of parsing. The library's time grows faster than the number
// of groups, and it goes through tables for a Unicode class, or a wide one whose case is folded.
func ParseCost(text string) int {
	groups, repeated := min(strings.Count(text, "("), 2000), len(repeatedGroup.FindAllStringIndex(text, 200))
	cost := len(text)*(1+len(text)/16384) + groups*groups/4 + repeated*repeated*repeated/4 + 200*(strings.Count(text, `\p`)+strings.Count(text, `\P`))
	if foldsCase.MatchString(text) {
		cost += 5000 * len(wideClass.FindAllStringIndex(literalDots.Replace(text), 100))
	}
	return cost
}

// Cost returns the steps to charge before a match. In linear time, every instruction may be live at every letter.
func (r *Regex) Cost(s string) int {
	if r.linear() == nil {
		return 1 + len(s)/64
	}
	return 1 + len(s)*(1+r.Needs[0].size/8)/16
}

// Match reports whether the expression finds a match in s. It charges the budget for any
// backtracking. If that reaches its limit of time or memory, the budget is abandoned.
func (r *Regex) Match(s string, budget *work.Budget) bool {
	if linear := r.linear(); linear != nil {
		return linear.MatchString(s)
	}
	compiled, err := r.backtracking()
	found, start := false, time.Now()
	if err == nil && !budget.Spent() {
		found, err = compiled.MatchString(s)
	}
	if budget.Spend(int(time.Since(start) / timePerStep)); err != nil {
		budget.Abandon()
	}
	return found
}
