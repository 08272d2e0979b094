package avro

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/schema"
)

// The helpers below write schemas with ' for ".

func avsc(t failer, text string) *Schema {
	t.Helper()
	return parse(t, strings.ReplaceAll(text, "'", `"`), nil)
}

func named(name, more string, fields ...string) string {
	return fmt.Sprintf(`{'type':'record','name':'%s'%s,'fields':[%s]}`, name, more, strings.Join(fields, ","))
}

func record(fields ...string) string { return named("R", "", fields...) }

func of(name, typ string, more ...string) string {
	return fmt.Sprintf(`{'name':'%s','type':%s}`, name, strings.Join(append([]string{typ}, more...), ","))
}

func enum(name, symbols string, more ...string) string {
	list := "['" + strings.ReplaceAll(symbols, " ", "','") + "']"
	return fmt.Sprintf(`{'type':'enum','name':'%s','symbols':%s}`, name, strings.Join(append([]string{list}, more...), ","))
}

func fixed(name string, size int) string {
	return fmt.Sprintf(`{'type':'fixed','name':'%s','size':%d}`, name, size)
}

func logical(kind, name string) string {
	return fmt.Sprintf(`{'type':'%s','logicalType':'%s'}`, kind, name)
}

func decimal(precision, scale int) string {
	return fmt.Sprintf(`{'type':'bytes','logicalType':'decimal','precision':%d,'scale':%d}`, precision, scale)
}

func union(branches ...string) string { return "[" + strings.Join(branches, ",") + "]" }

func array(items string) string { return `{'type':'array','items':` + items + `}` }

func TestRules(t *testing.T) {
	const (
		null, integer, long, float, double, str, bytes = "'null'", "'int'", "'long'", "'float'", "'double'", "'string'", "'bytes'"
		safe, thrown                                   = "safe", "(no type)"
	)
	a, b, millis := of("a", integer), of("b", str), logical("long", "timestamp-millis")
	list := func(value string) string { return record(of("v", value), of("next", union(null, "'R'"))) }
	for _, c := range []struct {
		name, writer, reader string
		registry             string // its findings, joined by commas
		data                 string // the outcome, and the type and path of the first finding
		says                 string // part of that finding's message and witness
	}{
		{"int to long", integer, long, "", safe, ""},
		{"int to double", integer, double, "", safe, ""},
		{"float to double", float, double, "", safe, ""},
		{"string to bytes", str, bytes, "", safe, ""},
		{"int to float", integer, float, "", "breaks PRECISION_LOST /", "16777217 is read as 16777216"},
		{"long to float", long, float, "", "breaks PRECISION_LOST /", "16777217 is read as 16777216"},
		{"long to double", array(long), array(double), "", "breaks PRECISION_LOST /items", "read as 9007199254740992 [9007199254740993]"},
		{"bytes to string", bytes, str, "", "breaks BYTES_TO_STRING /", `"\xff", which is not UTF-8`},
		{"another change of type", record(of("a", long)), record(a), "TYPE_MISMATCH /fields/0/type", "breaks TYPE_MISMATCH /fields/0/type", `R.a is long for the writer`},

		{"field removed", record(a, b), record(b), "", safe, ""},
		{"fields reordered", record(a, b), record(b, a), "", safe, ""},
		{"field added with a default", record(a), record(a, of("b", str, "'default':''")), "", safe, ""},
		{"field renamed with an alias", record(a), record(of("z", integer, "'aliases':['a']")), "", safe, ""},
		{"field added without a default", record(a), record(b, a), "READER_FIELD_MISSING_DEFAULT_VALUE /fields/0", "breaks READER_FIELD_MISSING_DEFAULT_VALUE /fields/0", `{"a":1}`},
		{"nullable field added without a default", record(a), record(a, of("b", union(null, str))), "READER_FIELD_MISSING_DEFAULT_VALUE /fields/1", "breaks READER_FIELD_MISSING_DEFAULT_VALUE /fields/1", "refuses"},
		{"field of only null added without a default", record(a), record(a, of("b", union(null))), "READER_FIELD_MISSING_DEFAULT_VALUE /fields/1", "breaks READER_FIELD_MISSING_DEFAULT_VALUE /fields/1", "refuses"},
		{"an enum's default is no default of its field", record(a), record(a, of("e", enum("E", "A", "'default':'A'"))), "TYPE_MISMATCH /fields/1/type", "breaks READER_FIELD_MISSING_DEFAULT_VALUE /fields/1", ""},
		{"field renamed with a default", record(of("a", integer, "'doc':'n'"), b), record(of("z", integer, "'doc':'n','default':1"), b), "", "breaks FIELD_RENAMED_WITHOUT_ALIAS /fields/0", "a is written as 2, and z is read as 1"},
		{"a like field in its place", record(a, b), record(of("z", integer, "'default':1"), b), "", "unknown FIELD_REPLACED /fields/0", "whether they are one field"},
		{"one with another doc in its place", record(of("weight_kg", integer, "'doc':'The weight in kg'")), record(of("latitude", integer, "'doc':'The degrees north','default':0")), "", safe, ""},
		{"one with a reworded doc in its place", record(of("qty", integer, "'doc':'Items ordered'")), record(of("amount", integer, "'doc':'How many were ordered','default':0")), "", "unknown FIELD_REPLACED /fields/0", ""},
		{"a longer name with another doc", record(of("name", str, "'doc':'Who sent it'")), record(of("filename", str, "'doc':'The attachment','default':''")), "", "unknown FIELD_REPLACED /fields/0", ""},
		{"a word more in camel case, with another doc", record(of("email", str, "'doc':'Contact'")), record(of("emailAddress", str, "'doc':'Where to write','default':''")), "", "breaks FIELD_RENAMED_WITHOUT_ALIAS /fields/0", ""},
		{"a shared word in camel case, with another doc", record(of("netPrice", integer, "'doc':'Before tax'")), record(of("priceNet", integer, "'doc':'Without VAT','default':0")), "", "unknown FIELD_REPLACED /fields/0", ""},
		{"nullable field renamed", record(of("note", union(null, str))), record(of("notes", union(null, str), "'default':null")), "", "breaks FIELD_RENAMED_WITHOUT_ALIAS /fields/0", `notes is read as null {"note":{"string":"a"}}`},
		{"field respelled, moved and retyped", record(of("user_id", integer), b), record(b, of("userId", str, "'default':''")), "", "breaks FIELD_RENAMED_WITHOUT_ALIAS /fields/1", ""},
		{"field's name extended and moved", record(of("email", str), a), record(a, of("email_address", str, "'default':''")), "", "breaks FIELD_RENAMED_WITHOUT_ALIAS /fields/1", ""},
		{"the writer's alias does not count", record(b, of("z", integer, "'aliases':['a']")), record(of("a", integer, "'default':0"), b), "", "breaks FIELD_RENAMED_WITHOUT_ALIAS /fields/0", ""},
		{"field's name extended and retyped", record(of("zip", integer)), record(of("zip_code", str, "'default':''")), "", "unknown FIELD_REPLACED /fields/0", "whether they are one field"},
		{"field and its record renamed", record(of("addr", union(null, named("Addr", "", a)))), record(of("address", union(null, named("Address", "", a)), "'default':null")), "", "unknown FIELD_REPLACED /fields/0", "whether they are one field"},
		{"field dropped and a like one added elsewhere", record(a, b), record(b, of("z", integer, "'default':0")), "", "unknown FIELD_REPLACED /fields/1", "whether they are one field"},
		{"field dropped and an unlike one added", record(a), record(of("z", str, "'default':''")), "", safe, ""},
		{"field that matches two", record(a, of("z", integer)), record(of("z", str, "'aliases':['a']")), thrown, "breaks FIELD_AMBIGUOUS /fields/0", "both z and a"},
		{"field that is its own alias", record(a), record(of("a", integer, "'aliases':['a']")), thrown, safe, ""},
		{"two fields that match one", record(a), record(a, of("z", integer, "'aliases':['a']", "'default':0")), "", "breaks FIELD_AMBIGUOUS /fields/1", "collides"},
		{"a union's default may be of any branch", record(), record(of("a", union(null, str), "'default':'x'")), "", safe, ""},
		{"a default that does not fit", record(), record(of("a", str, "'default':null")), "", "unknown DEFAULT_UNUSABLE /fields/0", "string takes a string, not null"},
		{"an unused bad default hides no break", record(b, of("a", long)), record(of("b", str, "'default':null"), a), "TYPE_MISMATCH /fields/1/type", "breaks TYPE_MISMATCH /fields/1/type", "incompatible types"},
		{"doc, order and default changed", record(of("a", integer, "'default':1")), record(of("a", integer, "'default':2,'doc':'x','order':'ignore'")), "", safe, ""},

		{"record renamed", named("A", ""), named("B", ""), "NAME_MISMATCH /name", "breaks NAME_MISMATCH /name", ""},
		{"enum renamed", enum("A", "X"), enum("B", "X"), "NAME_MISMATCH /name", "breaks NAME_MISMATCH /name", ""},
		{"fixed renamed", fixed("A", 1), fixed("B", 1), "NAME_MISMATCH /name", "breaks NAME_MISMATCH /name", ""},
		{"renamed with a full alias", named("x.A", ""), named("y.B", ",'aliases':['x.A']"), "", safe, ""},
		{"a short alias takes the reader's namespace", named("x.A", ""), named("x.B", ",'aliases':['A']"), "", safe, ""},
		{"a short alias takes no other", enum("x.A", "X"), enum("B", "X", "'aliases':['A']"), "NAME_MISMATCH /name", "breaks NAME_MISMATCH /name", ""},
		{"the check misses an alias in the null namespace", named("A", ""), named("x.B", ",'aliases':['.A']"), "NAME_MISMATCH /name", safe, ""},
		{"the writer's type alias does not count", named("A", ",'aliases':['B']"), named("B", ""), "NAME_MISMATCH /name", "breaks NAME_MISMATCH /name", ""},
		{"namespace changed", named("x.A", "", a), named("y.A", "", a), "", safe, ""},

		{"symbols added and reordered", enum("E", "A B"), enum("E", "C B A"), "", safe, ""},
		{"symbol removed, with a default", enum("E", "A B"), enum("E", "A", "'default':'A'"), "", "breaks ENUM_SYMBOL_REPLACED /symbols", `"B" is read as "A"`},
		{"symbol removed", enum("E", "A B"), enum("E", "A"), "MISSING_ENUM_SYMBOLS /symbols", "breaks MISSING_ENUM_SYMBOLS /symbols", `) "B"`},
		{"a field's default is no default of its enum", record(of("e", enum("E", "A B"))), record(of("e", enum("E", "A"), "'default':'A'")), "MISSING_ENUM_SYMBOLS /fields/0/type/symbols", "breaks MISSING_ENUM_SYMBOLS /fields/0/type/symbols", `{"e":"B"}`},
		{"size changed", fixed("F", 2), fixed("F", 3), "FIXED_SIZE_MISMATCH /size", "breaks FIXED_SIZE_MISMATCH /size", ""},

		{"union widened and reordered", union(null, integer), union(str, integer, null), "", safe, ""},
		{"wrapped in a union", integer, union(null, long), "", safe, ""},
		{"branch removed", union(null, integer, str), union(null, integer), "MISSING_UNION_BRANCH /2", "breaks MISSING_UNION_BRANCH /2", `{"string":"a"}`},
		{"branch made incompatible", union(null, record(a)), union(record(a, b), null), "MISSING_UNION_BRANCH /1", "breaks READER_FIELD_MISSING_DEFAULT_VALUE /1/fields/1", `{"R":{"a":1}}`},
		{"union to a type that reads all of it", union(integer, long), long, "", safe, ""},
		{"union to a type that does not", union(integer, null), integer, "TYPE_MISMATCH /1", "breaks TYPE_MISMATCH /1", ") null"},
		{"the first promotion wins", integer, union(float, long), "", "breaks PRECISION_LOST /", ""},
		{"an exact branch beats a promotion", integer, union(float, integer), "", safe, ""},
		{"the branch of the exact name is unreadable", named("x.A", "", a), union(named("y.A", "", a), named("x.A", "", b)), "", "breaks READER_FIELD_MISSING_DEFAULT_VALUE /fields/0", ""},
		{"branches merged", union(named("A", ""), named("B", "")), union(named("A", ",'aliases':['B']")), "", "breaks UNION_BRANCHES_MERGED /1", `{"B":{}}`},

		{"milliseconds to microseconds", millis, logical("long", "timestamp-micros"), "", "breaks TIME_UNIT_CHANGED /", "2023-11-14T22:13:20.001Z is read as 1970-01-20T16:13:20.000001Z"},
		{"time of day to microseconds", logical("int", "time-millis"), logical("long", "time-micros"), "", "breaks TIME_UNIT_CHANGED /", "is read as 43.200001s after midnight"},
		{"instant to local time", millis, logical("long", "local-timestamp-millis"), "", "breaks LOGICAL_TYPE_CHANGED /", "in local time"},
		{"date to timestamp", logical("int", "date"), millis, "", "breaks LOGICAL_TYPE_CHANGED /", "2024-10-05 is read as 1970"},
		{"timestamp to double", millis, double, "", "breaks PRECISION_LOST /", ""},
		{"decimal scale", decimal(10, 2), decimal(10, 4), "", "breaks DECIMAL_SCALE_CHANGED /", "by 1e-2"},
		{"decimal precision lowered", decimal(10, 2), decimal(2, 2), "", "breaks DECIMAL_PRECISION_CHANGED /", `) "d"`},
		{"decimal precision raised", decimal(10, 2), decimal(12, 2), "", "unknown DECIMAL_PRECISION_CHANGED /", "Java's decoder reads it unharmed"},
		{"decimal to big-decimal", decimal(10, 2), logical("bytes", "big-decimal"), "", "breaks LOGICAL_TYPE_CHANGED /", ""},
		{"big-decimal to string", logical("bytes", "big-decimal"), str, "", "breaks BYTES_TO_STRING /", ""},
		{"string to decimal", str, decimal(10, 2), "", "breaks LOGICAL_TYPE_CHANGED /", `"a" is read as 0.97`},
		{"string to uuid", str, logical("string", "uuid"), "", "breaks LOGICAL_TYPE_ADDED /", "no UUID"},
		{"uuid to string", logical("string", "uuid"), str, "", safe, ""},
		{"logical type added", long, millis, "", "unknown LOGICAL_TYPE_ADDED /", ""},
		{"logical type removed", millis, long, "", "unknown LOGICAL_TYPE_REMOVED /", ""},
		{"unknown logical type", integer, logical("int", "made-up"), "", safe, ""},
		{"malformed logical type", bytes, decimal(2, 5), "", safe, ""},
		{"logical type on the field changed", record(of("t", long, "'logicalType':'timestamp-millis'")), record(of("t", long, "'logicalType':'timestamp-micros'")), "", "unknown LOGICAL_TYPE_CHANGED /fields/0/type", ""},
		{"Kafka Connect's type changed", `{'type':'long','connect.name':'io.debezium.time.Timestamp'}`, `{'type':'long','connect.name':'io.debezium.time.MicroTimestamp'}`, "", "unknown LOGICAL_TYPE_CHANGED /", ""},

		{"recursion", list(integer), list(long), "", safe, ""},
		{"a pair in progress is presumed compatible", list(long), list(integer), "TYPE_MISMATCH /fields/0/type", "breaks TYPE_MISMATCH /fields/0/type", `{"v":1,"next":null}`},
		{"a shared type is reported at its first use", record(of("p", fixed("F", 1)), of("q", "'F'")), record(of("p", fixed("F", 2)), of("q", "'F'")), "FIXED_SIZE_MISMATCH /fields/0/type/size", "breaks FIXED_SIZE_MISMATCH /fields/0/type/size", ""},
		{"a path remembered from within a union", record(of("p", union(fixed("F", 1))), of("q", "'F'")), record(of("p", union(fixed("F", 2))), of("q", "'F'")), "FIXED_SIZE_MISMATCH /size,MISSING_UNION_BRANCH /fields/0/type/0", "breaks FIXED_SIZE_MISMATCH /fields/1/type/size", ""},
		{"a writer with no finite value", record(a, of("r", "'R'")), record(of("a", str)), "TYPE_MISMATCH /fields/0/type", "unknown TYPE_MISMATCH /fields/0/type", "no finite value"},

		{"Java finds no enum of another namespace in a union", enum("x.E", "A"), union(null, enum("y.E", "A")), "", "unknown JAVA_DECODER_DIFFERS /", ""},
		{"but it pairs unions that are otherwise equal", union(null, enum("x.E", "A")), union(null, enum("y.E", "A")), "", safe, ""},
		{"even where that swaps namesakes", union(named("x.A", ""), named("y.A", "")), union(named("y.A", ""), named("x.A", "")), "", "unknown JAVA_DECODER_DIFFERS /0", ""},
		{"Java ignores field aliases in another namespace", named("x.A", "", a), named("y.A", "", of("z", integer, "'aliases':['a']")), "", "unknown JAVA_DECODER_DIFFERS /fields/0", ""},
		{"Java applies aliases everywhere", record(of("e", enum("E", "A"))), named("R", ",'aliases':['E']", of("e", enum("E", "A"))), "", "unknown JAVA_DECODER_DIFFERS /fields/0/type/name", ""},
		{"Java applies aliases twice", record(of("e", enum("E", "A"))), named("S", ",'aliases':['R']", of("e", enum("R", "A", "'aliases':['E']"))), "", "unknown JAVA_DECODER_DIFFERS /", ""},
		{"Java gives an alias to one type only", record(of("f", fixed("F", 1))), named("R", ",'aliases':['F']", of("f", `{'type':'fixed','name':'G','size':1,'aliases':['F']}`)), "", "unknown JAVA_DECODER_DIFFERS /", ""},
		{"Java fails on a union's default of no items", record(), record(of("l", union(array(str), null), "'default':[]")), "", "unknown JAVA_DECODER_DIFFERS /fields/0", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			reader, writer := avsc(t, c.reader), avsc(t, c.writer)
			findings := Registry(reader, writer)
			got := strings.Join(changes(findings), ",")
			if len(findings) == 1 && findings[0].Type == "" {
				got = thrown
			}
			if got != c.registry {
				t.Errorf("the registry finds %q, want %q", got, c.registry)
			}
			data := Data(reader, writer)
			checkFindings(t, writer, data)
			got, says := string(data.Outcome), ""
			if len(data.Findings) > 0 {
				first := data.Findings[0]
				got, says = got+" "+first.Type+" "+first.Path, first.Message+" "+string(first.Witness)
			}
			if got != c.data || !strings.Contains(says, c.says) {
				t.Errorf("data: %s: %s\nwant: %s: …%s…", got, says, c.data, c.says)
			}
		})
	}
}

// The decoder refuses a pair as a whole. That must not pass for proof against every value.
func TestEachWitnessShowsItsOwnFinding(t *testing.T) {
	with := func(branch, count string) *Schema {
		return avsc(t, record(of("u", union("'null'", branch)), of("l", array(branch)), of("n", count)))
	}
	var got []string
	for _, f := range Data(with("'int'", "'float'"), with("'string'", "'long'")).Findings {
		got = append(got, fmt.Sprint(f.Type, " ", string(f.Witness), " ", strings.Contains(f.Message, "refuses")))
	}
	slices.Sort(got)
	if want := []string{
		`MISSING_UNION_BRANCH {"u":{"string":"a"},"l":[],"n":1} true`,
		`PRECISION_LOST {"u":null,"l":[],"n":16777217} false`,
		`TYPE_MISMATCH {"u":null,"l":["a"],"n":1} true`,
	}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAMisreadIsShownThoughAnotherChangeFailsEveryValue(t *testing.T) {
	reader := avsc(t, record(of("t", logical("long", "timestamp-micros")), of("y", "'int'"), of("z", "'int'")))
	got := fmt.Sprint(Data(reader, avsc(t, record(of("t", logical("long", "timestamp-millis"))))).Findings)
	for _, want := range []string{"is read as 1970", "(at y:", "(at z:"} {
		if strings.Count(got, want) != 1 {
			t.Errorf("want %q once in %s", want, got)
		}
	}
}

func TestFindingsPointIntoReferences(t *testing.T) {
	version := func(dir, blank, zip string) *Schema {
		s, err := Parse(schema.Source{
			File: dir + "/user.avsc",
			Text: `{"type":"record","name":"u.User","fields":[{"name":"home","type":["null","c.Address"]}]}`,
			Imports: []schema.Source{
				{File: dir + "/address.avsc", Text: blank + `{"type":"record","name":"c.Address","fields":[
					{"name":"kind","type":"Kind"},
					{"name":"zip","type":"` + zip + `"}]}`},
				{File: dir + "/kind.avsc", Text: `{"type":"enum","name":"c.Kind","symbols":["HOME"]}`},
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	reader, writer := version("new", "\r\n// moved down\r\n", "string"), version("old", "", "int")
	findings := append(Registry(reader, writer), Data(reader, writer).Findings...)
	if len(findings) != 2 {
		t.Fatalf("got %+v", findings)
	}
	for _, f := range findings {
		if f.Reader != (verdict.Place{File: "new/address.avsc", Line: 5}) || f.Writer != (verdict.Place{File: "old/address.avsc", Line: 3}) ||
			!strings.Contains(f.Message, "Address.zip is int for the writer") || f.Fix == "" {
			t.Errorf("got %+v", f)
		}
	}
}
