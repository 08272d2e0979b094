package jsontree

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestATreeLosesNothingAndPrintsSafely(t *testing.T) {
	v, err := Read("{\"b\": [9007199254740993, 1.50],\n\"a\": null, \"b\":\n\"é<\\u001b\u202e\U000e0001\\n\"}")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := string(v.Append(nil)), `{"b":[9007199254740993,1.50],"a":null,"b":"é<\u001b\u202e\udb40\udc01\n"}`; got != want {
		t.Errorf("got %s", got)
	}
	if line := v.Get("b").Line; line != 3 {
		t.Errorf("the last b is on line %d", line)
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{`1`, ` [true,{"":"\\"},[ ],-1e2 ] `, `{"a\"":null}`, `{"a"}`, `"`, ``} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := Read(text)
		var want, got any
		if json.Unmarshal([]byte(text), &want) != nil || strings.Contains(fmt.Sprint(err), "limit") {
			return
		}
		if err != nil || json.Unmarshal(v.Append(nil), &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func TestTooManyValuesAreRefused(t *testing.T) {
	if _, err := Read("[" + strings.Repeat("0,", MaxValues) + "0]"); err == nil || !strings.Contains(err.Error(), "limit of 524288") {
		t.Errorf("got %v", err)
	}
}
