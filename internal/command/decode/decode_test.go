package decode

import (
	"encoding/hex"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/schemacar/schemacar/schema"
)

func source(language schema.Type, text string) schema.Source {
	return schema.Source{Type: language, Text: strings.ReplaceAll(text, "'", `"`)}
}

func avroSchema(text string) schema.Source { return source(schema.Avro, text) }

func avroRecord(fields string) schema.Source {
	return avroSchema("{'type':'record','name':'x.R','fields':[" + fields + "]}")
}

func protoFile(text string) schema.Source {
	return source(schema.Protobuf, "syntax = 'proto3'; package p; "+text)
}

func jsonSchema(text string) schema.Source { return source(schema.JSON, text) }

func unhex(text string) []byte {
	data, err := FromHex(text)
	if err != nil {
		panic(err)
	}
	return data
}

// outcome spells a result as its value and its notes, or an error as its kind and its text.
func outcome(result *Result, err error) string {
	if _, malformed := errors.AsType[MalformedError](err); malformed {
		return "malformed: " + err.Error()
	} else if err != nil {
		return "failed: " + err.Error()
	}
	text := strings.TrimSpace(result.Message + " " + string(result.Value))
	for _, n := range result.Notes {
		text += fmt.Sprintf("; %s %s ×%d", n.Kind, n.Where, n.Count)
	}
	return text
}

// A call is a message with the schemas to read it by.
type call struct {
	frame   Frame
	writer  schema.Source
	reader  *schema.Source
	message string
}

func decode(c call) (*Result, error) {
	read, err := schemas{writer: c.writer, reader: c.reader, message: c.message}.parse()
	if err != nil {
		return nil, err
	}
	return read(c.frame)
}

type example struct {
	name           string
	writer, reader schema.Source
	payload        string // in hex, except for JSON
	want           string // an outcome, of which … stands for any part
}

func (e example) request() call {
	r := call{frame: Frame{Rest: []byte(e.payload)}, writer: e.writer}
	if e.writer.Type != schema.JSON {
		r.frame.Rest = unhex(e.payload)
	}
	if e.reader.Text != "" {
		r.reader = &e.reader
	}
	return r
}

func matches(got, want string) bool {
	head, tail, gap := strings.Cut(want, "…")
	return got == want || gap && strings.HasPrefix(got, head) && strings.Contains(got, tail)
}

var (
	none schema.Source

	parcel = avroRecord(`{'name':'id','type':'int'},{'name':'note','type':['null','string']},
		{'name':'state','type':{'type':'enum','name':'State','symbols':['NEW','LOST']}}`)
	bigDecimal = logicalType("bytes", "big-decimal")
	known      = protoFile(`import 'google/protobuf/duration.proto'; import 'google/protobuf/struct.proto'; import 'google/protobuf/field_mask.proto';
		message K { repeated google.protobuf.Duration d = 1; google.protobuf.Struct s = 2; google.protobuf.FieldMask f = 3; }`)
	longs = avroSchema("{'type':'array','items':'long'}")
	order = protoFile("message Order { string id = 1; int64 total_cents = 2; repeated Line lines = 3; message Line { int32 n = 1; string sku = 2; } } message Other { bool b = 1; }")
	boxed = protoFile("import 'google/protobuf/any.proto'; import 'google/protobuf/timestamp.proto'; message Box { google.protobuf.Any any = 1; google.protobuf.Timestamp at = 2; repeated int32 n = 3; repeated Box more = 4; }")
	maps  = protoFile("message M { map<string, int32> m = 1; message A { bool a = 1; } message B { bool b = 1; } }")
	rule  = jsonSchema("{'type':'object','properties':{'n':{'type':'integer'}}}")
)

func logicalType(kind, name string) schema.Source {
	return avroSchema(fmt.Sprintf("{'type':'%s','logicalType':'%s'}", kind, name))
}

func textHex(text string) string { return hex.EncodeToString([]byte(text)) }

var examples = []example{
	{"record", parcel, none, "0e 02 02 61 02", `{"id":7,"note":"a","state":"LOST"}`},
	{"a union of several names its branch", avroSchema("['null','int','long']"), none, "04 02", `{"long":1}`},
	{"blocks with and without a size", longs, none, "03 04 02 04  02 06  00", "[1,2,3]"},
	{"map of bytes", avroSchema("{'type':'map','values':'bytes'}"), none, "02 02 6b 04 ff 00 00", `{"k":"ÿ\u0000"}`},
	{"float", avroSchema("'float'"), none, "cdcccc3d", "0.1"},
	{"infinity", avroSchema("'double'"), none, "000000000000f0ff", `"-Infinity"`},
	{"date", logicalType("int", "date"), none, "01", `"1969-12-31"`},
	{"time", logicalType("int", "time-millis"), none, "d20f", `"00:00:01.001"`},
	{"time that no clock shows", logicalType("long", "time-micros"), none, "01", "-1; raw the value ×1"},
	{"a timestamp past the year 9999", avroRecord("{'name':'at','type':{'type':'long','logicalType':'timestamp-millis'}},{'name':'n','type':'int'}"), none,
		"feffffffffffffffff01 02", `{"at":9223372036854775807,"n":1}; raw R.at ×1`},
	{"a date before the year 0", logicalType("int", "date"), none, "ffffffff0f", "-2147483648; raw the value ×1"},
	{"timestamp before 1970", logicalType("long", "timestamp-nanos"), none, "01", `"1969-12-31T23:59:59.999999999Z"`},
	// Apache Avro's Java library wrote the next eight. A schema that is just bytes has no length.
	{"big-decimal", bigDecimal, none, "04cfcc06", `"-12.340"`},
	{"big-decimal with a negative scale", bigDecimal, none, "020c07", `"12E+4"`},
	{"big-decimal with a long scale", bigDecimal, none, "0201a006", `"1E-400"`},
	{"big-decimal past 64 bits", bigDecimal, none, "1a0f951a9fa3a286c94f0e766c3902", `"123456789012345678901234567890.5"`},
	{"fixed decimal", avroSchema("{'type':'fixed','name':'D','size':4,'logicalType':'decimal','precision':9,'scale':2}"), none, "fffffffb", `"-0.05"`},
	{"fixed uuid", avroSchema("{'type':'fixed','name':'U','size':16,'logicalType':'uuid'}"), none, "123e4567e89b42d3a456426614174000", `"123e4567-e89b-42d3-a456-426614174000"`},
	{"nanoseconds", logicalType("long", "timestamp-nanos"), none, "aab4aed8c7bfce972f", `"2023-11-14T22:13:20.123456789Z"`},
	{"local microseconds", logicalType("long", "local-timestamp-micros"), none, "bf8db701", `"1969-12-31T23:59:58.5"`},
	{"big-decimal with no scale", bigDecimal, none, "0241", `"\u0002A"; raw the value ×1`},
	{"big-decimal with more after it", bigDecimal, none, "02410041", `"\u0002A\u0000A"; raw the value ×1`},
	{"local timestamp", logicalType("long", "local-timestamp-nanos"), none, "02", `"1970-01-01T00:00:00.000000001"`},
	{"decimal", avroSchema("{'type':'bytes','logicalType':'decimal','precision':5,'scale':2}"), none, "fb2e", `"-12.34"`},
	{"duration", avroSchema("{'type':'fixed','name':'D','size':12,'logicalType':'duration'}"), none, "010000000200000003000000", `{"months":1,"days":2,"milliseconds":3}`},
	{"text that is not UTF-8", avroSchema("'string'"), none, "04 ff 1b", "\"\ufffd\\u001b\"; replaced the value ×1"},
	{"cut off", parcel, none, "0e 02 08 61", "malformed: at byte 3 of the payload, in R.note: it is cut off (bytes needed: 4, left: 1)"},
	{"trailing bytes", parcel, none, "0e 00 00 00 00", "malformed: the value ends before the payload does (bytes left: 2)…"},
	{"trailing line break", parcel, none, "0e 00 00 0a", "malformed: a line break follows…"},
	{"kcat's next message", parcel, none, "0e 00 00 0a 0000000001 0e 00 00 0a", "malformed: …kcat -J"},
	{"no such branch", parcel, none, "0e 04", "malformed: …union [null, string] has nothing at index 2"},
	{"no such symbol", parcel, none, "0e 00 01", "malformed: …enum x.State has nothing at index -1"},
	{"int too wide", parcel, none, "8080808010 00 00", "malformed: …out of the range of an int"},
	{"negative length", parcel, none, "0e 02 01", "malformed: …a length is negative"},
	{"endless number", longs, none, "ffffffffffffffffffffff", "malformed: …more than 64 bits"},
	{"wrong block size", longs, none, "01 04 02 00", "malformed: …does not have the size"},
	{"wrong boolean", avroSchema("'boolean'"), none, "02", "malformed: …0 or 1"},

	{"dropped, renamed, defaulted and replaced", parcel, avroRecord(`{'name':'key','aliases':['id'],'type':['null','double']},
		{'name':'state','type':{'type':'enum','name':'State','symbols':['NEW'],'default':'NEW'}},
		{'name':'days','type':{'type':'array','items':['int','string']},'default':['x',2]}`), "0e 02 02 61 02",
		`{"key":7,"state":"NEW","days":[{"string":"x"},{"int":2}]}; dropped R.note ×1; replaced R.state ×1; defaulted R.days ×1`},
	{"a changed unit shows", logicalType("long", "timestamp-millis"), logicalType("long", "timestamp-micros"), "80a0abfef962", `"1970-01-20T16:13:20Z"`},
	{"lost digits show", avroSchema("'int'"), avroSchema("'float'"), "82808010", "16777216"},
	{"only the branch that was written counts", parcel, avroRecord("{'name':'note','type':'string'}"), "0e 02 02 61 00", `{"note":"a"}; dropped R.id ×1; dropped R.state ×1`},
	{"the branch is refused", parcel, avroRecord("{'name':'note','type':'string'}"), "0e 00 00", "failed: the reader refuses it: …in R.note: null was written, which cannot be read as string"},
	{"a missing default is refused", parcel, avroRecord("{'name':'z','type':['null','int']}"), "0e 00 00", "failed: …R.z was not written and has no default"},
	{"damage is not the reader's fault", parcel, avroRecord("{'name':'z','type':'int'}"), "0e", "malformed: …cut off"},
	{"another language", parcel, order, "0e 00 00", "failed: the message is AVRO and the reader's schema is PROTOBUF"},

	{"first message", order, none, "00 0a0141 1007", `p.Order {"id":"A","total_cents":"7"}`},
	{"first message, spelled out", order, none, "02 00", "p.Order {}"},
	{"second message", order, none, "02 02 0801", `p.Other {"b":true}`},
	{"nested message", order, none, "04 00 00 0805", `p.Order.Line {"n":5}`},
	{"index past a map, counted in the text", maps, none, "04 00 00 0801", `p.M.A {"a":true}`},
	{"index past a map, counted in the descriptor", maps, none, "04 00 04 0801", `p.M.B {"b":true}`},
	{"index past a map, either way", maps, none, "04 00 02 0801", "malformed: …p.M.B or p.M.A, depending on the client"},
	{"no such message", order, none, "02 04", "malformed: the schema has no message at the indexes [2]…"},
	{"no indexes", order, none, "", "malformed: no message indexes follow the id…--message"},
	{"indexes cut off", order, none, "04 00", "malformed: the message indexes are unreadable: it is cut off…"},
	{"huge count of indexes", order, none, "feffffff0f", "malformed: no message indexes…"},
	{"field cut off", order, none, "00 1a02 1205", "malformed: in p.Order.Line field 2 (sku): it is cut off…"},
	{"kcat's next Protobuf message", order, none, "00 1007 0a 0000000001 00 1007 0a", "malformed: …kcat -J"},
	{"stray zero", order, none, "00 1007 00", "malformed: in p.Order: invalid field number"},
	{"string that is not UTF-8", order, none, "00 0a01ff", "malformed: …invalid UTF-8"},
	{"field unknown to its own schema", order, none, "00 7801", "p.Order {}; dropped p.Order field 15 ×1"},
	{"Any and Timestamp", boxed, none, "00 0a0f 0a07" + textHex("a/p.Box") + "1204 18017801 1202 0801",
		`p.Box {"any":{"@type":"a/p.Box","n":[1]},"at":"1970-01-01T00:00:01Z"}; dropped p.Box field 15 ×1`},
	{"Any of an unknown type", boxed, none, "00 0a09 0a03" + textHex("a/X") + "1202 0801", `p.Box {"any":{"@type":"a/X"…dropped the value of an Any of type "a/X" ×1`},
	{"a Timestamp in milliseconds", boxed, none, "00 1207 0880d095ffbc31 1801", `p.Box {"at":{"seconds":"1700000000000"},"n":[1]}; raw p.Box field 2 (at) ×1`},
	{"a Timestamp out of range in an Any", boxed, none, "00 0a2a 0a1b" + textHex("a/google.protobuf.Timestamp") + "120b 10ffffffffffffffffff01",
		`p.Box {"any":{"type_url":"a/google.protobuf.Timestamp","value":"EP///////////wE="}}; raw p.Box field 1 (any) ×1`},
	{"and in a field of what an Any holds", boxed, none, "00 0a14 0a07" + textHex("a/p.Box") + "1209 1207 0880d095ffbc31",
		`p.Box {"any":{"@type":"a/p.Box","at":{"seconds":"1700000000000"}}}; raw p.Box field 2 (at) ×1`},
	{"an Any with no type", boxed, none, "00 0a03 120161", `p.Box {"any":{"value":"YQ=="}}; raw p.Box field 1 (any) ×1`},
	{"other values with no ProtoJSON", known, none, "00 0a020801 0a07 088080808080 40 1207 0a05 0a016b 1200 1a03 0a0141",
		`p.K {"d":["1s",{"seconds":"2199023255552"}],"s":{"k":{}},"f":{"paths":["A"]}}; raw p.K field 1 (d) ×1; raw google.protobuf.Struct field 1 (fields) ×1; raw p.K field 3 (f) ×1`},
	{"proto2 text that is not UTF-8", source(schema.Protobuf, "syntax = 'proto2'; message M { optional string s = 1; }"), none, "00 0a0261ff", "M {\"s\":\"a\ufffd\"}; replaced M field 1 (s) ×1"},
	{"an older reader", order, protoFile("message First {} message Order { string total_cents = 2; repeated Line lines = 3; message Line { int32 n = 1; } }"),
		"00 0a0141 1007 1a05 0801 120178 1a03 120179",
		`p.Order {"lines":[{"n":1},{}]}; dropped p.Order field 1 (id) ×1; dropped p.Order field 2 (total_cents) ×1; dropped p.Order.Line field 2 (sku) ×2`},
	{"a reader without the message", order, protoFile("message Order {}"), "02 02", "failed: the reader refuses it: it has no message Other"},
	{"a reader that requires more", order, source(schema.Protobuf, "syntax = 'proto2'; message Other { required bool c = 2; }"), "02 02", "failed: the reader refuses it: …required field"},

	{"document", rule, none, " {\"n\": 9007199254740993, \"x\": \"\u202e\"}\n", `{"n":9007199254740993,"x":"\u202e"}`},
	{"document that fails its schema", rule, none, `{"n":"1"}`, `{"n":"1"}; invalid #/n ×1`},
	{"document cut off", rule, none, `{"n":`, "malformed: …unexpected end"},
	{"document with more after it", rule, none, `{}{}`, "malformed: …after top-level value"},
	{"undeclared properties", rule, jsonSchema(`{'allOf':[{'$ref':'#/definitions/a~1b'}],'patternProperties':{'^x-':{}},'properties':{'free':{'type':'object'},
		'map':{'additionalProperties':{'$ref':'#'}}},'definitions':{'a/b':{'properties':{'list':{'items':{'properties':{'k':{}}}}}}}}`),
		`{"n":1,"x-a":2,"free":{"f":3},"list":[{"k":1,"z":2},{"z":3}],"map":{"m":{"n":4}}}`,
		`{"x-a":2,"free":{"f":3},"list":[{"k":1},{}],"map":{"m":{}}}; dropped #/n ×1; dropped #/list/*/z ×2; dropped #/map/m/n ×1`},
	{"a reference to an anchor", rule, jsonSchema("{'properties':{'o':{'$ref':'#a'}},'definitions':{'a':{'$id':'#a','properties':{}}}}"), `{"o":{"z":1}}`, `{"o":{}}; dropped #/o/z ×1`},
	{"a reader that cannot be parsed", rule, jsonSchema("{'properties':{'o':{'$ref':'#a'}}}"), `{"z":1}`, `{"z":1}; unchecked # ×1`},
	{"a closed reader", rule, jsonSchema("{'properties':{},'additionalProperties':false}"), `{"n":1}`, "{}; invalid #…; dropped #/n ×1"},
}

func TestDecode(t *testing.T) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			if got := outcome(decode(e.request())); !matches(got, e.want) {
				t.Errorf("got  %s\nwant %s", got, e.want)
			}
		})
	}
}

func TestTheMessageOfADetachedFrame(t *testing.T) {
	for _, c := range []struct {
		writer                 schema.Source
		indexes, message, want string
	}{
		{order, "0202", "", `p.Other {"b":true}`},
		{order, "", "Other", `p.Other {"b":true}`},
		{order, "", "p.Order.Line", `p.Order.Line {"n":1}`},
		{order, "", "", "malformed: the schema has 2 messages…"},
		{order, "", "Nope", `malformed: the schema has no message "Nope"`},
		{order, "00", "Other", "malformed: the indexes [0] name p.Order, not p.Other"},
		{order, "0000", "", "malformed: …the header goes on"},
		{maps, "040002", "M.A", `p.M.A {"a":true}`},
		{protoFile("message Only { bool b = 1; }"), "", "", `p.Only {"b":true}`},
		{parcel, "00", "", "malformed: the header goes on…"},
	} {
		frame := Frame{Rest: unhex("0801"), Detached: true, Indexes: unhex(c.indexes)}
		if got := outcome(decode(call{frame: frame, writer: c.writer, message: c.message})); !matches(got, c.want) {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestMessageNamesWhatHasNoIndexes(t *testing.T) {
	deep := protoFile("message A { int32 n = 1; message B { message C { message D { int32 n = 1; } } } }")
	for _, c := range []struct {
		writer              schema.Source
		rest, message, want string
	}{
		{order, "0a0141 1007", "Order", `p.Order {"id":"A","total_cents":"7"}`},
		{order, "0a03412d31 1007", "Order", `p.Order {"id":"A-1","total_cents":"7"}`}, // long enough to be five indexes
		{order, "0801", "Other", `p.Other {"b":true}`},
		{order, "", "Other", "p.Other {}"},
		{order, "0202 0801", "Other", `p.Other {"b":true}`},
		{order, "0202 0801", "Order", "malformed: the indexes [1] name p.Other, not p.Order"},
		{order, "0204 0801", "Other", "malformed: the schema has no message at the indexes [2]"},
		{order, "0a03412d31 1007", "", "malformed: no message indexes…--message"},
		{deep, "0800000000 0801", "A.B.C.D", `p.A.B.C.D {"n":1}`},
		{deep, "0800000000 0801", "A", "malformed: …name p.A.B.C.D, not p.A"},
	} {
		if got := outcome(decode(call{frame: Frame{Rest: unhex(c.rest)}, writer: c.writer, message: c.message})); !matches(got, c.want) {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func nested(depth int, wrap func(inner []byte) []byte) string {
	var data []byte
	for range depth {
		data = wrap(data)
	}
	return "00" + hex.EncodeToString(data)
}

func TestSmallMessagesCannotExplode(t *testing.T) {
	doubling := "{'type':'record','name':'T','fields':[]}"
	for i := range 60 {
		doubling = fmt.Sprintf("{'type':'record','name':'T%[1]s','fields':[{'name':'a','type':%[2]s,'default':{}},{'name':'b','type':'T%[3]s','default':{}}]}",
			strings.Repeat("x", i+1), doubling, strings.Repeat("x", i))
	}
	const huge, tooMany, tooDeep = "feffffffffffffffff01", "malformed: …limit of 524288 values", "malformed: …limit of 256 levels"
	for _, e := range []example{
		{"endless nulls", avroSchema("{'type':'array','items':'null'}"), none, huge, tooMany},
		{"huge count", longs, none, huge, "malformed: …cut off"},
		{"huge length", avroSchema("'string'"), none, huge, "malformed: …cut off"},
		{"huge fixed", avroSchema("{'type':'fixed','name':'F','size':2147483647}"), none, "00", "malformed: …cut off"},
		{"huge scale", avroSchema("{'type':'bytes','logicalType':'decimal','precision':2147483647,'scale':2147483647}"), none, "41", `"65E-2147483647"`},
		{"records of no bytes", avroSchema(doubling), none, "", tooMany},
		{"defaults that double", avroRecord(""), avroRecord("{'name':'t','default':{},'type':" + doubling + "}"), "", "failed: …its default cannot be used"},
		{"a record that holds itself", avroRecord("{'name':'r','type':'R'}"), none, "", tooDeep},
		{"nested messages", boxed, none, nested(300, func(inner []byte) []byte { return protowire.AppendBytes([]byte{0x22}, inner) }), tooDeep},
		{"nested Any", boxed, none, nested(300, func(inner []byte) []byte {
			return protowire.AppendBytes([]byte{0x0a}, protowire.AppendBytes([]byte("\x0a\x07a/p.Box\x12"), inner))
		}), tooDeep},
		{"nested Any, each in two parts", boxed, none, nested(5000, func(inner []byte) []byte {
			return protowire.AppendBytes([]byte("\x0a\x09\x0a\x07a/p.Box\x0a"), protowire.AppendBytes([]byte{0x12}, inner))
		}), tooDeep},
		{"empty messages", boxed, none, "00" + strings.Repeat("2200", maxValues+1), tooMany},
		{"packed numbers", boxed, none, "00 1a 808040" + strings.Repeat("01", 1<<20), tooMany},
		{"a map's key in two wire types", maps, none, "00 0a05 0a0161 0801", "malformed: …cannot read these bytes"},
		{"nested groups", boxed, none, "00" + strings.Repeat("7b", 1<<20), "malformed: in p.Box field 15…"},
		{"nested arrays", rule, none, strings.Repeat("[", 1<<20), tooDeep},
	} {
		t.Run(e.name, func(t *testing.T) {
			var before, after runtime.MemStats
			request := e.request()
			runtime.ReadMemStats(&before)
			got := outcome(decode(request))
			runtime.ReadMemStats(&after)
			if used := (after.TotalAlloc - before.TotalAlloc) >> 20; !matches(got, e.want) || used > 128 {
				t.Errorf("got %.300s with %d MiB allocated\nwant %s", got, used, e.want)
			}
		})
	}
}
