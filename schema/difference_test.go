package schema_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/schema"
)

func orderRecord(fields string) schema.Definition {
	return schema.Definition{Text: `{"type":"record","name":"Order","namespace":"shop","fields":[` + fields + `]}`}
}

func orderMessage(body string) schema.Definition {
	return schema.Definition{Type: schema.Protobuf, Text: `syntax = "proto3"; package shop; message Money {} message Order {` + body + `}`}
}

func orderObject(properties string) schema.Definition {
	return schema.Definition{Type: schema.JSON, Text: `{"type":"object","properties":{` + properties + `}}`}
}

func serialized(d schema.Definition) schema.Definition {
	d.Text, _ = schema.Source{Type: d.Type, Text: d.Text}.Format("serialized")
	return d
}

func withMoney(d schema.Definition, version int) schema.Definition {
	d.References = schema.References{{Name: "shop.Money", Subject: "money", Version: version}}
	return d
}

func described(d schema.Definition, metadata string) schema.Definition {
	d.Metadata = json.RawMessage(metadata)
	return d
}

const (
	idField    = `{"name":"id","type":"string"}`
	noteField  = `{"name":"note","type":["null","string"],"doc":"a","default":null}`
	moneyType  = `{"type":"record","name":"Money","namespace":"shop","fields":[{"name":"cents","type":"long"}]}`
	moneyField = `{"name":"total","type":"Money"}`
)

func findMoney(subject string, _ int) (schema.Definition, error) {
	if subject != "money" {
		return schema.Definition{}, errors.ErrUnsupported
	}
	return schema.Definition{Text: moneyType}, nil
}

var differenceCases = []struct {
	name           string
	asked, held    schema.Definition
	named, unnamed string
}{
	{"a doc", orderRecord(idField + "," + strings.Replace(noteField, `"a"`, `"b"`, 1)), orderRecord(idField + "," + noteField), "changes fields[note].doc", "changes fields[1].doc"},
	{"a field put first", orderRecord(noteField + "," + idField), orderRecord(idField), "adds fields[note]", "adds fields[0]"},
	{"a field left out", orderRecord(noteField), orderRecord(idField + "," + noteField), "lacks fields[id]", "lacks fields[0]"},
	{"the order of fields", orderRecord(noteField + "," + idField), orderRecord(idField + "," + noteField), "reorders fields", "reorders fields"},
	{"Avro respelled", schema.Definition{Text: `{"fields":[{"type":{"type":"string"},"name":"id","order":"ascending"}], "name":"shop.Order","type":"record"}`}, orderRecord(idField), "", ""},
	{"a primitive", schema.Definition{Text: `"int"`}, schema.Definition{Text: `"long"`}, "changes the text", "changes the text"},
	{"any other text", schema.Definition{Type: schema.Custom, Text: "abd"}, schema.Definition{Type: schema.Custom, Text: "abc"}, "changes the text", "changes the text"},
	{"a default's keys are data", orderRecord(`{"name":"m","type":"int","default":{"pin":1}}`), orderRecord(`{"name":"m","type":"int","default":{"pin":2}}`), "changes fields[m].default", "changes fields[0].default"},
	{"a property of one's own", orderRecord(`{"name":"id","type":"string","x\n\u001b":1}`), orderRecord(idField), `adds fields[id]."x\n\x1b"`, "adds fields[0].*"},
	{
		"many places, the outermost first", schema.Definition{Text: `{"type":"record","name":"New","fields":[{"name":"id","type":"int"},{"name":"a","type":"int"},{"name":"b","type":"int"}]}`}, orderRecord(idField),
		"changes name, adds fields[a], adds fields[b], and differs in 1 more place", "changes name, adds fields[1], adds fields[2], and differs in 1 more place",
	},
	{
		"a deep place", orderObject(strings.Repeat(`"abcdefghij":{`, 20) + `"type":1` + strings.Repeat("}", 20)), orderObject(strings.Repeat(`"abcdefghij":{`, 20) + strings.Repeat("}", 20)),
		"adds …" + strings.Repeat(".abcdefghij", 9) + ".type", "adds …" + strings.Repeat(".*", 9) + ".type",
	},
	{"a reference", withMoney(orderRecord(moneyField), 2), withMoney(orderRecord(moneyField), 1), "changes references[shop.Money].version", "changes references[0].version"},
	{
		"a reference written out", orderRecord(`{"name":"total","type":` + strings.Replace(moneyType, "long", "int", 1) + `}`), withMoney(orderRecord(moneyField), 1),
		"changes fields[total].type.fields[cents].type", "changes fields[0].type.fields[0].type",
	},
	{"metadata", described(orderRecord(idField), `{"properties":{"name":"b"}}`), described(orderRecord(idField), `{"properties":{"name":"a"}}`), "changes metadata.properties.name", "changes metadata.properties.*"},
	{"the registry's own metadata", orderRecord(idField), described(orderRecord(idField), `{"properties":{"confluent:version":"1"}}`), "", ""},
	{"the language", orderObject(""), orderRecord(""), "changes schemaType", "changes schemaType"},
	{"a description", orderObject(`"ssn":{"description":"b"}`), orderObject(`"ssn":{"description":"a"}`), "changes properties.ssn.description", "changes properties.*.description"},
	{"a property named as a keyword", orderObject(`"default":{"type":"string"}`), orderObject(`"default":{"type":"null"}`), "changes properties.default.type", "changes properties.*.type"},
	{"JSON respelled", orderObject(`"b":{"minimum":1.50}, "a":true`), orderObject(`"a":true,"b":{"minimum":15e-1}`), "", ""},
	{"a field's type", orderMessage("Money total = 1;"), orderMessage("int64 total = 1;"), "changes message_type[Order].field[total].type", "changes message_type[1].field[0].type"},
	{"a descriptor's number", serialized(orderMessage("Money total = 2;")), orderMessage("Money total = 1;"), "changes message_type[Order].field[total].number", "changes message_type[1].field[0].number"},
	{"an option", orderMessage("int64 total = 1 [deprecated = true];"), orderMessage("int64 total = 1;"), "adds message_type[Order].field[total].options", "adds message_type[1].field[0].options"},
	{
		"Protobuf respelled", serialized(orderMessage("optional Money total = 1; map<string, Money> parts = 2 [deprecated = true];")),
		orderMessage("optional .shop.Money total = 1; /* c */ map<string, Money> parts = 2 [deprecated = true];"), "", "",
	},
}

func TestDifferencesNameThePlace(t *testing.T) {
	for _, c := range differenceCases {
		t.Run(c.name, func(t *testing.T) {
			got, err := schema.Lookup{Subject: "s", Asked: c.asked, Find: findMoney}.Differences(schema.Version{Subject: "s", Definition: c.held})
			if err != nil || got.Named() != c.named || got.Unnamed() != c.unnamed || (got.Size() == 0) != (c.named == "") {
				t.Errorf("got %q and %q, of size %d, and error %v; want %q and %q", got.Named(), got.Unnamed(), got.Size(), err, c.named, c.unnamed)
			}
		})
	}
}

func TestOnlyRemarksAreImmaterial(t *testing.T) {
	id := func(more string) schema.Definition { return orderRecord(`{"name":"id",` + more + `}`) }
	decimal := func(scale string) schema.Definition {
		return id(`"type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":` + scale + `}`)
	}
	for name, c := range map[string]struct {
		asked, held schema.Definition
		material    bool
	}{
		"what AxonOps ignores":   {id(`"type":"string","doc":"x","aliases":["key"],"order":"descending","mine":{"type":1}`), orderRecord(idField), false},
		"metadata":               {described(orderRecord(idField), `{"properties":{"a":"b"}}`), orderRecord(idField), false},
		"a description":          {orderObject(`"a":{"description":"b"}`), orderObject(`"a":{}`), false},
		"numbered fields":        {orderMessage("int32 a = 1; int32 b = 2 [deprecated = true];"), orderMessage("int32 b = 2; int32 a = 1;"), false},
		"a type beside a doc":    {id(`"type":"int","doc":"x"`), orderRecord(idField), true},
		"a field named doc":      {orderRecord(idField + `,{"name":"doc","type":"int"}`), orderRecord(idField), true},
		"the order of fields":    {orderRecord(noteField + "," + idField), orderRecord(idField + "," + noteField), true},
		"a scale":                {decimal("2"), decimal("3"), true},
		"a reference":            {withMoney(orderRecord(moneyField), 2), withMoney(orderRecord(moneyField), 1), true},
		"a property named title": {orderObject(`"title":{"type":"string"}`), orderObject(`"title":{"type":"null"}`), true},
		"a field's number":       {orderMessage("int32 a = 1;"), orderMessage("int32 a = 2;"), true},
		"the order of messages":  {orderMessage("message A {} message B {}"), orderMessage("message B {} message A {}"), true},
		"the language":           {orderObject(""), orderRecord(""), true},
	} {
		got, err := schema.Lookup{Subject: "s", Asked: c.asked, Find: findMoney}.Differences(schema.Version{Subject: "s", Definition: c.held})
		if err != nil || got.Size() == 0 || got.Material() != c.material {
			t.Errorf("%s: it %s, which is material: %t, with error %v", name, got.Named(), got.Material(), err)
		}
	}
}

func FuzzDifferences(f *testing.F) {
	for _, c := range differenceCases {
		f.Add(string(c.asked.Type), c.asked.Text, c.held.Text)
	}
	f.Fuzz(func(t *testing.T, language, asked, held string) {
		lookup := schema.Lookup{Asked: schema.Definition{Type: schema.Type(language), Text: asked}}
		if same, _ := lookup.Differences(schema.Version{Definition: lookup.Asked}); same.Size() != 0 {
			t.Errorf("a schema differs from itself: it %s", same.Named())
		}
		other := schema.Definition{Type: lookup.Asked.Type, Text: held}
		got, _ := lookup.Differences(schema.Version{Definition: other})
		if strings.ContainsAny(got.Named(), "\n\x1b") || strings.ContainsAny(got.Unnamed(), `"`) || len(got.Named()) > 2500 {
			t.Errorf("unsafe words: %q and %q", got.Named(), got.Unnamed())
		}
		if distance := other.Words().Distance(other.Words()); distance != 0 {
			t.Errorf("its distance from itself is %d", distance)
		}
	})
}
