package schema

import (
	"strconv"
	"sync"
	"testing"

	"github.com/schemacar/schemacar/internal/syntax/canon"
)

func TestAHeldTextIsNotParsedAgain(t *testing.T) {
	for language, texts := range map[Type][2]string{Avro: {`"int"`, ` "int"`}, JSON: {"{}", "{ }"}, Protobuf: {"message M {}", "message M { }"}} {
		lookup := Lookup{Asked: Definition{Type: language, Text: texts[0]}, Prints: NewPrints()}
		held := []Version{{ID: 1, Definition: Definition{Type: language, Text: texts[1]}}}
		if _, ok := lookup.Match(held); !ok {
			t.Fatalf("%s: no match", language)
		}
		// Only parsing the held text again could undo this.
		for key, known := range lookup.Prints.known {
			known.valid = false
			lookup.Prints.known[key] = known
		}
		if _, ok := lookup.Match(held); ok {
			t.Errorf("%s: the held text was parsed again", language)
		}
	}
}

func TestPrintsAreBoundedAndShared(t *testing.T) {
	prints := NewPrints()
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range maxPrints + 100 {
				want := canon.Hash(strconv.Itoa(i))
				if got := prints.form(func() (canon.Print, error) { return want, nil }, strconv.Itoa(i)); got.Form != want {
					t.Errorf("%d has another's print", i)
				}
			}
		})
	}
	if group.Wait(); len(prints.known) > maxPrints {
		t.Errorf("it holds %d", len(prints.known))
	}
}
