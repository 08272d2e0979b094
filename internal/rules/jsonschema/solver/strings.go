package solver

import (
	"iter"
	"strings"
)

// A sample is a string of some format. It keeps the format when fill is repeated before its tail.
type sample struct{ head, fill, tail string }

var samples = map[string][]sample{
	"date":                  {{head: "2020-01-01"}, {head: "2021-12-31"}},
	"date-time":             {{head: "2020-01-01T00:00:00Z"}, {head: "2021-12-31T12:30:00+01:00"}, {"2020-01-01T00:00:00.0", "0", "Z"}},
	"time":                  {{head: "00:00:00Z"}, {head: "12:30:00+01:00"}, {"00:00:00.0", "0", "Z"}},
	"duration":              {{"P1", "0", "D"}, {head: "PT1S"}},
	"period":                {{"2020-01-01T00:00:00Z/P1", "0", "D"}},
	"email":                 emails,
	"idn-email":             emails,
	"hostname":              hosts,
	"idn-hostname":          hosts,
	"ipv4":                  {{head: "192.0.2.1"}, {head: "198.151.100.200"}},
	"ipv6":                  {{head: "::1"}, {head: "2001:0db8:0000:0000:0000:0000:0000:0001"}},
	"uuid":                  {{head: "123e4567-e89b-42d3-a456-426614174000"}, {head: "123E4567-E89B-12D3-A456-426614174000"}},
	"uri":                   uris,
	"iri":                   uris,
	"uri-reference":         uris,
	"iri-reference":         uris,
	"uri-template":          {{"/{a}", "a", ""}},
	"json-pointer":          {{"/a", "a", ""}},
	"relative-json-pointer": {{"0/a", "a", ""}, {head: "0"}},
	"semver":                {{head: "1.0.0"}, {"1.0.0-a", "a", ""}},
}

var (
	emails = []sample{{"a", "a", "@example.com"}, {"a@", "a.", "example.com"}, {head: "a@b"}}
	hosts  = []sample{{"", "a.", "example.com"}, {"a", "a", ""}}
	uris   = []sample{{"https://example.com/", "a", ""}, {"http://example.com/", "a", ""}, {"a:b", "b", ""}}
	// plain holds a string with no format, and one that breaks them all.
	plain = []sample{{"a", "a", ""}, {`(%\{`, "a", ""}}
)

func (s sample) stretched(length int) string {
	lacking := length - len(s.head) - len(s.tail)
	if s.fill == "" || lacking <= 0 {
		return s.head + s.tail
	}
	return s.head + strings.Repeat(s.fill, (lacking+len(s.fill)-1)/len(s.fill)) + s.tail
}

// buildString guesses first. Only the search through automata proves anything, and it overlooks formats.
func (s *Solver) buildString(atoms []Term) answer {
	length := spanOf(atoms)
	if length.min > length.max {
		return impossible
	}
	if length.min <= MaxSize {
		for guess := range s.guesses(atoms, length.min) {
			if v := literal(String, guess); !s.budget.Spend(4+len(guess)/16) || s.evaluateAll(atoms, v) != no {
				return attempt(v, false)
			}
		}
	}
	return s.searchStrings(atoms, length)
}

func (s *Solver) guesses(atoms []Term, length int) iter.Seq[string] {
	return func(yield func(string) bool) {
		var formatted []sample
		excluded, patterns, checked := 0, false, false
		for _, t := range atoms {
			excluded, patterns = excluded+len(t.values), patterns || t.op == opMatches && !t.negated
			if t.op == opFormat && !t.negated {
				formatted, checked = append(formatted, samples[t.text]...), true
			}
		}
		for _, sample := range append(formatted, plain...) {
			if !yield(sample.stretched(length)) {
				return
			}
		}
		for i := 0; i < len(s.hints) && checked; i++ {
			if !yield(s.hints[i]) {
				return
			}
		}
		for i := 1; i <= excluded && !patterns; i++ {
			if !yield(sample{"", "a", word(i)}.stretched(length)) {
				return
			}
		}
	}
}

// word returns the strings a to z, aa, ab and so on, counting from 0.
func word(i int) string {
	last := string(rune('a' + i%26))
	if i < 26 {
		return last
	}
	return word(i/26-1) + last
}
