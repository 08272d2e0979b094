package avrofile

import (
	"fmt"
	"strings"
	"testing"
)

// parse reads texts written with ' for ": a root, and its references.
func parse(texts ...string) (*Type, error) {
	return Parse(func(yield func(file, text string) bool) {
		for i, text := range texts {
			if !yield(fmt.Sprintf("%c.avsc", 'a'+i), strings.ReplaceAll(text, "'", `"`)) {
				return
			}
		}
	})
}

func TestErrorsNameFileAndLine(t *testing.T) {
	record := func(fields string) string { return "{'type':'record','name':'x.R','fields':[\n" + fields + "]}" }
	for want, texts := range map[string][]string{
		"a.avsc:1: unexpected end":                          {""},
		"a.avsc:2: invalid character ']'":                   {record("{'name':'a','type':'int'},")},
		"a.avsc:2: invalid character '/'":                   {"'int'\n/* not closed"},
		"a.avsc:1: invalid character '\"' after top-level":  {"'int' 'int'"},
		"a.avsc:2: a type must be a name":                   {record("{'name':'a','type':{'type':['int']}}")},
		`a.avsc:2: type "x.Int" is not defined`:             {record("{'name':'a','type':'Int'}")},
		`a.avsc:2: "type" is missing`:                       {record("{'name':'a'}")},
		`a.avsc:2: a field of record x.R has no "name"`:     {record("'int'")},
		`a.avsc:2: "a-b" is no valid name`:                  {record("{'name':'a-b','type':'int'}")},
		"a.avsc:3: record x.R has the field a twice":        {record("{'name':'a','type':'int'},\n{'name':'a','type':'int'}")},
		`a.avsc:2: "order" must be`:                         {record("{'name':'a','type':'int','order':'up'}")},
		`a.avsc:2: "aliases" must be an array of strings`:   {record("{'name':'a','type':'int','aliases':'b'}")},
		`a.avsc:1: record R has no "fields"`:                {"{'type':'record','name':'R'}"},
		`a.avsc:1: the enum has no "name"`:                  {"{'type':'enum','symbols':[]}"},
		"a.avsc:2: enum E has the symbol A twice":           {"{'type':'enum','name':'E','symbols':['A',\n'A']}"},
		`a.avsc:1: the default "B" is not a symbol`:         {"{'type':'enum','name':'E','symbols':['A'],'default':'B'}"},
		`a.avsc:1: fixed F needs a "size"`:                  {"{'type':'fixed','name':'F','size':2147483648}"},
		`a.avsc:1: a fixed cannot be named "int"`:           {"{'type':'fixed','name':'int','size':1}"},
		"a.avsc:1: the union holds int twice":               {"['int',{'type':'int','logicalType':'date'}]"},
		"a.avsc:2: a union cannot hold a union":             {"['int',\n['long']]"},
		`b.avsc:2: type "y.S" is not defined`:               {"'x.R'", record("{'name':'a','type':'y.S'}")},
		"c.avsc:1: x.R is defined again, and not as at b.a": {"'x.R'", record("{'name':'a','type':'int'}"), record("{'name':'a','type':'long'}")},
	} {
		if _, err := parse(texts...); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestNamesResolveAcrossFilesInAnyOrder(t *testing.T) {
	const shared = "{'type':'enum','name':'x.E','symbols':['A']}"
	root, err := parse(
		"\ufeff// a comment with a \"quote\r\n{'type':'x.R','doc':'http://a/*b'} /* and\r\nmore */",
		"{'type':'error','name':'R','namespace':'x','fields':[{'name':'s','type':'S'},{'name':'g','type':'G'},{'name':'e','type':"+shared+"}]}",
		"{'type':'record','name':'x.S','fields':[{'name':'r','type':['null','R']},{'name':'é','type':"+shared+"}]}",
		"{'type':'fixed','name':'G','size':1}",
	)
	if err != nil {
		t.Fatal(err)
	}
	inner := root.Field("s").Type
	if inner.Field("r").Type.Branch("x.R") != root || inner.Field("é").Type != root.Field("e").Type || root.Field("g").Type.Place != (Place{"d.avsc", 1}) {
		t.Errorf("the types are not linked: %v, %v", root.Fields, inner.Fields)
	}
}

func TestOnlyAValidLogicalTypeCounts(t *testing.T) {
	for text, want := range map[string]string{
		"{'type':'fixed','name':'F','size':4,'logicalType':'decimal','precision':9}":  "decimal with precision 9 and scale 0",
		"{'type':'fixed','name':'F','size':4,'logicalType':'decimal','precision':10}": "",
		"{'type':'bytes','logicalType':'decimal','precision':'4'}":                    "",
		"{'type':'bytes','logicalType':'decimal','precision':4,'scale':-1}":           "",
		"{'type':'fixed','name':'F','size':16,'logicalType':'uuid'}":                  "uuid",
		"{'type':'fixed','name':'F','size':11,'logicalType':'duration'}":              "",
		"{'type':'int','logicalType':'timestamp-millis'}":                             "",
	} {
		if got, err := parse(text); err != nil || got.Logical.String() != want {
			t.Errorf("%s gives %v, %v", text, got, err)
		}
	}
}
