//go:build external

// Package clients runs real registry clients, unmodified, against the sidecar.
package clients

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A mode is how a client finds its schema. The drivers in java/, js/ and python/ know these names.
type mode string

const (
	autoRegister mode = "auto-register"
	normalize    mode = "normalize" // auto-register, normalized
	lookUp       mode = "lookup"
	useLatest    mode = "use-latest"
	useID        mode = "use-id"
	guidHeader   mode = "guid-header"  // use latest, and put its GUID in a header
	withMetadata mode = "use-metadata" // use the latest version that has the job's metadata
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

const (
	builtInImports = "protobuf-built-in-imports"
	kafkaCluster   = "lkc-east"
)

var (
	avroMoney = []dependency{{"shop.Money", "money-avro", "money.avsc"}}
	fixtures  = []fixture{
		{name: "avro", file: "order.avsc"},
		{name: "avro-references", file: "order-importing.avsc", imports: avroMoney},
		{name: "avro-context", file: "order-importing.avsc", imports: avroMoney, context: "eu"},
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
	Mode          mode              `json:"mode"`
	URL           string            `json:"url"`
	Topic         string            `json:"topic"`
	Subject       string            `json:"subject"`
	Compatibility string            `json:"compatibility"` // the subject's mode, which kafkajs insists on knowing
	Schema        schema.Definition `json:"schema"`        // the application's own copy
	Imports       []imported        `json:"imports"`       // what that refers to, directly or not
	Descriptors   []byte            `json:"descriptors"`   // for Protobuf, a FileDescriptorSet that ends with it
	ID            int               `json:"id"`            // which the registry gave that copy
	Order         order             `json:"order"`         // to produce
	Message       message           `json:"message"`       // to consume

	// The client's settings for a feature, or empty.
	Metadata       map[string]string `json:"metadata,omitempty"` // of the version to write or read with
	Context        string            `json:"context,omitempty"`
	KafkaCluster   string            `json:"kafkaCluster,omitempty"`
	LogicalCluster string            `json:"logicalCluster,omitempty"`
	Secret         string            `json:"secret,omitempty"` // of the local KMS

	fixture        fixture
	read           func(file string) string // one of testdata, as the application has it
	noAssociations bool                     // the client is set not to ask for them
	guid           string                   // of that copy
	source         schema.Source
	body           []byte // the order, encoded and not framed
}

type imported struct {
	schema.Reference
	Text string `json:"schema"`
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
	title string // in the table of docs/clients.md, which leaves out a client that has none
	run   func(job) (outcome, error)
	// cannot reports what the library cannot do with any registry.
	cannot func(fixture, mode) bool
}

type scenario struct {
	name    string
	client  client
	job     job   // its URL is only the path
	refused error // why the registry does not hold what the job needs
}

func (s scenario) run(url string) (outcome, error) {
	s.job.URL = url + s.job.URL
	return s.client.run(s.job)
}

// trace runs the scenario, and returns its requests and their answers.
func (s scenario) trace(to string) string {
	var mu sync.Mutex
	var lines strings.Builder
	relay := httputil.NewSingleHostReverseProxy(must(url.Parse(to)))
	recorder := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, answer := must(io.ReadAll(r.Body)), httptest.NewRecorder()
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.Header.Del("Accept-Encoding")
		relay.ServeHTTP(answer, r)
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintf(&lines, "\n\t%s %s %s\n\t\t%d %.400s", r.Method, r.RequestURI, body, answer.Code, strings.TrimSpace(answer.Body.String()))
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w) // the client may have gone
	}))
	_, _ = s.run(recorder.URL) // the caller knows how it ends
	recorder.Close()
	return lines.String()
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// seed registers the fixture for a topic, as a release pipeline would, and returns a job that lacks only its mode.
func (f fixture) seed(r *registry, topic string) (j job, err error) {
	j = job{Topic: r.prefix + topic, Compatibility: "NONE", Order: order{"order-1", money{42}}, source: schema.Source{Type: f.language()}}
	if j.Subject = j.Topic + "-value"; f.associated {
		j.Subject = j.Topic + "-orders"
	}
	context := schema.DefaultContext
	if f.context != "" {
		context = "." + r.prefix + f.context
	}
	j.noAssociations = r.refusesUnreadably()
	j.URL, j.Schema.Type = contextPath(context), f.language()
	// An import's path is its subject, so it needs the prefix too.
	j.fixture = f
	j.read = func(file string) string {
		return strings.ReplaceAll(readFile(r.t, "testdata", file), `import "shop/`, `import "`+r.prefix+"shop/")
	}
	for _, d := range f.imports {
		if f.language() == schema.Protobuf {
			d.name = r.prefix + d.name
		}
		j.Schema.Text = j.read(d.file)
		v, err := r.register(schema.Qualify(context, r.prefix+d.subject), j.Schema)
		if err != nil {
			return j, err
		}
		j.source.Imports = append(j.source.Imports, schema.Source{Name: d.name, Text: j.Schema.Text})
		j.Schema.References = []schema.Reference{{Name: d.name, Subject: r.prefix + d.subject, Version: v.Version}}
		j.Imports = append(j.Imports, imported{j.Schema.References[0], j.Schema.Text})
	}
	j.Schema.Text = j.read(f.file)
	j.source.Text = j.Schema.Text
	if j.body = must(encode(j.source, j.Order)); j.Schema.Type == schema.Protobuf {
		j.Descriptors = must(descriptorSet(j.source))
	}

	// Version 1 is a near miss, so that a sidecar that takes a neighbour is caught.
	near := j.Schema
	near.Text = strings.ReplaceAll(near.Text, "total", "subtotal")
	registered, err := r.register(schema.Qualify(context, j.Subject), near, j.Schema)
	j.ID, j.guid = registered.ID, registered.GUID
	if err == nil && f.associated {
		err = r.associate(kafkaCluster, j.Topic, schema.Qualify(context, j.Subject))
	}
	return j, err
}

// scenarios registers the fixture for a client, and returns what the client can do with it.
func (f fixture) scenarios(r *registry, c client) (scenarios []scenario) {
	possible := slices.DeleteFunc(slices.Clone(modes), func(m mode) bool { return c.cannot(f, m) })
	if len(possible) == 0 {
		return nil
	}
	j, err := f.seed(r, c.name+"-"+f.name)
	for _, j.Mode = range possible {
		j.Message = j.frame(j.ID, j.guid)
		scenarios = append(scenarios, scenario{c.name + "/" + f.name + "/" + string(j.Mode), c, j, err})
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
