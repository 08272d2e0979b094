package regex

import (
	"flag"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/schemacar/schemacar/internal/syntax/work"
)

// TestMain fixes the seed. For a long run, pass -rapid.checks and another -rapid.seed.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func TestEachSyntaxKeepsItsMeaning(t *testing.T) {
	for _, c := range []struct {
		text, match, other string
		exact              bool
	}{
		{`^\p{L}+\u{1F600}$`, "é😀", "1😀", true},
		{`^\uD83D\uDE00.$`, "😀😀", "😀\u2028", true},
		{`^[\w-.]\_\s$`, "-_\u00a0", "é_ ", true},
		{`^\_\p{L}$`, "_é", "_p{L}", true},
		{`^[[:alpha:]]\Q.\E$`, "a.", "ab", true},
		{`^(?P<n>a)\z`, "a", "a\n", true},
		{`^[^]$|[]`, "\n", "", true},
		{`^\\p{2}\_$`, `\pp_`, `\p_`, true},
		{`^(?:[a-z]{1,63}\.){1,127}$`, "a.b.", "a..", true},
		{`^(?=.*\d)(?!0)\w+$`, "a1", "0a", true},
		{`^a{2,70000}$`, "aa", strings.Repeat("a", 70001), false},
		{`^a*+a|b`, "b", "aa", false},
		{`^(?>a*)a|b`, "b", "aa", false},
		{`(?m)^a$`, "b\na", "ba", false},
	} {
		budget := work.Budget(1 << 30)
		r, err := Compile(c.text, &budget)
		if err != nil {
			t.Errorf("%s: %v", c.text, err)
		} else if !r.Match(c.match, &budget) || r.Match(c.other, &budget) || r.Exact != c.exact || budget.Spent() {
			t.Errorf("%s (exact: %t) must match %q and not %.20q", c.text, r.Exact, c.match, c.other)
		}
	}
}

func TestCheckTakesOnlyJavaScript(t *testing.T) {
	for want, texts := range map[bool]string{true: `[] [^] (?<=a)b ^[\w-.]\_$ \\a \(?i\) \p{L} (?<n>a)\k<n>`, false: `( \a (?P<n>a) (?#c)a (?i)a a++`} {
		for text := range strings.FieldsSeq(texts) {
			if err := Check(text); (err == nil) != want {
				t.Errorf("%s: got %v", text, err)
			}
		}
	}
}

func expression(t *rapid.T, depth int) string {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
	var text strings.Builder
	for range rapid.IntRange(0, 3).Draw(t, "length") {
		atom := pick("a", "b", "ab", ".", "[^a]", `\w`, `\s`, "[ab]", `\1`, "(", "(", "(?:", "(?=", "(?!", "(?<!", "^", "$", `\b`, "|")
		repeats := !slices.Contains(strings.Fields(`(?= (?! (?<! ^ $ \b |`), atom)
		if atom[0] == '(' {
			if depth > 0 {
				atom += expression(t, depth-1)
			}
			atom += ")"
		}
		if text.WriteString(atom); repeats {
			text.WriteString(pick("", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}"))
		}
	}
	return text.String()
}

// A proof is sound only if the automata take all that the library matches, and no more where they claim to be exact.
func TestAutomataAgreeWithTheLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, budget := rapid.SampledFrom([]string{"", "^"}).Draw(t, "start")+expression(t, 2)+expression(t, 1), work.Budget(1<<30)
		r, err := Compile(text, &budget)
		if err != nil {
			return
		}
		library, _ := r.backtracking()
		for _, s := range rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune("aab \n")), 0, 5, -1), 20, 20).Draw(t, "strings") {
			found, err := library.MatchString(s)
			if taken := takes(r, s); err == nil && (found && !taken || r.Exact && found != taken) {
				t.Fatalf("%s on %q: the library says %t", text, s, found)
			}
		}
	})
}

func takes(r *Regex, s string) bool {
	finds := func(a *Automaton) bool { return regexp.MustCompile(a.Text).MatchString(s) }
	return !slices.ContainsFunc(r.Bans, finds) && !slices.ContainsFunc(r.Needs, func(a *Automaton) bool { return !finds(a) })
}
