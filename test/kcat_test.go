package test_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// kcatString spells bytes as kcat -J does: those from 0x7f up stay as they are.
func kcatString(data string) string {
	text := []byte{'"'}
	for _, b := range []byte(data) {
		switch {
		case b == '"' || b == '\\':
			text = append(text, '\\', b)
		case b < ' ':
			text = fmt.Appendf(text, `\u%04X`, b)
		default:
			text = append(text, b)
		}
	}
	return string(text) + `"`
}

func kcatLine(offset int, members string) string {
	return fmt.Sprintf(`{"topic":"t","partition":3,"offset":%d,"tstype":"create","ts":1,"broker":1,%s}`+"\n", offset, members)
}

func kcatValue(offset int, value string) string {
	return kcatLine(offset, `"key":null,"payload":`+kcatString(value))
}

func kcatSized(value string) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(value)))) + value
}

func TestDecodeReadsKcat(t *testing.T) {
	t.Parallel()
	f := newDecodeFixture(t)
	var (
		shipment = framed(f.shipment.ID, nil, shipmentPayload)
		order    = framed(f.order.ID, []int{0}, "\x0a\x03\ufffd")
		unknown  = framed(99, nil, "")
		shown    = shipmentJSON + "\n"
		header   = `"headers":["__value_schema_id","old","trace",null,"__value_schema_id",` + kcatString(framed(f.shipment.ID, nil, "")) + "],"
		number   = f.Register("number", schema.Definition{Text: `"long"`}).ID
	)
	for _, c := range []struct {
		name, stdin, args string
		code              int
		out, says         string
	}{
		{"-J", kcatValue(7, shipment) + kcatLine(8, `"key":"k","payload":null`) + "\r\n" + kcatValue(9, order), "", 0,
			shown + "{\"order_id\":\"\ufffd\"}\n", "t partition 3 offset 9: PROTOBUF shop.orders.Order from orders-value version 3 (id 3)\n2 decoded, 1 null, 0 failed"},
		{"%R%s", kcatSized(shipment) + "\xff\xff\xff\xff" + kcatSized(shipment), "", 0, shown + shown, "2 decoded, 1 null"},
		{"a header", kcatLine(0, header+`"key":null,"payload":`+kcatString(shipmentPayload)), "", 0, shown, ""},
		{"keys", kcatLine(0, header+`"key":`+kcatString(framed(number, nil, "\x02"))+`,"payload":"x"`), "--key", 0, "1\n", ""},
		{"an id by flag", kcatSized(shipmentPayload), "--id " + strconv.Itoa(f.shipment.ID), 0, shown, ""},
		{"an older reader", kcatSized(shipment), "--as 1", 0, `{"order_id":"A-1"}` + "\n", "message 1: dropped: Shipment.carrier"},
		{"an unknown id", kcatSized(unknown) + kcatSized(shipment), "", 1, shown, "message 1: id 99 is unknown"},
		{"an invalid document", kcatSized(framed(f.rule.ID, nil, "{}")), "", 1, "{}\n", "1 decoded (1 invalid)"},
		{"a damaged message", kcatValue(0, shipment[:8]) + kcatValue(1, unknown) + kcatValue(2, shipment), "", 2, shown, "1 decoded, 0 null, 2 failed"},
		{"a line cut off", kcatValue(0, shipment)[:90] + "\n" + kcatValue(1, shipment), "", 2, shown, "message 1: its line is cut off"},
		{"bytes replaced by jq", strings.ToValidUTF8(kcatValue(0, framed(number, nil, "\xd2\x09")), "\ufffd"), "", 2, "", "changed its bytes"},
		{"bytes escaped by another tool", kcatLine(0, `"payload":"\u00d2"`), "", 2, "", "changed its bytes"},
		{"decoded by kcat", kcatLine(0, `"payload":{"a":1}`), "", 2, "", "without -s"},
		{"line breaks", shipment + "\n" + shipment + "\n", "", 2, "", "run kcat with -J"},
		{"%R%s with line breaks", kcatSized(shipment) + "\n" + kcatSized(shipment) + "\n", "", 2, shown, "run kcat with -J"},
		{"%R%s cut off", kcatSized(shipment)[:4], "", 2, "", "ends within a message"},
		{"keys with no -J", kcatSized(shipment), "--key", 2, "", "kcat -J"},
		{"nothing", "", "", 2, "", "no message"},
	} {
		got := harness.With{Stdin: c.stdin}.Run(t, slices.Concat([]string{"decode", "--kcat", "--upstream", f.URL}, strings.Fields(c.args))...)
		if got.Code != c.code || got.Stdout != c.out || !strings.Contains(got.Stderr, c.says) {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}

	got := harness.With{Stdin: kcatValue(0, unknown) + kcatLine(1, `"payload":null`) + kcatValue(2, shipment)}.Run(t, "decode", "--kcat", "--json", "--upstream", f.URL)
	var lines []string
	for line := range strings.Lines(got.Exits(t, 1).Stdout) {
		var report struct {
			Number, Offset int
			Null           bool
			Error          string
			Value          json.RawMessage
		}
		if err := json.Unmarshal([]byte(line), &report); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, fmt.Sprintf("%d %d %t %.5s%s", report.Number, report.Offset, report.Null, report.Error, report.Value))
	}
	harness.Expect(t, "the lines", strings.Join(lines, ";"), "1 0 false id 99;2 1 true ;3 2 false "+shipmentJSON)
}

func TestDecodeKeepsEveryByteAndAsksForASchemaOnce(t *testing.T) {
	t.Parallel()
	f := newDecodeFixture(t)
	id := f.Register("blob", schema.Definition{Text: `{"type":"fixed","name":"B","size":2}`}).ID
	var input, want strings.Builder
	for b := range 256 {
		input.WriteString(kcatValue(b, framed(id, nil, string([]byte{byte(b), '\n'}))) + kcatValue(b, framed(99, nil, "")))
		want.WriteString(string(rune(b)) + "\n")
	}
	var got strings.Builder
	for line := range strings.Lines(harness.With{Stdin: input.String()}.Run(t, "decode", "--kcat", "--upstream", f.URL).Exits(t, 1).Stdout) {
		var text string
		if err := json.Unmarshal([]byte(line), &text); err != nil {
			t.Fatal(err)
		}
		got.WriteString(text)
	}
	harness.Expect(t, "the values", got.String(), want.String())
	if calls := len(f.Requests()); calls > 10 {
		t.Errorf("two ids took %d calls", calls)
	}
}

func TestValidateTakesWhatDecodePrints(t *testing.T) {
	t.Parallel()
	f := newDecodeFixture(t)
	shown := harness.With{Stdin: framed(f.shipment.ID, nil, shipmentPayload)}.MustRun(t, "decode", "--upstream", f.URL).Stdout
	harness.With{Stdin: shown + shown}.Run(t, "validate", "--subject", "shipments-value", "--version", "2", "--upstream", f.URL).Exits(t, 0, "2 valid")
}
