package avro

import (
	"slices"
	"strings"
	"testing"
)

func TestValidate(t *testing.T) {
	order := record(of("id", "'int'"), of("note", union("'null'", "'string'"), "'default':null"))
	events := union(named("x.A", "", of("a", "'int'")), named("x.B", "", of("b", "'int'"), of("c", "'int'")))
	for _, c := range []struct{ name, schema, document, want string }{
		{"bare union", order, `{"id":1,"note":"x"}`, ""},
		{"wrapped union", order, `{"id":1,"note":{"string":"x"}}`, ""},
		{"null", order, "\ufeff{\"note\":null,\r\n\"id\":1}\r\n", ""},
		{"a default is not applied", order, `{"id":1}`, "MISSING_FIELD #/note"},
		{"every failure", order, `{"id":"1","note":{"string":2},"a/b~":0}`, "INVALID_VALUE #/id,INVALID_VALUE #/note/string,UNKNOWN_FIELD #/a~1b~0"},
		{"key given twice", order, `{"id":1,"id":1,"note":null}`, "DUPLICATE_KEY #/id"},
		{"no branch", order, `{"id":1,"note":true}`, "INVALID_VALUE #/note"},
		{"wrapped in a branch that is not there", order, `{"id":1,"note":{"int":1}}`, "INVALID_VALUE #/note"},
		{"bare record in a union", events, `{"b":1,"c":2}`, ""},
		{"wrapped record", events, `{"x.B":{"b":1,"c":2}}`, ""},
		{"the nearest branch is blamed", events, `{"b":1,"c":"2"}`, "INVALID_VALUE #/c"},
		{"a wrapped value is held to its branch", events, `{"x.A":{"b":1,"c":2}}`, "MISSING_FIELD #/x.A/a,UNKNOWN_FIELD #/x.A/b,UNKNOWN_FIELD #/x.A/c"},
		{"a map whose key is a tag", union("'int'", `{'type':'map','values':'string'}`), `{"int":"x"}`, ""},
		{"items", array("'int'"), `[2147483647,2147483648,1.0,1e3,1.5,1e999999999]`, "INVALID_VALUE #/1,INVALID_VALUE #/4,INVALID_VALUE #/5"},
		{"longs keep their digits", array("'long'"), `[9223372036854775807,9223372036854775808]`, "INVALID_VALUE #/1"},
		{"floats", array(union("'null'", "'float'")), `[1,"NaN","-Infinity","1",1e39]`, "INVALID_VALUE #/3,INVALID_VALUE #/4"},
		{"bytes", array(fixed("F", 2)), `["\u00ffa","a","\u0100a"]`, "INVALID_VALUE #/1,INVALID_VALUE #/2"},
		{"an enum's default is not applied", array(enum("E", "A", "'default':'A'")), `["A","B"]`, "INVALID_VALUE #/1"},
		{"uuid", array(logical("string", "uuid")), `["123e4567-e89b-42d3-a456-426614174000","x"]`, "INVALID_VALUE #/1"},
		{"time of day", array(logical("int", "time-millis")), `[86399999,86400000,-1]`, "INVALID_VALUE #/1,INVALID_VALUE #/2"},
		{"decimal", array(decimal(2, 1)), `["c","d","\u009d","\u009c",""]`, "INVALID_VALUE #/1,INVALID_VALUE #/3,INVALID_VALUE #/4"},
		{"readable decimal", array(decimal(4, 2)), `["-99.99","0.5","1.230","12E-1","000","100.0","1.234","1E+9999999999"]`, "INVALID_VALUE #/5,INVALID_VALUE #/6,INVALID_VALUE #/7"},
		{"big-decimal", array(logical("bytes", "big-decimal")), `["-1.50","12E+4","\u0002A\u0000","1,5",1.5]`, "INVALID_VALUE #/3,INVALID_VALUE #/4"},
		{"readable date", array(union("'null'", logical("int", "date"))), `["2024-02-29",{"int":"2024-02-29"},19000,"2023-02-29","today"]`, "INVALID_VALUE #/3,INVALID_VALUE #/4"},
		{"readable time", array(logical("int", "time-millis")), `["23:59:59.999","24:00:00","00:00:00.0001"]`, "INVALID_VALUE #/1,INVALID_VALUE #/2"},
		{"readable timestamp", array(logical("long", "timestamp-nanos")), `["2024-01-01T00:00:00+01:00","2024-01-01T00:00:00","2300-01-01T00:00:00Z"]`, "INVALID_VALUE #/1,INVALID_VALUE #/2"},
		{"a local timestamp has no zone", array(logical("long", "local-timestamp-micros")), `["2024-01-01T00:00:00","2024-01-01T00:00:00Z"]`, "INVALID_VALUE #/1"},
		{"a long with no logical type takes no text", "'long'", `"2024-01-01T00:00:00Z"`, "INVALID_VALUE #"},
		{"readable duration", array(union("'null'", "{'type':'fixed','name':'D','size':12,'logicalType':'duration'}")),
			`[{"months":1,"days":2,"milliseconds":4294967295},{"months":1,"days":2},{"months":-1,"days":2,"milliseconds":3},{"months":1,"days":2,"milliseconds":3,"years":0}]`,
			"INVALID_VALUE #/1,INVALID_VALUE #/2,INVALID_VALUE #/3"},
		{"empty", order, ``, "INVALID_DOCUMENT #"},
		{"two documents", "'int'", `1 2`, "INVALID_DOCUMENT #"},
		{"not UTF-8", "'string'", "\"\xff\"", "INVALID_DOCUMENT #"},
	} {
		t.Run(c.name, func(t *testing.T) {
			findings := avsc(t, c.schema).Validate([]byte(c.document))
			if got := strings.Join(changes(findings), ","); got != c.want {
				t.Errorf("got %+v, want %s", findings, c.want)
			}
		})
	}
}

func TestValidateNamesTheLineOfTheField(t *testing.T) {
	var lines []int
	for _, f := range avsc(t, record("\n"+of("a", array("'int'")), "\n"+of("b", "'int'"))).Validate([]byte(`{"a":[null]}`)) {
		lines = append(lines, f.Reader.Line)
	}
	if !slices.Equal(lines, []int{2, 3}) {
		t.Errorf("got the lines %d", lines)
	}
}
