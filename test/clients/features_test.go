//go:build external

package clients

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/schema"
)

// A feature is a setting of the client or the subject that makes a cold start ask for more.
type feature struct {
	fixture
	clients []string
	modes   []mode
	// prepare changes a job, and the registry to suit. The fixture is registered already.
	prepare func(*registry, client, *job) error
}

const logicalCluster = "lsrc-orders"

var (
	confluents = []string{"java", "go", "python", "js"}
	// Python needs packages for rules that conda.txt leaves out.
	withRules = []string{"java", "go", "js"}
	// No other context has this subject, so its bare name is enough.
	euMoney = []dependency{{"shop.Money", "money-eu", "money.avsc"}}
	// A registry reads these routes alike in every format, so Avro stands for all.
	features = []feature{
		{fixture{name: "dead-letters", file: "order.avsc"}, confluents, []mode{consumeID}, readDeadLetters},
		{fixture{name: "metadata", file: "order.avsc"}, confluents, []mode{withMetadata, consumeID}, chooseByMetadata},
		{fixture{name: "metadata-deleted", file: "order.avsc"}, confluents, []mode{withMetadata, consumeID}, chooseDeletedByMetadata},
		{fixture{name: "unnamed-context", file: "order-importing.avsc", imports: euMoney, context: "eu"}, confluents, []mode{consumeID, consumeGUID}, dropContext},
		{fixture{name: "context-strategy", file: "order-importing.avsc", imports: euMoney, context: "eu"}, []string{"java"}, modes, nameContext},
		{fixture{name: "kafka-cluster", file: "order.avsc", associated: true}, confluents, []mode{useLatest, consumeID}, associateElsewhereToo},
		{fixture{name: "association-under-context", file: "order.avsc", associated: true, context: "eu"}, confluents, []mode{useLatest, consumeID}, nil},
		{fixture{name: "association-into-context", file: "order.avsc", associated: true, context: "eu"}, confluents, []mode{useLatest, consumeID}, dropContext},
		{fixture{name: "migration", file: "order.avsc"}, withRules, []mode{consumeID}, migrate},
		{fixture{name: "encryption", file: "order.avsc"}, withRules, []mode{useLatest, consumeID}, encrypt(nil)},
		{fixture{name: "encryption-rotated", file: "order.avsc"}, withRules, []mode{useLatest, consumeID}, encrypt(map[string]string{
			"encrypt.dek.expiry.days": "36500", "encrypt.dek.algorithm": "AES256_SIV",
		})},
		{fixture{name: "logical-cluster", file: "order.avsc"}, confluents, []mode{useLatest, consumeID}, nameLogicalCluster},
		{fixture{name: "strict-latest", file: "order.json"}, []string{"dotnet"}, []mode{useLatest}, beStrict},
	}
)

// readDeadLetters reads the message from a topic that has no subject, while a second context has IDs of its own.
func readDeadLetters(r *registry, _ client, j *job) error {
	// A registry with no contexts refuses this, and is tested without.
	_, _ = r.register(schema.Qualify("."+r.prefix+"us", j.Subject), schema.Definition{Text: `"int"`}, schema.Definition{Text: `"long"`})
	j.Topic += "-dlt"
	return nil
}

// revised returns the job's schema under another doc, so that it is another schema in any registry.
func (j job) revised(doc, major string) schema.Definition {
	d := j.Schema
	d.Text = strings.Replace(d.Text, "One order", doc, 1)
	d.Metadata = fmt.Appendf(nil, `{"properties":{"major":%q}}`, major)
	return d
}

// chooseByMetadata asks for the newer of two versions that have a property, and it is not the latest.
func chooseByMetadata(r *registry, _ client, j *job) error {
	wanted, err := r.register(j.Subject, j.revised("Older", "1"), j.revised("Wanted", "1"))
	if err == nil {
		_, err = r.register(j.Subject, j.revised("Newer", "2"))
	}
	j.ID, j.Metadata = wanted.ID, map[string]string{"major": "1"}
	return err
}

func chooseDeletedByMetadata(r *registry, c client, j *job) error {
	err := chooseByMetadata(r, c, j)
	if err == nil {
		_, err = r.call(http.MethodDelete, route("subjects", j.Subject)+"/versions/4", "")
	}
	return err
}

// dropContext leaves the registry to find the context.
func dropContext(_ *registry, _ client, j *job) error {
	j.URL = ""
	return nil
}

func nameContext(_ *registry, _ client, j *job) error {
	j.Context, j.URL = strings.TrimPrefix(j.URL, "/contexts/"), ""
	return nil
}

// associateElsewhereToo gives a topic of the same name, in another Kafka cluster, another subject.
func associateElsewhereToo(r *registry, _ client, j *job) error {
	j.KafkaCluster = kafkaCluster
	if _, err := r.register(j.Subject+"-west", schema.Definition{Text: `"int"`}); err != nil {
		return err
	}
	return r.associate("lkc-west", j.Topic, j.Subject+"-west")
}

func nameLogicalCluster(_ *registry, _ client, j *job) error {
	j.LogicalCluster = logicalCluster
	return nil
}

// beStrict has the registry judge the client's schema, which is not yet the latest's.
func beStrict(r *registry, _ client, j *job) error {
	j.Schema.Text = strings.Replace(j.Schema.Text, "An order of", "At most", 1)
	if !r.relayed { // the model judges nothing, and only the description differs
		r.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
			if request.URL.Path != "/compatibility/subjects/"+j.Subject+"/versions/latest" {
				next.ServeHTTP(w, request)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"is_compatible":true}`)
		})
	}
	_, err := r.call(http.MethodPut, route("config", j.Subject), `{"compatibility":"BACKWARD"}`)
	return err
}

type rule struct {
	Name      string            `json:"name"`
	Kind      string            `json:"kind"`
	Mode      string            `json:"mode"`
	Type      string            `json:"type"`
	Expr      string            `json:"expr,omitempty"`
	Tags      []string          `json:"tags,omitempty"`
	Params    map[string]string `json:"params,omitempty"`
	OnFailure string            `json:"onFailure,omitempty"`
}

func (r rule) as(list string) json.RawMessage {
	r.Name, r.Kind = "the-rule", "TRANSFORM"
	return must(json.Marshal(map[string][]rule{list: {r}}))
}

func (r *registry) registerWithRules(subject string, versions ...schema.Definition) (schema.Version, error) {
	v, err := r.register(subject, versions...)
	if err == nil && v.RuleSet == nil {
		err = errors.New("the registry drops rule sets")
	}
	return v, err
}

// migrate has the order's ID renamed twice since the message was written, so the reader needs the version between.
func migrate(r *registry, _ client, j *job) error {
	renamed := func(from, to, major string) schema.Definition {
		d := j.revised("Major "+major, major)
		d.Text = strings.Replace(d.Text, `"name": "id"`, fmt.Sprintf(`"name": %q`, to), 1)
		if from != "" {
			d.RuleSet = rule{Mode: "UPGRADE", Type: "JSONATA", Expr: fmt.Sprintf(`{%q: %s, "total": total}`, to, from)}.as("migrationRules")
		}
		return d
	}
	writer, err := r.register(j.Subject, renamed("", "ref", "1"))
	if err == nil {
		_, err = r.registerWithRules(j.Subject, renamed("ref", "reference", "2"), renamed("reference", "id", "3"))
	}
	j.Message, j.Metadata = j.frame(writer.ID, ""), map[string]string{"major": "3"}
	return err
}

// encrypt has the order's ID encrypted. The client's first start makes the keys, and the message to consume.
func encrypt(more map[string]string) func(*registry, client, *job) error {
	return func(r *registry, c client, j *job) error {
		params := map[string]string{"encrypt.kek.name": j.Topic, "encrypt.kms.type": "local-kms", "encrypt.kms.key.id": "orders"}
		maps.Copy(params, more)
		j.Schema.Text = strings.Replace(j.Schema.Text, `"name": "id"`, `"name": "id", "confluent:tags": ["PII"]`, 1)
		j.source.Text, j.Secret = j.Schema.Text, "the local KMS's secret"
		d := j.Schema
		d.RuleSet = rule{Mode: "WRITEREAD", Type: "ENCRYPT", Tags: []string{"PII"}, Params: params, OnFailure: "ERROR,ERROR"}.as("domainRules")
		v, err := r.registerWithRules(j.Subject, d)
		if err != nil {
			return err
		}
		first := *j
		first.Mode, first.URL = useLatest, r.URL
		out, err := c.run(first)
		if err == nil && out.Message.shows(j.Order) {
			err = errors.New("the client has not encrypted the field")
		}
		j.ID, j.Message = v.ID, out.Message
		return err
	}
}

func (m message) shows(o order) bool { return bytes.Contains(m.Value, []byte(o.ID)) }

func (f feature) scenarios(r *registry, c client) (scenarios []scenario) {
	j, err := f.seed(r, c.name+"-"+f.name)
	j.Message = j.frame(j.ID, "")
	if err == nil && f.prepare != nil {
		err = f.prepare(r, c, &j)
	}
	for _, mode := range f.modes {
		j := j
		if j.Mode = mode; mode == consumeGUID {
			j.Message = j.frame(0, j.guid)
		}
		scenarios = append(scenarios, scenario{c.name + "/" + f.name + "/" + string(mode), c, j, err})
	}
	return scenarios
}

func TestColdStartsWithFeatures(t *testing.T) {
	registry := startRegistry(t)
	s := suite{clients: startClients(t), want: map[string]string{}}
	for _, f := range features {
		for _, c := range s.clients {
			if slices.Contains(f.clients, c.name) {
				s.scenarios = append(s.scenarios, f.scenarios(registry, c)...)
			}
		}
	}
	// The pipeline names the logical cluster, and a sidecar that has its bundle does not.
	s.learn(registry).throughSidecars(t, registry, "--target-sr-cluster", logicalCluster)
}
