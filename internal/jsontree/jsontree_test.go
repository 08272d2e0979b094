package jsontree

import (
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

func TestTooManyValuesAreRefused(t *testing.T) {
	if _, err := Read("[" + strings.Repeat("0,", MaxValues) + "0]"); err == nil || !strings.Contains(err.Error(), "limit of 524288") {
		t.Errorf("got %v", err)
	}
}
