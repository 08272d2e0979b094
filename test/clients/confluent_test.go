//go:build external

package clients

import (
	"slices"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/rules/encryption"
	_ "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/rules/encryption/localkms"
	_ "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/rules/jsonata"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/avrov2"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/jsonschema"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/protobuf"
	hamba "github.com/hamba/avro/v2"
	"github.com/jhump/protoreflect/desc" //nolint:staticcheck // the client is built on it
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/schemacar/schemacar/schema"
)

var confluentGo = client{
	name: "go", title: "confluent-kafka-go", run: runConfluentGo,
	// It infers a JSON Schema from the struct, and that has no references.
	cannot: func(f fixture, m mode) bool { return m.posts() && f.language() == schema.JSON && f.imports != nil },
}

// A generatedOrder carries its Avro schema, as the types that avrogen writes do.
type generatedOrder struct {
	ID     string `avro:"id"`
	Total  money  `avro:"total"`
	schema hamba.Schema
}

func (o *generatedOrder) Schema() hamba.Schema { return o.schema }

// strategy avoids the default one where it fails: it cannot read Karapace's or Apicurio's 404.
func (j job) strategy() serde.SubjectNameStrategyType {
	if j.noAssociations {
		return serde.TopicNameStrategyType
	}
	return serde.AssociatedNameStrategyType
}

func (j job) strategyConfig() map[string]string {
	return map[string]string{serde.KafkaClusterIDConfig: j.KafkaCluster}
}

func (j job) ruleConfig() map[string]string { return map[string]string{"secret": j.Secret} }

func runConfluentGo(j job) (outcome, error) {
	config := schemaregistry.NewConfig(j.URL)
	if j.LogicalCluster != "" {
		config = schemaregistry.NewConfigWithBearerAuthentication(j.URL, "token", j.LogicalCluster, "pool")
	}
	config.MaxRetries = 0
	encryption.Register() // anew, since an executor keeps its keys and its first URL
	registry, err := schemaregistry.NewClient(config)
	if err != nil {
		return outcome{}, err
	}
	defer registry.Close()
	if j.Mode.consumes() {
		return confluentGoConsume(registry, j)
	}

	settings := *serde.NewSerializerConfig()
	settings.AutoRegisterSchemas, settings.NormalizeSchemas = j.Mode.registers(), j.Mode == normalize
	settings.UseLatestVersion = j.Mode == useLatest || j.Mode == guidHeader
	settings.UseLatestWithMetadata, settings.SubjectNameStrategyConfig, settings.RuleConfig = j.Metadata, j.strategyConfig(), j.ruleConfig()
	settings.SubjectNameStrategyType = j.strategy()
	if j.Mode == useID {
		settings.UseSchemaID = j.ID
	}
	produce := func(s serde.Serializer, base *serde.BaseSerializer, value any) (out outcome, err error) {
		if j.Mode == guidHeader {
			base.SchemaIDSerializer = serde.HeaderSchemaIDSerializer
		}
		var headers []kafka.Header
		if headers, out.Message.Value, err = s.SerializeWithHeaders(j.Topic, value); len(headers) > 0 {
			out.Message.Header = headers[0].Value
		}
		return out, err
	}
	switch j.Schema.Type {
	case schema.Avro:
		value, cache := &generatedOrder{ID: j.Order.ID, Total: j.Order.Total}, &hamba.SchemaCache{}
		for _, part := range append(slices.Clone(j.source.Imports), j.source) {
			if value.schema, err = hamba.ParseWithCache(part.Text, "", cache); err != nil {
				return outcome{}, err
			}
		}
		s, err := avrov2.NewSerializer(registry, serde.ValueSerde, &avrov2.SerializerConfig{SerializerConfig: settings})
		if err != nil {
			return outcome{}, err
		}
		return produce(s, &s.BaseSerializer, value)
	case schema.Protobuf:
		value, err := protoOrder(j.source, j.Order)
		if err != nil {
			return outcome{}, err
		}
		s, err := protobuf.NewSerializer(registry, serde.ValueSerde, &protobuf.SerializerConfig{SerializerConfig: settings})
		if err != nil {
			return outcome{}, err
		}
		return produce(s, &s.BaseSerializer, describedMessage{value})
	}
	s, err := jsonschema.NewSerializer(registry, serde.ValueSerde, &jsonschema.SerializerConfig{SerializerConfig: settings, EnableValidation: true})
	if err != nil {
		return outcome{}, err
	}
	return produce(s, &s.BaseSerializer, &j.Order)
}

// A describedMessage gives its own descriptor. Otherwise the client would cache
// one by name, and every fixture is a shop.Order.
type describedMessage struct{ *dynamicpb.Message }

func (m describedMessage) GetMessageDescriptor() *desc.MessageDescriptor {
	wrapped, err := desc.WrapMessage(m.Descriptor())
	if err != nil {
		panic(err)
	}
	return wrapped
}

func confluentGoConsume(registry schemaregistry.Client, j job) (out outcome, err error) {
	var headers []kafka.Header
	if j.Message.Header != nil {
		headers = []kafka.Header{{Key: serde.ValueSchemaIDHeader, Value: j.Message.Header}}
	}
	settings := serde.DeserializerConfig{
		UseLatestWithMetadata: j.Metadata, SubjectNameStrategyType: j.strategy(), SubjectNameStrategyConfig: j.strategyConfig(), RuleConfig: j.ruleConfig(),
	}
	var d serde.Deserializer
	switch j.Schema.Type {
	case schema.Avro:
		d, err = avrov2.NewDeserializer(registry, serde.ValueSerde, &avrov2.DeserializerConfig{DeserializerConfig: settings})
	case schema.JSON:
		d, err = jsonschema.NewDeserializer(registry, serde.ValueSerde, &jsonschema.DeserializerConfig{DeserializerConfig: settings, EnableValidation: true})
	case schema.Protobuf:
		d, err = protobuf.NewDeserializer(registry, serde.ValueSerde, &protobuf.DeserializerConfig{DeserializerConfig: settings})
	}
	if err != nil {
		return out, err
	}
	if j.Schema.Type != schema.Protobuf {
		return out, d.DeserializeWithHeadersInto(j.Topic, headers, j.Message.Value, &out.Order)
	}
	m, err := newMessage(j.source)
	if err == nil {
		err = d.DeserializeWithHeadersInto(j.Topic, headers, j.Message.Value, m)
	}
	if err != nil {
		return out, err
	}
	return protoOutcome(m)
}
