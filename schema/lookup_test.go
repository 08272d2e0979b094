package schema_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/schemacar/schemacar/schema"
)

func TestMatch(t *testing.T) {
	type all = []schema.Definition
	var (
		number   = avro(`"int"`)
		spaced   = avro(` "int"`)
		owned    = withMetadata(number, `{"properties":{"owner":"a"}}`)
		numbered = withMetadata(number, `{"properties":{"confluent:version":"1"}}`)
		ruled    = withRules(number, `{"domainRules":[{"name":"a","expr":"1"},{"name":"b","expr":"2"}]}`)

		order   = referring(record(`{"name":"a","type":"shop.Money"},{"name":"b","type":"shop.Money"}`), ref("money.avsc", 1))
		inlined = record(`{"name":"a","type":` + library["money.avsc"][0].Text + `},{"name":"b","type":"shop.Money"}`)

		short     = proto3(`import "money.proto"; message M { Money m = 1; }`)
		full      = proto3(`import "money.proto"; message M { .p.Money m = 1; }`)
		shortHeld = referring(short, ref("money.proto", 1))
		fullHeld  = referring(full, ref("money.proto", 1))
		twoMonies = func(name string) schema.Definition {
			return referring(proto3(`import "money.proto"; import "root.proto"; message M { `+name+` m = 1; }`), ref("money.proto", 1), ref("root.proto", 1))
		}
		sorted   = proto3(`message M { int32 a = 1; int32 b = 2; }`)
		unsorted = proto3(`message M { int32 b = 2; int32 a = 1; }`)
		mapped   = proto3(`message M { map<string, int32> m = 1; }`)
		entry    = proto3(`message M { repeated .p.M.MEntry m = 1; message MEntry { option map_entry = true; string key = 1; int32 value = 2; } }`)

		tagged = func(option string) schema.Definition {
			return proto3(meta + `message M { string id = 1 [(confluent.field_meta)` + option + `]; }`)
		}
		dotted, braced, listed = tagged(`.tags = "PII"`), tagged(` = { tags: "PII" }`), tagged(" = {\n tags: [\n \"PII\"\n ]\n }")
		plain, named           = proto3(`message M { int32 a_b = 1; }`), proto3(`message M { int32 a_b = 1 [json_name = "aB"]; }`)
		javaFirst, goFirst     = proto3(`option java_package = "a"; option go_package = "b";`), proto3(`option go_package = "b"; option java_package = "a";`)
		stated, unstated       = proto2(`message M {}`), protobuf(`package p; message M {}`)
		oneList, twoLists      = proto3(`message M { reserved 2, 3; }`), proto3(`message M { reserved 2; reserved 3; }`)
		jumbled                = proto2(`message M { oneof o { int32 c = 3; } oneof p { int32 b = 2; } reserved 9; reserved 8; } enum E { Z = 0; B = 2; A = 1; }`)
		ordered                = proto2(`message M { oneof p { int32 b = 2; } oneof o { int32 c = 3; } reserved 8; reserved 9; } enum E { Z = 0; A = 1; B = 2; }`)
		whole, fraction        = record(`{"name":"a","type":["double","null"],"default":1}`), record(`{"name":"a","type":["double","null"],"default":1.0}`)

		huge = `{"sensitive":[` + strings.Repeat(`"a",`, 1<<16) + `"b"]}`

		ab, ba = jsonSchema(`{"a":1,"b":2,"c":3}`), jsonSchema(`{"b":2,"a":1,"c":3}`)
	)
	prints := schema.NewPrints() // of all cases, which must not disturb each other
	for _, c := range []struct {
		name      string
		asked     schema.Definition
		held      all // version n has ID n
		want      int // 0 for no match
		normalize bool
		config    string
		latest    *schema.Definition
		noFinder  bool
	}{
		{name: "an empty text matches nothing", asked: avro(" "), held: all{avro(" ")}},
		{name: "exact text beats a newer respelling", asked: number, held: all{number, spaced}, want: 1},
		{name: "the newest exact text wins", asked: number, held: all{number, number}, want: 2},
		{name: "exact text need not parse", asked: proto3("}"), held: all{proto3("}")}, want: 1},
		{name: "an unknown type matches by text", asked: schema.Definition{Type: "XML", Text: "<a/>"}, held: all{{Type: "XML", Text: "<a/>"}, {Type: "XML", Text: "<a />"}}, want: 1},
		{name: "two loose matches are doubt", asked: avro(`{"type":"int"}`), held: all{number, spaced}},
		{name: "unless they are one text that was registered twice", asked: spaced, held: all{number, number}, want: 2},
		{name: "a broken neighbour does not hide a match", asked: spaced, held: all{number, avro("{")}, want: 1},

		{name: "key order picks between JSON Schemas", asked: jsonSchema(`{"a": 1, "b": 2, "c": 3}`), held: all{ab, ba}, want: 1},
		{name: "a third key order is doubt", asked: jsonSchema(`{"c":3,"a":1,"b":2}`), held: all{ab, ba}},
		{name: "normalize picks sorted keys over exact text", asked: ba, held: all{ab, ba}, normalize: true, want: 1},
		{name: "with none sorted, exact text", asked: ba, held: all{ba, jsonSchema(`{"c":3,"a":1,"b":2}`), jsonSchema(`{"a":1}`)}, normalize: true, want: 1},
		{name: "with none sorted or exact, doubt", asked: ab, held: all{ba, jsonSchema(`{"c":3,"a":1,"b":2}`)}, normalize: true},
		{name: "normalize picks sorted fields", asked: unsorted, held: all{sorted, unsorted}, normalize: true, want: 1},
		{name: "normalize picks full names", asked: shortHeld, held: all{fullHeld, shortHeld}, normalize: true, want: 1},
		{name: "a descriptor picks full names", asked: formatted(t, shortHeld, "serialized"), held: all{fullHeld, shortHeld}, want: 1},
		{name: "a file picks its short names", asked: referring(protobuf(short.Text+"// end"), shortHeld.References...), held: all{shortHeld, fullHeld}, want: 1},
		{name: "a descriptor picks the entry message", asked: formatted(t, mapped, "serialized"), held: all{entry, mapped}, want: 1},
		{name: "a file picks its map", asked: respaced(mapped), held: all{mapped, protobuf(strings.Replace(entry.Text, ".p.M.", "", 1))}, want: 1},
		{name: "normalize picks the map", asked: entry, held: all{mapped, entry}, normalize: true, want: 1},
		{name: "an option in braces picks its twin", asked: tagged(` = { tags: [ "PII" ] }`), held: all{listed, dotted, braced}, want: 1},
		{name: "so does one with a dot", asked: respaced(dotted), held: all{dotted, listed, braced}, want: 1},
		{name: "a descriptor picks braces and a list", asked: formatted(t, dotted, "serialized"), held: all{listed, dotted, braced}, want: 1},
		{name: "normalize picks braces and no list", asked: dotted, held: all{braced, dotted, listed}, normalize: true, want: 1},
		{name: "a default json_name counts", asked: respaced(named), held: all{named, plain}, want: 1},
		{name: "in a descriptor too", asked: withJSONName(t, plain, "aB"), held: all{named, plain}, want: 1},
		{name: "and under normalize", asked: withJSONName(t, plain, "aB"), held: all{named, plain}, normalize: true, want: 1},
		{name: "so does the lack of one", asked: formatted(t, plain, "serialized"), held: all{plain, named}, normalize: true, want: 1},
		{name: "the order of options counts", asked: respaced(javaFirst), held: all{javaFirst, goFirst}, want: 1},
		{name: "normalize picks sorted options", asked: javaFirst, held: all{goFirst, javaFirst}, normalize: true, want: 1},
		{name: "a file picks its syntax line", asked: respaced(stated), held: all{stated, unstated}, want: 1},
		{name: "a proto2 descriptor has none", asked: formatted(t, stated, "serialized"), held: all{unstated, stated}, want: 1},
		{name: "nor has normalized proto2", asked: stated, held: all{unstated, stated}, normalize: true, want: 1},
		{name: "a file picks its reserved list", asked: respaced(oneList), held: all{oneList, twoLists}, want: 1},
		{name: "a descriptor reserves one by one", asked: formatted(t, oneList, "serialized"), held: all{twoLists, oneList}, want: 1},
		{name: "normalize sorts oneofs, enum values and reserved numbers", asked: jumbled, held: all{ordered, jumbled}, normalize: true, want: 1},
		{name: "without it their order counts", asked: jumbled, held: all{ordered}},
		{name: "normalize makes a double's default a fraction", asked: whole, held: all{fraction, whole}, normalize: true, want: 1},
		{name: "without it the default stays", asked: whole, held: all{fraction}},

		{name: "normalize sorts the request's fields", asked: unsorted, held: all{sorted}, normalize: true, want: 1},
		{name: "the config can normalize", asked: unsorted, held: all{sorted}, config: `{"normalize":true}`, want: 1},
		{name: "what is stored is not normalized", asked: sorted, held: all{unsorted}, normalize: true},
		{name: "normalize keeps Avro's field order", asked: record(`{"name":"b","type":"int"},{"name":"a","type":"int"}`), held: all{record(`{"name":"a","type":"int"},{"name":"b","type":"int"}`)}, normalize: true},

		{name: "reference order counts", asked: referring(ab, ref("x", 1), ref("y", 1)), held: all{referring(ab, ref("y", 1), ref("x", 1))}},
		{name: "but not under normalize", asked: referring(ab, ref("y", 1), ref("x", 1)), held: all{referring(ab, ref("x", 1), ref("y", 1))}, normalize: true, want: 1},
		{name: "a reference to latest is the registry's to resolve", asked: referring(ab, ref("x", -1)), held: all{referring(ab, ref("x", -1))}},
		{name: "a reference is in its parent's context", asked: referring(ab, schema.Reference{Name: "x", Subject: ":.eu:x", Version: 1}), held: all{referring(ab, ref("x", 1))}, want: 1},
		{name: "an extra reference counts", asked: referring(ab, ref("x", 1)), held: all{ab}},
		{name: "references may be left out", asked: short, held: all{shortHeld}, want: 1},
		{name: "unless two versions then fit", asked: short, held: all{shortHeld, referring(short, ref("money.proto", 2))}},
		{name: "or a latest that is not held", asked: short, held: all{shortHeld}, latest: new(referring(short, ref("money.proto", 2)))},
		{name: "Avro may be inlined", asked: inlined, held: all{order, referring(order, ref("money.avsc", 2))}, want: 1},
		{name: "Avro must define what it leaves out", asked: referring(order), held: all{order}},
		{name: "inlined Avro needs the references", asked: inlined, held: all{order}, noFinder: true},
		{name: "imports decide what a short name means", asked: twoMonies("Money"), held: all{twoMonies(".p.Money"), twoMonies(".Money")}, want: 1},
		{name: "without them a short name is doubt", asked: twoMonies("Money"), held: all{twoMonies(".Money")}, noFinder: true},
		{name: "full names need no imports", asked: formatted(t, fullHeld, "serialized"), held: all{fullHeld}, noFinder: true, want: 1},

		{name: "metadata counts", asked: owned, held: all{number}},
		{name: "rules count", asked: number, held: all{ruled}},
		{name: "a stored confluent:version does not", asked: number, held: all{numbered}, want: 1},
		{name: "an asked one does", asked: numbered, held: all{number}},
		{name: "metadata is inherited from latest", asked: spaced, held: all{owned}, latest: &owned, want: 1},
		{name: "but not when it is given empty", asked: withMetadata(number, `{}`), held: all{owned}, latest: &owned},
		{name: "as given beats inherited", asked: spaced, held: all{number, owned}, latest: &owned, want: 1},
		{name: "the config's default is inherited", asked: number, held: all{owned}, latest: &number, config: `{"defaultMetadata":{"properties":{"owner":"a"}}}`, want: 1},
		{name: "its override beats latest", asked: number, held: all{owned}, latest: &owned, config: `{"overrideMetadata":{"properties":{"owner":"b"}}}`},
		{name: "rules merge by name", asked: withRules(number, `{"domainRules":[{"name":"a","expr":"1"},{"name":"b","expr":"old"}]}`), held: all{ruled}, latest: &number,
			config: `{"overrideRuleSet":{"domainRules":[{"name":"b","expr":"2"}]}}`, want: 1},
		{name: "metadata past the limit matches its own bytes", asked: withMetadata(spaced, huge), held: all{withMetadata(number, huge)}, want: 1},
		{name: "and is not lost under an override", asked: withMetadata(number, huge), held: all{owned}, latest: &number, config: `{"overrideMetadata":{"properties":{"owner":"a"}}}`},
		{name: "an unreadable config inherits nothing", asked: number, held: all{owned}, latest: &owned, config: `<html>`},
	} {
		t.Run(c.name, func(t *testing.T) {
			lookup := schema.Lookup{Subject: ":.eu:s", Asked: c.asked, Normalize: c.normalize, Config: json.RawMessage(c.config), Latest: c.latest}
			if !c.noFinder {
				lookup.Find = find
			}
			var held []schema.Version
			for i, d := range c.held {
				held = append(held, schema.Version{Subject: lookup.Subject, Version: i + 1, ID: i + 1, Definition: d})
			}
			for _, lookup.Prints = range []*schema.Prints{nil, prints, prints} {
				if got, ok := lookup.Match(held); got.ID != c.want || ok != (c.want != 0) {
					t.Errorf("got ID %d (%t), want %d", got.ID, ok, c.want)
				}
			}
			mayMatch := lookup.Sieve()
			if got, _ := lookup.Match(slices.DeleteFunc(held, func(v schema.Version) bool { return !mayMatch(v.Outline(find)) })); got.ID != c.want {
				t.Errorf("after the sieve, got ID %d, want %d", got.ID, c.want)
			}
		})
	}
}

// respaced returns a definition that is not the same text, and is the same to the registry.
func respaced(d schema.Definition) schema.Definition {
	d.Text += "\n"
	return d
}

// withJSONName returns a file's descriptor with a json_name on its first field, as protoc writes it.
func withJSONName(t *testing.T, d schema.Definition, name string) schema.Definition {
	t.Helper()
	file := &descriptorpb.FileDescriptorProto{}
	wire, err := base64.StdEncoding.DecodeString(formatted(t, d, "serialized").Text)
	if err := errors.Join(err, proto.Unmarshal(wire, file)); err != nil {
		t.Fatal(err)
	}
	file.MessageType[0].Field[0].JsonName = &name
	if wire, err = proto.Marshal(file); err != nil {
		t.Fatal(err)
	}
	return protobuf(base64.StdEncoding.EncodeToString(wire))
}

func TestQualify(t *testing.T) {
	for _, c := range []struct{ context, subject, want string }{
		{".", "a", "a"},
		{".", ":.:a", "a"},
		{".", ":a:b", ":a:b"},
		{".", ":.eu", ":.eu:"},
		{".eu", "a:b", ":.eu:a:b"},
		{".eu", ":.us:a", ":.us:a"},
		{".eu", ":.:a", "a"},
		{".eu", "", ":.eu:"},
	} {
		if got := schema.Qualify(c.context, c.subject); got != c.want {
			t.Errorf("Qualify(%q, %q) = %q, want %q", c.context, c.subject, got, c.want)
		}
	}
}

func TestTwinsThatAnotherRegistryChoosesBetweenAreRefused(t *testing.T) {
	file := func(id int, fields string) schema.Version {
		return schema.Version{Version: id, ID: id, Definition: schema.Definition{Type: schema.Protobuf, Text: `syntax = "proto3"; package p; message M { ` + fields + ` }`}}
	}
	short, full := file(1, `M next = 1;`), file(2, `.p.M next = 1;`)
	withMap := file(1, `map<string, string> labels = 1;`)
	withList := file(2, `repeated .p.M.LabelsEntry labels = 1; message LabelsEntry { string key = 1; string value = 2; }`)
	descriptor, err := schema.Source{Type: schema.Protobuf, Text: withMap.Text}.Format("serialized")
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		asked             string
		normalize         bool
		held              []schema.Version
		confluent, others int // the ID, or 0 for no match
	}{
		"normalized twins":              {full.Text, true, []schema.Version{short, full}, 2, 0},
		"the same, as they are":         {full.Text, false, []schema.Version{short, full}, 2, 2},
		"normalized, with no twin":      {full.Text, true, []schema.Version{short, withList}, 1, 1},
		"a descriptor beside its lists": {descriptor, false, []schema.Version{withMap, withList}, 1, 0},
		"a descriptor beside another":   {descriptor, false, []schema.Version{withMap, full}, 1, 1},
	} {
		for ownRules, want := range map[bool]int{false: c.confluent, true: c.others} {
			got, _ := schema.Lookup{Asked: schema.Definition{Type: schema.Protobuf, Text: c.asked}, Normalize: c.normalize, OwnRules: ownRules}.Match(c.held)
			if got.ID != want {
				t.Errorf("%s, with own rules %t: id %d, want %d", name, ownRules, got.ID, want)
			}
		}
	}
}
