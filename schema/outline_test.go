package schema_test

import (
	"testing"

	"github.com/schemacar/schemacar/schema"
)

// Bundles store these, so they must never change.
func TestOutlinesStayAsTheyAre(t *testing.T) {
	cases := []struct {
		schema.Definition
		want schema.Outline
	}{
		{avro(`{"type":"enum","name":"a.E","symbols":["A"]}`), 0x13fb4ac313fb4ac3},
		{referring(avro(`{"type":"array","items":"shop.Money"}`), ref("money.avsc", 1)), 0xce7d4b5739d041b2},
		{jsonSchema(`{"type":"object","required":["a"]}`), 0xccf99e3accf99e3a},
		{proto2(`message M { map<string, int32> counts = 1; oneof o { E e = 2; } enum E { A = 0; } }`), 0x0ed058ab0ed058ab},
	}
	for i, c := range cases {
		if got := (schema.Version{Definition: c.Definition}).Outline(find); got != c.want {
			t.Errorf("%s: got %#x, want %#x", c.Text, got, c.want)
		}
		if other := cases[(i+1)%len(cases)]; (schema.Lookup{Asked: other.Definition}).Sieve()(c.want) {
			t.Errorf("%s passes the sieve of %s", c.Text, other.Text)
		}
	}
}
