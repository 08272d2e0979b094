//go:build external

// Package clients runs real registry clients, unmodified, against the sidecar.
package clients

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A mode is how a client finds its schema. The drivers in js/ and python/ know these names.
type mode string

const (
	autoRegister mode = "auto-register"
	normalize    mode = "normalize" // auto-register, normalized
	lookUp       mode = "lookup"
	useLatest    mode = "use-latest"
	useID        mode = "use-id"
	guidHeader   mode = "guid-header" // use latest, and put its GUID in a header
	consumeID    mode = "consume-id"
	consumeGUID  mode = "consume-guid"
)

var modes = []mode{autoRegister, normalize, lookUp, useLatest, useID, guidHeader, consumeID, consumeGUID}

func (m mode) consumes() bool  { return m == consumeID || m == consumeGUID }
func (m mode) registers() bool { return m == autoRegister || m == normalize }
func (m mode) usesGUID() bool  { return m == guidHeader || m == consumeGUID }

// posts reports whether the client starts from a schema of its own.
func (m mode) posts() bool { return m.registers() || m == lookUp }

// A fixture is a schema for the order, and the place where it is registered.
type fixture struct {
	name       string
	file       string
	imports    []dependency // each refers to the one before, and the order to the last
	context    string
	associated bool // the subject is not named after the topic
}

type dependency struct{ name, subject, file string }

const builtInImports = "protobuf-built-in-imports"

var (
	avroMoney = []dependency{{"shop.Money", "money-avro", "money.avsc"}}
	fixtures  = []fixture{
		{name: "avro", file: "order.avsc"},
		{name: "avro-references", file: "order-importing.avsc", imports: avroMoney},
		{name: "avro-context", file: "order-importing.avsc", imports: avroMoney, context: ".eu"},
		{name: "avro-association", file: "order.avsc", associated: true},
		{name: "json", file: "order.json"},
		{name: "json-references", file: "order-importing.json", imports: []dependency{{"https://shop.example/money.json", "money-json", "money.json"}}},
		{name: "protobuf", file: "order.proto"},
		{name: "protobuf-import", file: "order-importing.proto", imports: []dependency{{"shop/money.proto", "shop/money.proto", "money.proto"}}},
		{name: "protobuf-nested-imports", file: "order-nested.proto", imports: []dependency{
			{"shop/currency.proto", "shop/currency.proto", "currency.proto"},
			{"shop/price.proto", "shop/price.proto", "price.proto"},
		}},
		{name: builtInImports, file: "order-built-in.proto"},
	}
)

func (f fixture) language() schema.Type {
	return map[string]schema.Type{".avsc": schema.Avro, ".json": schema.JSON, ".proto": schema.Protobuf}[filepath.Ext(f.file)]
}

// A job is one cold start. It is also what a driver reads.
type job struct {
	Mode        mode              `json:"mode"`
	URL         string            `json:"url"`
	Topic       string            `json:"topic"`
	Subject     string            `json:"subject"`
	Schema      schema.Definition `json:"schema"`      // the application's own copy
	Descriptors []byte            `json:"descriptors"` // for Protobuf, a FileDescriptorSet that ends with it
	ID          int               `json:"id"`          // which the registry gave that copy
	Order       order             `json:"order"`       // to produce
	Message     message           `json:"message"`     // to consume

	source schema.Source
	body   []byte // the order, encoded and not framed
}

// A message is a Kafka record's value and its __value_schema_id header.
type message struct {
	Value  []byte `json:"value"`
	Header []byte `json:"header"`
}

// An outcome is the message that a job produced, or the order that it consumed.
type outcome struct {
	Message message `json:"message"`
	Order   order   `json:"order"`
}

// frame returns the job's order as a message that names its schema by ID, or by GUID if the mode does.
func (j job) frame(id int, guid string) message {
	var indexes []byte
	if j.Schema.Type == schema.Protobuf {
		indexes = []byte{0} // the file's first message
	}
	if j.Mode.usesGUID() {
		raw, _ := hex.DecodeString(strings.ReplaceAll(guid, "-", ""))
		return message{Value: j.body, Header: append(append([]byte{1}, raw...), indexes...)}
	}
	return message{Value: append(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), indexes...), j.body...)}
}

// schemaID returns the ID that a message names, or else its GUID.
func (m message) schemaID() (id int, guid string) {
	if h := m.Header; len(h) >= 17 {
		return 0, fmt.Sprintf("%x-%x-%x-%x-%x", h[1:5], h[5:7], h[7:9], h[9:11], h[11:17])
	}
	if len(m.Value) < 5 {
		return 0, ""
	}
	return int(binary.BigEndian.Uint32(m.Value[1:])), ""
}

// A client makes a new instance of a library for each job, with its retries off.
type client struct {
	name  string // in subjects and the tests' names
	title string // in docs/clients.md
	run   func(job) (outcome, error)
	// cannot reports what the library cannot do with any registry.
	cannot func(fixture, mode) bool
}

type scenario struct {
	name    string
	fixture fixture
	client  client
	job     job // its URL is only the path
}

func (s scenario) run(url string) (outcome, error) {
	s.job.URL = url + s.job.URL
	return s.client.run(s.job)
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// scenarios registers the fixture for a client, as a release pipeline would,
// and returns what the client can do with it.
func (f fixture) scenarios(t *testing.T, registry *registrytest.Server, c client) []scenario {
	context := cmp.Or(f.context, schema.DefaultContext)
	j := job{Topic: c.name + "-" + f.name, Order: order{"order-1", money{42}}, source: schema.Source{Type: f.language()}}
	if j.Subject = j.Topic + "-value"; f.associated {
		j.Subject = "orders-of-" + c.name
		registry.Associate(j.Topic, "value", j.Subject)
	}
	if f.context != "" {
		j.URL = "/contexts/" + f.context
	}
	j.Schema.Type = f.language()
	for _, d := range f.imports {
		j.Schema.Text = readFile(t, "testdata", d.file)
		v := registry.Register(schema.Qualify(context, d.subject), j.Schema)
		j.source.Imports = append(j.source.Imports, schema.Source{Name: d.name, Text: j.Schema.Text})
		j.Schema.References = []schema.Reference{{Name: d.name, Subject: d.subject, Version: v.Version}}
	}
	j.Schema.Text = readFile(t, "testdata", f.file)
	j.source.Text = j.Schema.Text

	// Version 1 is a near miss, so that a sidecar that takes a neighbour is caught.
	near := j.Schema
	near.Text = strings.ReplaceAll(near.Text, "total", "subtotal")
	registry.Register(schema.Qualify(context, j.Subject), near)
	registered := registry.Register(schema.Qualify(context, j.Subject), j.Schema)
	j.ID = registered.ID

	var err error
	if j.body, err = encode(j.source, j.Order); err == nil && j.Schema.Type == schema.Protobuf {
		j.Descriptors, err = descriptorSet(j.source)
	}
	if err != nil {
		t.Fatalf("%s: %v", f.file, err)
	}
	var scenarios []scenario
	for _, j.Mode = range modes {
		if !c.cannot(f, j.Mode) {
			j.Message = j.frame(registered.ID, registered.GUID)
			scenarios = append(scenarios, scenario{c.name + "/" + f.name + "/" + string(j.Mode), f, c, j})
		}
	}
	return scenarios
}

// convert copies between two types that have the same JSON.
func convert[To, From any](from From) (to To, err error) {
	text, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(text, &to)
	}
	return to, err
}
