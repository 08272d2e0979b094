package report

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/schema"
)

func TestLayoutKeepsTheValueAndForgetsTheSpelling(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		`"string"`, `["null","long"]`, `{}`, `{"a":[],"b":{},"c":1e400,"d\"":"\u003c, \n"}`,
		`{"type":"record","name":"A","fields":[{"name":"a","type":{"type":"record","name":"B","fields":[{"name":"b","type":"int"}]}}]}`,
		strings.Repeat(`{"items":`, 500) + `true` + strings.Repeat(`}`, 500),
	} {
		value := func(text string) (v any) {
			decoder := json.NewDecoder(strings.NewReader(text))
			decoder.UseNumber()
			if err := decoder.Decode(&v); err != nil {
				t.Fatalf("%v in %s", err, text)
			}
			return v
		}
		lines := layOut(schema.Source{Text: text})
		laid := strings.Join(lines, "\n")
		if !reflect.DeepEqual(value(laid), value(text)) || len(laid) > 3*len(text) {
			t.Errorf("%s became %s", text, laid)
		}
		saved := "\ufeff" + strings.ReplaceAll(laid, "\n", "\r\n\r\n\t") + "\r\n"
		if again := layOut(schema.Source{Text: saved}); !reflect.DeepEqual(again, lines) {
			t.Errorf("%q became %q, want %q", saved, again, lines)
		}
	}
}

func TestManyScatteredEditsAreCountedExactly(t *testing.T) {
	t.Parallel()
	var before, after []string
	for i := range 6000 {
		line := fmt.Sprintf("int32 field%d = %d;", i, i)
		switch i % 30 {
		case 0:
			before = append(before, line)
		case 10:
			after = append(after, line)
		case 20:
			before, after = append(before, line), append(after, "repeated "+line)
		default:
			before, after = append(before, line), append(after, line)
		}
	}
	if c := newChange(1, before, after); c.Added != 400 || c.Removed != 400 {
		t.Errorf("+%d -%d, want 400 of each", c.Added, c.Removed)
	}
}
