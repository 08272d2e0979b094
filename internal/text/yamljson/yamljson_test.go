package yamljson

import (
	"fmt"
	"strings"
	"testing"
)

func TestConvert(t *testing.T) {
	for text, want := range map[string]string{
		"z: 1.50\na: [12345678901234567890123, 1e999, +.5, 2., 0x1F, 0o17, 1_000]": "{\"z\": 1.50,\n  \"a\": [12345678901234567890123,1e999,0.5,2,31,15,1000]}",
		"# note\n---\n1: no\n\nb:\n  - 2024-01-02\n  - '7'\n---\n":                 "\n\n{\"1\": \"no\",\n\n  \"b\": [\n    \"2024-01-02\",\n    \"7\"]}",
		`["a\/b\\/", 'a\/b', a\/b]`:                                                `["a/b\\/","a\\/b","a\\/b"]`,
		`{ "a":"\ud83d\ude00" }` + "\n":                                            `{ "a":"\ud83d\ude00" }`,
		"{a: ~, b: True, c: <&>, d: !!str 1}":                                      `{"a": null,"b": true,"c": "<&>","d": "1"}`,
		"[&x {a: 1, b: 2}, {<<: [*x, {a: 4, c: 5}], b: 3}, *x]":                    `[{"a": 1,"b": 2},{"a": 1,"c": 5,"b": 3},{"a": 1,"b": 2}]`,
		"a: |\n  one\n  \ttwo\n":                                                   `{"a": "one\n\ttwo\n"}`,
	} {
		if got, err := Convert(text); got != want+"\n" || err != nil {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestConvertNamesTheCause(t *testing.T) {
	laughs, merges := "a0: &a0 "+strings.Repeat("x", 999), "a0: &a0 {}"
	for i := range 40 {
		laughs += fmt.Sprintf("\na%d: &a%[1]d [*a%d, *a%[2]d]", i+1, i)
		merges += fmt.Sprintf("\na%d: &a%[1]d {<<: [*a%d, *a%[2]d]}", i+1, i)
	}
	for text, want := range map[string]string{
		"a:\n\tb: 1":             "line 2: this line is indented with a tab",
		"a:\n  b: x\n\n\tc: 1\n": "line 4: this line is indented with a tab",
		"\ta: 1":                 "line 1: this line is indented with a tab",
		"a: @\nb: |\n  x\n  \ty": "cannot start any token",
		"a: 1\na: 2":             `line 2: the key "a" is given twice`,
		"a: .inf":                "line 1: JSON has no number .inf",
		"zip: 01234":             "leading zero",
		"a: !Ref b":              `"!Ref"`,
		"[a]: 1":                 "a key must be text",
		"<<: 1":                  "<< takes a mapping",
		"a: 1\n---\nb: 2":        "line 3: a second YAML document",
		"# nothing":              "no YAML document",
		"&a [*a]":                "past the limit",
		"&a {<<: *a}":            "past the limit",
		laughs:                   "past the limit",
		merges:                   "past the limit",
	} {
		if _, err := Convert(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gave %v, want %q", text, err, want)
		}
	}
}
