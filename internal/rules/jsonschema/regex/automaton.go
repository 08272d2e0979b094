package regex

import (
	"fmt"
	"math"
	"regexp/syntax"
	"slices"
	"unicode"

	js "github.com/dlclark/regexp2/v2/syntax"

	"github.com/schemacar/schemacar/internal/syntax/work"
)

const (
	// A count of repeats past maxRepeats is not kept, nor is any that makes more than maxSize instructions.
	maxRepeats, maxSize = 5000, 40_000
	// scanCost is for trying every letter of Unicode on a class.
	scanCost = 2000
)

// An Automaton takes the strings in which it finds a match.
type Automaton struct {
	Text string // in the syntax of Go's regexp, but for its limit on repeats
	tree *syntax.Regexp
	size int // about its number of instructions
}

// Program compiles the automaton.
func (a *Automaton) Program() *syntax.Prog {
	program, _ := syntax.Compile(a.tree.Simplify()) // which never fails
	return program
}

// appendText spells a converter's tree. The tree's own String takes milliseconds for each wide class.
func appendText(text []byte, tree *syntax.Regexp) []byte {
	switch tree.Op {
	case syntax.OpCharClass:
		text = append(text, '[')
		for pair := range slices.Chunk(tree.Rune, 2) {
			text = fmt.Appendf(text, `\x{%x}-\x{%x}`, pair[0], pair[1])
		}
		return append(text, ']')
	case syntax.OpConcat, syntax.OpAlternate, syntax.OpRepeat:
		text = append(text, "(?:"...)
		for i, sub := range tree.Sub {
			if i > 0 && tree.Op == syntax.OpAlternate {
				text = append(text, '|')
			}
			text = appendText(text, sub)
		}
		text = append(text, ')')
	default:
		return append(text, tree.String()...)
	}
	switch {
	case tree.Op != syntax.OpRepeat:
		return text
	case tree.Max < 0:
		return fmt.Appendf(text, "{%d,}", tree.Min)
	}
	return fmt.Appendf(text, "{%d,%d}", tree.Min, tree.Max)
}

// describe sets the automata. A lookahead right after a leading ^ gets one of its own.
func (r *Regex) describe(root *js.RegexNode, budget *work.Budget) {
	classes := map[string][]rune{}
	convert := func(nodes ...*js.RegexNode) (a *Automaton, exact bool) {
		c := converter{exact: true, classes: classes, budget: budget}
		a = &Automaton{}
		if a.tree, a.size = c.all(syntax.OpConcat, nodes); budget.Spend(a.size) {
			a.Text = string(appendText(nil, a.tree))
		}
		r.Exact = r.Exact && c.exact
		return a, c.exact
	}
	exactAtoms, rest := r.Exact, []*js.RegexNode{root}
	if root.T == js.NtConcatenate && root.Children[0].T == js.NtBeginning {
		start := root.Children[0]
		for rest = root.Children[1:]; len(rest) > 0 && isLookahead(rest[0]); rest = rest[1:] {
			if a, exact := convert(start, rest[0].Children[0]); rest[0].T == js.NtPosLook {
				r.Needs = append(r.Needs, a)
			} else if exact && exactAtoms {
				r.Bans = append(r.Bans, a)
			}
		}
		rest = slices.Concat(root.Children[:1], rest)
	}
	a, _ := convert(rest...)
	r.Needs = append(r.Needs, a)
}

func isLookahead(n *js.RegexNode) bool {
	return (n.T == js.NtPosLook || n.T == js.NtNegLook) && n.Options&js.RightToLeft == 0
}

// A converter turns the library's tree into that of Go's regexp. In place of
// what no automaton can say, it puts something that matches more.
type converter struct {
	exact   bool // it has not had to
	classes map[string][]rune
	budget  *work.Budget
}

var anchors = map[js.NodeType]syntax.Op{
	js.NtBeginning: syntax.OpBeginText, js.NtEnd: syntax.OpEndText, js.NtECMABoundary: syntax.OpWordBoundary, js.NtNonECMABoundary: syntax.OpNoWordBoundary,
}

func (c *converter) convert(n *js.RegexNode) (_ *syntax.Regexp, size int) {
	folds := func(r rune) bool { return n.Options&js.IgnoreCase != 0 && unicode.SimpleFold(r) != r }
	switch n.T {
	case js.NtEmpty, js.NtUpdateBumpalong, js.NtResetCapture:
		return &syntax.Regexp{Op: syntax.OpEmptyMatch}, 1
	case js.NtNothing:
		return &syntax.Regexp{Op: syntax.OpNoMatch}, 1
	case js.NtConcatenate, js.NtCapture, js.NtGroup, js.NtAtomic: // the optimizer makes atomic only what has no use for backtracking
		return c.all(syntax.OpConcat, n.Children)
	case js.NtAlternate:
		return c.all(syntax.OpAlternate, n.Children)
	case js.NtLoop, js.NtLazyloop:
		body, size := c.convert(n.Children[0])
		return c.repeat(n, body, size)
	case js.NtMulti:
		if !slices.ContainsFunc(n.Str, folds) {
			return &syntax.Regexp{Op: syntax.OpLiteral, Rune: n.Str}, len(n.Str)
		}
	case js.NtOne, js.NtNotone, js.NtSet:
		if !folds(n.Ch) {
			return c.letter(n), 1
		}
	case js.NtOneloop, js.NtOnelazy, js.NtOneloopatomic, js.NtNotoneloop, js.NtNotonelazy, js.NtNotoneloopatomic, js.NtSetloop, js.NtSetlazy, js.NtSetloopatomic:
		if !folds(n.Ch) {
			return c.repeat(n, c.letter(n), 1)
		}
	case js.NtBeginning, js.NtEnd, js.NtECMABoundary, js.NtNonECMABoundary:
		if n.T == js.NtBeginning || n.T == js.NtEnd || n.Options&js.IgnoreCase == 0 {
			return &syntax.Regexp{Op: anchors[n.T]}, 1
		}
		fallthrough
	case js.NtPosLook, js.NtNegLook, js.NtBol, js.NtEol, js.NtEndZ, js.NtStart, js.NtBoundary, js.NtNonboundary:
		c.exact = false
		return &syntax.Regexp{Op: syntax.OpEmptyMatch}, 1
	}
	c.exact = false
	return &syntax.Regexp{Op: syntax.OpStar, Sub: []*syntax.Regexp{{Op: syntax.OpAnyChar}}}, 2
}

func (c *converter) all(op syntax.Op, nodes []*js.RegexNode) (_ *syntax.Regexp, size int) {
	all := &syntax.Regexp{Op: op}
	for _, n := range nodes {
		sub, more := c.convert(n)
		all.Sub, size = append(all.Sub, sub), size+more
	}
	return all, size + 1
}

func (c *converter) repeat(n *js.RegexNode, body *syntax.Regexp, size int) (*syntax.Regexp, int) {
	least, most := n.M, n.N
	fits := func(count int) bool { return count <= 1 || count <= maxRepeats && count*(size+1) <= maxSize }
	if !fits(most) {
		c.exact, most = c.exact && most == math.MaxInt32, -1
	}
	if !fits(least) {
		c.exact, least = false, 1
	}
	return &syntax.Regexp{Op: syntax.OpRepeat, Min: least, Max: most, Sub: []*syntax.Regexp{body}}, (size + 1) * max(least, most, 1)
}

// letter returns the class of a node that matches one letter, or repeats of one.
func (c *converter) letter(n *js.RegexNode) *syntax.Regexp {
	class := &syntax.Regexp{Op: syntax.OpCharClass, Rune: []rune{n.Ch, n.Ch}}
	switch {
	case n.IsNotoneFamily():
		class.Rune = rangesOf(func(r rune) bool { return r != n.Ch }, []rune{n.Ch, n.Ch + 1})
	case n.IsSetFamily():
		key := string(n.Set.Hash())
		if _, known := c.classes[key]; !known {
			c.classes[key] = rangesOf(n.Set.Contains, c.edgesOf(n.Set, len(key)))
		}
		class.Rune = c.classes[key]
		c.budget.Spend(len(class.Rune) / 16)
	}
	if len(class.Rune) == 0 {
		class.Op = syntax.OpNoMatch
	}
	return class
}

// edgesOf returns the letters at which a set of at most so many ranges may begin or end.
func (c *converter) edgesOf(set *js.CharSet, most int) (edges []rune) {
	for count := 1; count <= most && edges == nil; count++ {
		for _, r := range set.GetIfNRanges(count) {
			edges = append(edges, r.First, r.Last+1)
		}
	}
	// The library does not tell the ranges of a set with Unicode categories.
	if edges == nil && c.budget.Spend(scanCost) {
		for r, inside := rune(0), false; r <= unicode.MaxRune; r++ {
			if set.Contains(r) != inside {
				edges, inside = append(edges, r), !inside
			}
		}
	}
	return edges
}

// rangesOf returns the first and last letter of each range that a test takes. Its result can turn only at the edges.
func rangesOf(takes func(rune) bool, edges []rune) (ranges []rune) {
	edges = append(edges, 0, unicode.MaxRune+1)
	slices.Sort(edges)
	edges = slices.Compact(edges)
	for i, first := range edges[:len(edges)-1] {
		if takes(first) {
			ranges = append(ranges, first, edges[i+1]-1)
		}
	}
	return ranges
}
