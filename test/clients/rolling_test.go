//go:build external

package clients

import (
	"context"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

const (
	ordersTopic   = "orders"
	ordersSubject = "orders-value"
)

// A deployment is a Kafka cluster, and the orders that have been sent to it by key.
type deployment struct {
	t       *testing.T
	ctx     context.Context
	brokers []string
	serve   []string // a sidecar's arguments
	sent    map[string]sentOrder
}

type sentOrder struct {
	version int
	json    string
}

// A pod is an application that was built against one version of Order, with a sidecar of its own.
type pod struct {
	*deployment
	version  int
	sidecar  *harness.Sidecar
	registry *sr.Client
	kafka    *kgo.Client
	writers  map[int]protoreflect.MessageDescriptor // by ID
	received map[string]bool
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func orderFile(t *testing.T, version int) string {
	return readFile(t, harness.Root(), "deploy", "example", "order", fmt.Sprintf("v%d", version), "order.proto")
}

func orderType(text string) protoreflect.MessageDescriptor {
	return must(newMessage(schema.Source{Text: text})).Descriptor()
}

func (d *deployment) start(version int) *pod {
	p := &pod{deployment: d, version: version, writers: map[int]protoreflect.MessageDescriptor{}, received: map[string]bool{}}
	p.sidecar = harness.Serve(d.t, append(d.serve, "--cache-dir", d.t.TempDir())...)
	p.registry = must(sr.NewClient(sr.URLs(p.sidecar.URL)))
	p.kafka = must(kgo.NewClient(kgo.SeedBrokers(d.brokers...), kgo.DefaultProduceTopic(ordersTopic), kgo.ConsumeTopics(ordersTopic)))
	d.t.Cleanup(p.kafka.Close)
	return p
}

func (p *pod) stop() {
	p.kafka.Close()
	if code := p.sidecar.Stop(); code != 0 {
		p.t.Errorf("a sidecar ended with exit status %d", code)
	}
}

// produce sends 50 orders.
func (p *pod) produce() {
	text := orderFile(p.t, p.version)
	registered, err := p.registry.CreateSchema(p.ctx, ordersSubject, sr.Schema{Type: sr.TypeProtobuf, Schema: text})
	if err != nil || registered.Version != p.version {
		p.t.Fatalf("a producer of v%d got version %d: %v", p.version, registered.Version, err)
	}
	own := orderType(text)
	var records []*kgo.Record
	for range 50 {
		key, extra := fmt.Sprintf("order-%d", len(p.sent)), ""
		if p.version == 3 {
			extra = fmt.Sprintf(`,"currency":"EUR","deliveryAddress":{"city":"Ghent"},"loyaltyPoints":%d`, len(p.sent)+1)
		}
		p.sent[key] = sentOrder{p.version, fmt.Sprintf(`{"orderId":%q,"totalCents":1999%s}`, key, extra)}
		header := must(new(sr.ConfluentHeader).AppendEncode(nil, registered.ID, []int{0}))
		records = append(records, &kgo.Record{Key: []byte(key), Value: must(proto.MarshalOptions{}.MarshalAppend(header, p.expected(key, own)))})
	}
	if err := p.kafka.ProduceSync(p.ctx, records...).FirstErr(); err != nil {
		p.t.Fatal(err)
	}
}

// expected returns an order that was sent, as a type that must have all its fields.
func (d *deployment) expected(key string, as protoreflect.MessageDescriptor) proto.Message {
	m := dynamicpb.NewMessage(as)
	if err := protojson.Unmarshal([]byte(d.sent[key].json), m); err != nil {
		d.t.Fatalf("%s: %v", key, err)
	}
	return m
}

// catchUp reads until every order that was sent has arrived.
func (p *pod) catchUp() {
	own := orderType(orderFile(p.t, p.version))
	for len(p.received) < len(p.sent) {
		fetches := p.kafka.PollFetches(p.ctx)
		if err := fetches.Err(); err != nil {
			p.t.Fatalf("a consumer of v%d has %d of %d orders: %v", p.version, len(p.received), len(p.sent), err)
		}
		fetches.EachRecord(func(record *kgo.Record) { p.receive(record, own) })
	}
}

func (p *pod) receive(record *kgo.Record, own protoreflect.MessageDescriptor) {
	key := string(record.Key)
	id, _ := message{Value: record.Value}.schemaID()
	if p.writers[id] == nil {
		writer, err := p.registry.SchemaByID(p.ctx, id)
		if err != nil {
			p.t.Fatalf("a consumer of v%d cannot read %s: %v", p.version, key, err)
		}
		p.writers[id] = orderType(writer.Schema)
	}
	read, forwarded := dynamicpb.NewMessage(own), dynamicpb.NewMessage(p.writers[id])
	if err := proto.Unmarshal(record.Value[6:], read); err != nil {
		p.t.Fatal(err)
	}
	if kept, want := len(read.GetUnknown()) > 0, p.sent[key].version > p.version; kept != want {
		p.t.Errorf("a consumer of v%d has unknown bytes in %s: %t, want %t", p.version, key, kept, want)
	}
	// What the consumer would send on, read with the schema that its sidecar gave, is the whole order.
	if err := proto.Unmarshal(must(proto.Marshal(read)), forwarded); err != nil || !proto.Equal(forwarded, p.expected(key, p.writers[id])) {
		p.t.Errorf("a consumer of v%d would send %s on as %v (%v)", p.version, key, forwarded, err)
	}
	p.received[key] = true
}

func TestRollingDeploymentThroughAnOutage(t *testing.T) {
	registry := registrytest.Start(t, registrytest.Options{})
	for version := 1; version <= 3; version++ {
		registry.Register(ordersSubject, schema.Definition{Type: schema.Protobuf, Text: orderFile(t, version)})
	}
	keys := harness.Keys(t)
	serve := []string{"--upstream", registry.URL, "--trust", keys.Public, "--bundle", harness.Pull(t, registry.URL, keys)}
	cluster := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, ordersTopic)))
	t.Cleanup(cluster.Close)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	d := &deployment{t, ctx, cluster.ListenAddrs(), serve, map[string]sentOrder{}}

	oldProducer, oldConsumer, newConsumer := d.start(1), d.start(1), d.start(3)
	oldProducer.produce()
	oldConsumer.catchUp()
	newConsumer.catchUp()

	// From here on there is no registry, and no running consumer has seen v3 yet.
	registry.Stop()
	newProducer := d.start(3)
	newProducer.produce()
	oldProducer.produce()
	oldProducer.stop()
	d.start(1).produce() // a rollback
	newProducer.produce()
	for _, consumer := range []*pod{oldConsumer, newConsumer, d.start(1), d.start(3)} {
		consumer.catchUp()
		if len(consumer.received) != 250 || len(consumer.writers) != 2 {
			t.Errorf("a consumer of v%d has %d orders in %d schemas, want 250 in 2", consumer.version, len(consumer.received), len(consumer.writers))
		}
	}
}
