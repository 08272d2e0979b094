package solver

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// maxSearchLength is the longest minimum length that the search keeps count up to.
const maxSearchLength = 5000

// A trie holds the strings that are ruled out one by one.
type trie struct {
	id   int
	end  bool
	next map[rune]*trie
}

// A state is all that matters about a string for how it can go on.
type state struct {
	parent   *state
	last     rune // -1 in the empty string
	length   int
	excluded *trie   // nil once no excluded string starts like this one
	threads  [][]int // for each pattern, its live instructions; nil once it has matched
}

// A stringSearch runs all patterns side by side over all strings, shortest first.
type stringSearch struct {
	*Solver
	patterns []Term
	length   span
	letters  map[rune]bool // those in excluded strings
}

func (s *Solver) searchStrings(atoms []Term, length span) answer {
	if length.min > maxSearchLength {
		length.min = 0 // a proof holds all the more with it; a string will fail its evaluation
	}
	search := stringSearch{Solver: s, length: length, letters: map[rune]bool{}}
	start := &state{last: -1, excluded: search.exclude(atoms)}
	for _, t := range atoms {
		if t.op != opMatches {
			continue
		}
		search.patterns, start.threads = append(search.patterns, t), append(start.threads, []int{})
	}
	alphabet, seen := search.alphabet(), map[string]bool{}
	for queue := []*state{start}; len(queue) > 0 && !s.budget.Spent(); queue = queue[1:] {
		at := queue[0]
		if search.accepts(at) {
			return attempt(literal(String, at.text()), false)
		}
		for i := 0; i < len(alphabet) && at.length < length.max && s.budget.Spend(4); i++ {
			if next := search.step(at, alphabet[i]); next != nil {
				if key := search.key(next); !seen[key] {
					seen[key], queue = true, append(queue, next)
				}
			}
		}
	}
	return impossible
}

func (s *stringSearch) exclude(atoms []Term) *trie {
	root, count := &trie{id: 1}, 1
	for _, t := range atoms {
		for _, v := range t.values {
			if v.kind != String || !s.budget.Spend(1+4*len(v.text)) {
				continue
			}
			at := root
			for _, r := range v.text {
				if at.next == nil {
					at.next = map[rune]*trie{}
				}
				if at.next[r] == nil {
					count++
					at.next[r], s.letters[r] = &trie{id: count}, true
				}
				at = at.next[r]
			}
			at.end = true
		}
	}
	return root
}

func (at *state) text() string {
	runes := make([]rune, at.length)
	for ; at.parent != nil; at = at.parent {
		runes[at.length-1] = at.last
	}
	return string(runes)
}

// key is the same for states that go on alike. Of those, the search meets the shortest first.
func (s *stringSearch) key(at *state) string {
	codes := []int{min(at.length, s.length.min), int(syntax.EmptyOpContext(at.last, 'a')), 0}
	if at.excluded != nil {
		codes[2] = at.excluded.id
	}
	for _, threads := range at.threads {
		if codes = append(append(codes, threads...), -1); threads == nil {
			codes = append(codes, -2)
		}
	}
	return keyOf(codes)
}

func (s *stringSearch) accepts(at *state) bool {
	if at.length < s.length.min || at.excluded != nil && at.excluded.end {
		return false
	}
	for i, t := range s.patterns {
		if matched := s.advance(t.program(), at.threads[i], at.last, -1) == nil; matched == t.negated {
			return false
		}
	}
	return true
}

// step returns the state after one more letter, or nil if no string can go on that way.
func (s *stringSearch) step(at *state, letter rune) *state {
	next := &state{parent: at, last: letter, length: at.length + 1, threads: make([][]int, len(s.patterns))}
	if at.excluded != nil {
		next.excluded = at.excluded.next[letter]
	}
	for i, t := range s.patterns {
		threads := s.advance(t.program(), at.threads[i], at.last, letter)
		hopeless := threads != nil && len(threads) == 0 && t.program().StartCond()&syntax.EmptyBeginText != 0
		if t.negated && threads == nil || !t.negated && hopeless {
			return nil
		}
		next.threads[i] = threads
	}
	return next
}

// finds reports whether a program has a match in text.
func (s *Solver) finds(program *syntax.Prog, text string) bool {
	threads, last := []int{}, rune(-1)
	for _, letter := range text {
		if threads, last = s.advance(program, threads, last, letter), letter; threads == nil || s.budget.Spent() {
			break
		}
	}
	return s.advance(program, threads, last, -1) == nil
}

// advance returns the threads after a letter, or after the end for -1. It returns nil if the pattern matched before it.
func (s *Solver) advance(program *syntax.Prog, threads []int, last, letter rune) []int {
	if threads == nil {
		return nil
	}
	s.closures++
	if len(s.visited) < len(program.Inst) {
		s.visited = make([]int, len(program.Inst))
	}
	context, next := syntax.EmptyOpContext(last, letter), []int{}
	for stack := append(slices.Clone(threads), program.Start); len(stack) > 0 && s.budget.Spend(1); {
		pc := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; s.visited[pc] == s.closures {
			continue
		}
		s.visited[pc] = s.closures
		switch inst := &program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return nil
		case syntax.InstAlt, syntax.InstAltMatch:
			stack = append(stack, int(inst.Out), int(inst.Arg))
		case syntax.InstCapture, syntax.InstNop:
			stack = append(stack, int(inst.Out))
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				stack = append(stack, int(inst.Out))
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if letter >= 0 && inst.MatchRune(letter) {
				next = append(next, int(inst.Out))
			}
		}
	}
	slices.Sort(next)
	return slices.Compact(next)
}

// alphabet returns one letter from each class of letters that nothing tells apart, the most readable first.
func (s *stringSearch) alphabet() []rune {
	tests, edges := s.letterTests()
	for r := range s.letters {
		edges = append(edges, r, r+1)
	}
	for r := range rune(utf8.RuneSelf + 1) {
		edges = append(edges, r)
	}
	edges = append(edges, 0xE000) // the first after the surrogates, which are no letters
	slices.Sort(edges)
	var alphabet []rune
	seen := map[string]bool{}
	for _, r := range append([]rune("abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ-_.!#$%()*+,/:;=?@[]^{|}~ é"), slices.Compact(edges)...) {
		if !utf8.ValidRune(r) || !s.budget.Spend(1+len(tests)/4) {
			continue
		}
		class := []int{int(syntax.EmptyOpContext(r, 'a')), -1}
		if s.letters[r] {
			class[1] = int(r)
		}
		for i, test := range tests {
			if test.MatchRune(r) {
				class = append(class, i)
			}
		}
		if key := keyOf(class); !seen[key] {
			seen[key], alphabet = true, append(alphabet, r)
		}
	}
	return alphabet
}

// letterTests returns the distinct instructions that test a letter, and the letters at which a test's result may turn.
func (s *stringSearch) letterTests() (tests []*syntax.Inst, edges []rune) {
	seen := map[string]bool{}
	for _, t := range s.patterns {
		program := t.program()
		for pc := range program.Inst {
			inst := &program.Inst[pc]
			if len(inst.Rune) == 0 || !s.budget.Spend(1+len(inst.Rune)/4) {
				continue
			}
			codes := []int{int(inst.Arg)}
			for _, r := range inst.Rune {
				codes = append(codes, int(r))
			}
			if seen[keyOf(codes)] {
				continue
			}
			seen[keyOf(codes)], tests = true, append(tests, inst)
			for _, r := range inst.Rune {
				edges = append(edges, r, r+1)
			}
			// An instruction with one letter may take its other cases too.
			for r := unicode.SimpleFold(inst.Rune[0]); r != inst.Rune[0]; r = unicode.SimpleFold(r) {
				edges = append(edges, r, r+1)
			}
		}
	}
	return tests, edges
}
