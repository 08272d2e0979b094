package documents

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestSplitJSON(t *testing.T) {
	const limit = 40
	long := `"` + strings.Repeat("x", limit) + `"`
	for _, c := range []struct{ name, text, want string }{
		{"lines", "{}\r\n\r\n1\n\"a\"", `1:{} 3:1 4:"a"`},
		{"indented", "{\n  \"a\": [\n    {}\n  ]\n}\n[\n  1\n]\n", `1:{"a":[{}]} 6:[1]`},
		{"not indented", "{\"a\": [\n{},\n{}\n], \"b\":\n{}}\n2", `1:{"a":[{},{}],"b":{}} 6:2`},
		{"joined with no line break", "{\n}{\n}[]", "1:{} 2:{} 3:[]"},
		{"brackets in strings", `{"}\"": "\\",` + "\n" + `"[": 1}` + "\n{}", `1:{"}\"":"\\","[":1} 3:{}`},
		{"a line cut off where a value may follow", "{\"a\":\n{\"a\": 1}\n{\"a\": 2}\n", `1:{"a": 2:{"a":1} 3:{"a":2}`},
		{"the same at the end", "[1,\n[2]", "1:[1, 2:[2]"},
		{"a line cut off in a string", "  {\"a\": \"x\n  {}\n", `1:{"a":"x 2:{}`},
		{"a document cut off", "{\n  \"a\": [\n    {},\n{\n  \"b\": 1\n}\n{}", `1:{"a":[{}, 4:{"b":1} 7:{}`},
		{"a broken document stays one", "{\n  \"a: 1\n  \"b\": 2\n}\n{}", `1:{"a:1"b":2} 5:{}`},
		{"a bracket too many", "{}}\n{}", "1:{}} 2:{}"},
		{"too large", "[\n" + long + ",\n{}\n]\n{}", "1:large 5:{}"},
		{"too large and cut off", "[\n" + long + "\n{}", "1:large 3:{}"},
		{"blank", " \n\n", ""},
	} {
		var got []string
		for d, err := range splitJSON(strings.NewReader(c.text), limit) {
			text := strings.Join(strings.Fields(string(d.text)), "")
			if err != nil {
				t.Fatal(err)
			} else if len(d.text) > limit {
				text = "large"
			}
			got = append(got, fmt.Sprint(d.line, ":", text))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

// FuzzSplitJSON checks that nothing but blanks is lost, and that a valid document is never split.
func FuzzSplitJSON(f *testing.F) {
	f.Add("{\"a\":\n[\n{},\n\"\\\"]\"\n]}")
	f.Add("{\"a\":\n{}\n{}[1]")
	withoutBlanks := strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "").Replace
	f.Fuzz(func(t *testing.T, text string) {
		var parts []string
		for d := range splitJSON(strings.NewReader(text), len(text)) {
			parts = append(parts, string(d.text))
		}
		if withoutBlanks(strings.Join(parts, "")) != withoutBlanks(text) || json.Valid([]byte(text)) && len(parts) != 1 {
			t.Fatalf("got %q", parts)
		}
	})
}
