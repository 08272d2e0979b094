package test_test

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

// decodeFixture is a registry with the example's contracts.
type decodeFixture struct {
	*registrytest.Server
	order, shipment, rule schema.Version // the newest of each
}

func newDecodeFixture(t *testing.T) decodeFixture {
	f := decodeFixture{Server: registrytest.Start(t, registrytest.Options{})}
	register := func(subject string, language schema.Type, file string, references ...schema.Reference) schema.Version {
		text, err := os.ReadFile(filepath.Join(harness.Root(), "deploy/example", file))
		if err != nil {
			t.Fatal(err)
		}
		return f.Register(subject, schema.Definition{Type: language, Text: string(text), References: references})
	}
	register("orders-value", schema.Protobuf, "order/v1/order.proto")
	register("orders-value", schema.Protobuf, "order/v2/order.proto")
	f.order = register("orders-value", schema.Protobuf, "order/v3/order.proto")
	register("rules-value", schema.JSON, "alert-rule/v1.json")
	f.rule = register("rules-value", schema.JSON, "alert-rule/v2.json")
	register("carrier", schema.Avro, "shipment/carrier.avsc")
	f.Register("shipments-value", schema.Definition{Text: `{"type":"record","name":"Shipment","fields":[{"name":"order_id","type":"string"}]}`})
	f.shipment = register("shipments-value", schema.Avro, "shipment/shipment.avsc", schema.Reference{Name: "shop.shipping.Carrier", Subject: "carrier", Version: 1})
	return f
}

// framed puts Confluent's prefix before a payload, as a real client writes it.
func framed(id int, indexes []int, payload string) string {
	prefix, _ := new(sr.ConfluentHeader).AppendEncode(nil, id, indexes) // it never fails
	return string(prefix) + payload
}

var (
	shipmentPayload = string(binary.AppendVarint([]byte("\x06A-1"), 1700000000000)) + "\x06DHL\x00"
	orderPayload    = "\x0a\x03A-1\x20\xd2\x09\x2a\x03EUR"
)

const shipmentJSON = `{"order_id":"A-1","shipped_at":"2023-11-14T22:13:20Z","carrier":{"code":"DHL","tracking_number":null}}`

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

func TestDecodeShowsAMessage(t *testing.T) {
	t.Parallel()
	f, keys := newDecodeFixture(t), harness.Keys(t)
	staged := f.Import(schema.Version{Subject: ":.staging:orders-value", ID: f.order.ID, Definition: schema.Definition{Text: `"string"`}})
	guid := func(v schema.Version) string {
		raw, _ := hex.DecodeString(strings.ReplaceAll(v.GUID, "-", ""))
		return "\x01" + string(raw)
	}
	shipment, rule := framed(f.shipment.ID, nil, shipmentPayload), `{"enabled":true,"threshold":0.9,"channel":"webhook"}`
	file := filepath.Join(t.TempDir(), "message.bin")
	if err := os.WriteFile(file, []byte(shipment), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, from := range map[string][]string{
		"registry": {"--upstream", f.URL},
		"bundle":   {"--bundle", harness.Pull(t, f.URL, keys, "--subject", "*", "--subject", ":.staging:*"), "--trust", keys.Public},
	} {
		for _, c := range []struct {
			name, stdin, args, value, remark string
		}{
			{"Avro with a reference", shipment, "", shipmentJSON, "AVRO from shipments-value version 2"},
			{"a file", "", file, shipmentJSON, ""},
			{"hex as Windows saves it", "\ufeff" + strings.ToUpper(hex.EncodeToString([]byte(shipment))) + "\r\n", "--hex", shipmentJSON, ""},
			{"base64", base64.StdEncoding.EncodeToString([]byte(shipment)) + "\n", "--base64", shipmentJSON, ""},
			{"a GUID in the message", guid(f.shipment) + shipmentPayload, "", shipmentJSON, ""},
			{"a GUID by flag", shipmentPayload, "--guid " + strings.ToUpper(f.shipment.GUID), shipmentJSON, ""},
			{"an id by flag", shipmentPayload, "--id " + strconv.Itoa(f.shipment.ID), shipmentJSON, ""},
			{"Avro as an older reader", shipment, "--as 1", `{"order_id":"A-1"}`, "Unknown fields: 2"},
			{"Protobuf", framed(f.order.ID, []int{0}, orderPayload), "", `{"order_id":"A-1","total_cents":"1234","currency":"EUR"}`, ""},
			{"Protobuf's second message", framed(f.order.ID, []int{1}, "\x12\x04Oslo"), "", `{"city":"Oslo"}`, "DeliveryAddress"},
			{"a header in base64", "\x12\x04Oslo", "--id-header " + base64.StdEncoding.EncodeToString([]byte(guid(f.order)+"\x02\x02")), `{"city":"Oslo"}`, ""},
			{"a header in hex", "\x12\x04Oslo", "--id-header " + hex.EncodeToString([]byte(framed(f.order.ID, []int{1}, ""))), `{"city":"Oslo"}`, ""},
			{"JSON", framed(f.rule.ID, nil, rule), "", rule, ""},
			{"the same id in another context", framed(staged.ID, nil, "\x04hi"), "--subject " + staged.Subject, `"hi"`, staged.Subject},
		} {
			got := harness.With{Stdin: c.stdin}.Run(t, slices.Concat([]string{"decode"}, from, strings.Fields(c.args))...)
			if got.Code != 0 || withoutSpace(got.Stdout) != c.value || !strings.Contains(got.Stderr, c.remark) {
				t.Errorf("%s, from the %s: %+v", c.name, name, got)
			}
		}
	}
}

func TestDecodeReadsNoLengthUnderTheSchemaBytes(t *testing.T) {
	registry := registrytest.Start(t, registrytest.Options{})
	for text, shown := range map[string]string{
		`"bytes"`: `"\u0004hi"`,
		`{"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}`: `"2888.73"`,
		`["bytes"]`: "", // in a union, 4 is the index of a branch
		`"string"`:  `"hi"`,
	} {
		id := registry.Register("s"+strconv.Itoa(len(text)), schema.Definition{Text: text}).ID
		result := harness.With{Stdin: framed(id, nil, "\x04hi")}.Run(t, "decode", "--upstream", registry.URL)
		if got := strings.TrimSpace(result.Stdout); got != shown || (result.Code == 0) != (shown != "") {
			t.Errorf("%s: got %+v, want %s", text, result, shown)
		}
	}
}

func TestDecodeReportsInJSON(t *testing.T) {
	t.Parallel()
	f := newDecodeFixture(t)
	got := harness.With{Stdin: framed(f.order.ID, []int{0}, orderPayload)}.MustRun(t, "decode", "--upstream", f.URL, "--as", "1", "--json")
	var report struct {
		Type, Message  string
		Writer, Reader schema.Version
		Value          map[string]string
		Unknown        int `json:"unknown_fields"`
		Notes          []struct{ Kind, Where string }
	}
	if err := json.Unmarshal([]byte(got.Stdout), &report); err != nil || got.Stderr != "" ||
		report.Type != "PROTOBUF" || report.Message != "shop.orders.Order" || report.Writer.ID != f.order.ID || report.Reader.Version != 1 ||
		len(report.Value) != 2 || report.Unknown != 1 || len(report.Notes) != 1 || !strings.Contains(report.Notes[0].Where, "currency") {
		t.Errorf("%v: %+v", err, got)
	}
}

func TestDecodeRefuses(t *testing.T) {
	t.Parallel()
	f := newDecodeFixture(t)
	shipment := framed(f.shipment.ID, nil, shipmentPayload)
	for _, c := range []struct {
		stdin, args string
		code        int
		says        string
	}{
		{framed(99, nil, shipmentPayload), "--subject shipments-value", 1, "id 99 is unknown"},
		{"\x01sixteen byte id." + shipmentPayload, "", 1, "GUID 73697874-6565-6e20-6279-74652069642e is unknown"},
		{shipment, "--as 3", 1, "version 3 of shipments-value"},
		{framed(f.shipment.ID-1, nil, "\x06A-1"), "--as 2", 1, "Shipment.shipped_at was not written and has no default"},
		{shipment, "--as 0", 2, "from 1"},
		{"", "", 2, "tombstone"},
		{shipment[:3], "", 2, "cut off after 2 of the 4 bytes"},
		{shipment[:len(shipment)-2], "", 2, "in Carrier.code: it is cut off"},
		{shipment + "\n", "", 2, "line break"},
		{"\x00\xff\xff\xff\xff", "", 2, "negative"},
		{shipmentPayload, "", 2, "--id-header"},
		{hex.EncodeToString([]byte(shipment)), "", 2, "add --hex"},
		{"000", "--hex", 2, "not hex"},
		{"*", "--base64", 2, "not base64"},
		{shipmentPayload, "--guid 1234", 2, "no GUID"},
		{orderPayload, "--id " + strconv.Itoa(f.order.ID), 2, "--message"},
		{"", "no-such-file", 2, "no-such-file"},
		{shipment + strings.Repeat("x", 8<<20), "", 2, "limit of 8 MiB"},
	} {
		got := harness.With{Stdin: c.stdin}.Run(t, append([]string{"decode", "--upstream", f.URL}, strings.Fields(c.args)...)...)
		if got.Code != c.code || got.Stdout != "" || !strings.Contains(got.Stderr, c.says) {
			t.Errorf("want status %d and %q, got %+v", c.code, c.says, got)
		}
	}

	got := harness.With{Stdin: framed(f.rule.ID, nil, `{"enabled":true}`)}.Run(t, "decode", "--upstream", f.URL)
	if got.Code != 1 || withoutSpace(got.Stdout) != `{"enabled":true}` || !strings.Contains(got.Stderr, "threshold") {
		t.Errorf("an invalid document: %+v", got)
	}
	bundle := harness.Pull(t, f.URL, harness.Keys(t))
	for code, trust := range map[int][]string{1: {"--trust", harness.Keys(t).Public}, 2: nil} {
		if got := (harness.With{Stdin: shipment}).Run(t, append([]string{"decode", "--bundle", bundle}, trust...)...); got.Code != code || got.Stdout != "" {
			t.Errorf("a bundle that is not verified: %+v", got)
		}
	}
	f.Intercept(registrytest.Refuse(50001))
	if got := (harness.With{Stdin: shipment}).Run(t, "decode", "--upstream", f.URL, "--timeout", "200ms"); got.Code != 1 || strings.Contains(got.Stderr, "is unknown") {
		t.Errorf("an outage: %+v", got)
	}
}

func TestDecodeDoc(t *testing.T) {
	t.Parallel()
	f, keys := newDecodeFixture(t), harness.Keys(t)
	got := harness.RunDoc(t, "docs/decode.md", "release.tar.gz", harness.Pull(t, f.URL, keys), "release.pub", keys.Public)
	value, remarks, _ := strings.Cut(harness.Blocks(t, "docs/decode.md", "text")[0], "}\n")
	if !strings.HasSuffix(got.Stdout, value+"}\n") || !strings.Contains(got.Stderr, remarks) || !strings.Contains(got.Stdout, `"currency": "EUR"`) {
		t.Errorf("got %+v", got)
	}
}
