package protobuf

import (
	"strings"
	"testing"
)

func TestValidate(t *testing.T) {
	s := parse(t, proto2+times+m(`
		optional int32 unit_count = 1;
		repeated Item items = 2;
		map<int32, Item> by_id = 3;
		map<string, E> states = 4;
		oneof pay { string card = 5; string iban = 6; }
		optional google.protobuf.Timestamp at = 7;
		optional M next = 8;
		repeated bool flags = 9;
		extensions 100;`)+enumE+"message Item { required string sku = 1; optional uint32 n = 2; } extend M { optional bool x = 100; }")
	for _, c := range []struct{ document, want string }{
		{`{}`, ""},
		{` {"unitCount": "3", "items": [{"sku": "a"}], "by_id": {"1": {"sku": "b"}}, "states": {"a": "B"}, "card": null, "iban": "x", "at": "2020-01-01T00:00:00Z", "[x]": true}`, ""},
		{`{"unit_count": 1.5, "colour": 1, "at": "noon", "[x]": 1}`, "INVALID_VALUE #/unit_count, UNKNOWN_FIELD #/colour, INVALID_VALUE #/at, INVALID_VALUE #/[x]"},
		{`{"items": [{"sku": "a"}, {"n": -1}, null]}`, "INVALID_VALUE #/items/1/n, REQUIRED_FIELD_MISSING #/items/1, INVALID_VALUE #/items/2"},
		{`{"byId": {"x": {"sku": "a"}, "2": {"sku": 2}}}`, "INVALID_VALUE #/byId/x, INVALID_VALUE #/byId/2/sku"},
		{`{"states": {"a/b": "Q"}, "flags": [true, "no"]}`, "INVALID_VALUE #/states/a~1b, INVALID_VALUE #/flags/1"},
		{`{"items": {}, "states": [], "next": 3}`, "INVALID_VALUE #/items, INVALID_VALUE #/states, INVALID_VALUE #/next"},
		{`{"card": "a", "iban": "b"}`, "ONEOF_CONFLICT #/iban"},
		{`{"unit_count": 1, "unitCount": 2}`, "DUPLICATE_FIELD #/unitCount"},
		{`{"states": {"a": "A", "a": "B"}}`, "INVALID_DOCUMENT #"},
		{`[]`, "INVALID_VALUE #"},
		{`{"card": `, "INVALID_DOCUMENT #"},
		{``, "INVALID_DOCUMENT #"},
		{strings.Repeat(`{"next":`, 200) + "{}" + strings.Repeat("}", 200), "TOO_DEEP #" + strings.Repeat("/next", maxDocumentDepth)},
	} {
		expect(t, s.Validate([]byte(c.document)), c.want)
	}
	f := s.Validate([]byte(`{"unit_count": "many"}`))[0]
	if f.Reader.Line != 2 || !strings.Contains(f.Message, `"many"`) || strings.Contains(f.Message, "line") {
		t.Errorf("got %+v", f)
	}
	expect(t, parse(t, enumE).Validate([]byte("{}")), "NO_MESSAGE #")
}
