import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.google.protobuf.DescriptorProtos.FileDescriptorSet;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.Message;
import com.google.protobuf.util.JsonFormat;
import io.confluent.kafka.schemaregistry.avro.AvroSchema;
import io.confluent.kafka.schemaregistry.avro.AvroSchemaUtils;
import io.confluent.kafka.schemaregistry.client.rest.entities.SchemaReference;
import io.confluent.kafka.schemaregistry.json.JsonSchema;
import io.confluent.kafka.schemaregistry.json.JsonSchemaUtils;
import io.confluent.kafka.schemaregistry.protobuf.ProtobufSchema;
import io.confluent.kafka.serializers.KafkaAvroDeserializer;
import io.confluent.kafka.serializers.KafkaAvroSerializer;
import io.confluent.kafka.serializers.context.strategy.ContextNameStrategy;
import io.confluent.kafka.serializers.json.KafkaJsonSchemaDeserializer;
import io.confluent.kafka.serializers.json.KafkaJsonSchemaSerializer;
import io.confluent.kafka.serializers.protobuf.KafkaProtobufDeserializer;
import io.confluent.kafka.serializers.protobuf.KafkaProtobufSerializer;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serializer;

/** Reads a job from each line of stdin and writes its outcome. scenario_test.go defines both. */
class Serializers {
  static final ObjectMapper JSON = new ObjectMapper();
  static final String HEADER = "__value_schema_id";

  public static void main(String[] args) throws Exception {
    var jobs = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var outcomes = System.out;
    System.setOut(System.err); // the libraries may log
    for (String line; (line = jobs.readLine()) != null; ) {
      Map<String, ?> outcome;
      try {
        JsonNode job = JSON.readTree(line);
        outcome = job.get("mode").asText().startsWith("consume") ? Map.of("order", consume(job)) : Map.of("message", produce(job));
      } catch (Exception error) {
        var causes = new ArrayList<String>();
        for (Throwable cause = error; cause != null; cause = cause.getCause()) {
          causes.add(0, cause.toString());
        }
        outcome = Map.of("error", String.join(", and so ", causes));
      }
      outcomes.println(JSON.writeValueAsString(outcome));
    }
  }

  static Map<String, Object> config(JsonNode job) {
    var config = new HashMap<String, Object>();
    String mode = job.get("mode").asText();
    config.put("schema.registry.url", job.get("url").asText());
    config.put("max.retries", 0);
    config.put("json.fail.invalid.schema", true);
    config.put("auto.register.schemas", mode.equals("auto-register") || mode.equals("normalize"));
    config.put("normalize.schemas", mode.equals("normalize"));
    config.put("use.latest.version", mode.equals("use-latest") || mode.equals("guid-header"));
    if (mode.equals("use-id")) {
      config.put("use.schema.id", job.get("id").asInt());
    }
    if (mode.equals("guid-header")) {
      config.put("value.schema.id.serializer", "io.confluent.kafka.serializers.schema.id.HeaderSchemaIdSerializer");
    }
    if (job.has("metadata")) {
      var pairs = new ArrayList<String>();
      job.get("metadata").fieldNames().forEachRemaining(key -> pairs.add(key + "=" + job.get("metadata").get(key).asText()));
      config.put("use.latest.with.metadata", String.join(",", pairs));
    }
    if (job.has("context")) {
      config.put("context.name.strategy", FixedContext.class);
      config.put(FixedContext.NAME, job.get("context").asText());
    }
    if (job.has("kafkaCluster")) {
      config.put("subject.name.strategy.kafka.cluster.id", job.get("kafkaCluster").asText());
    }
    if (job.has("logicalCluster")) {
      config.put("bearer.auth.credentials.source", "STATIC_TOKEN");
      config.put("bearer.auth.token", "token");
      config.put("bearer.auth.logical.cluster", job.get("logicalCluster").asText());
      config.put("bearer.auth.identity.pool.id", "pool");
    }
    if (job.has("secret")) {
      config.put("rule.executors._default_.param.secret", job.get("secret").asText());
    }
    return config;
  }

  public static class FixedContext implements ContextNameStrategy {
    static final String NAME = "fixed.context";
    private String name;

    @Override
    public void configure(Map<String, ?> config) {
      name = (String) config.get(NAME);
    }

    @Override
    public String contextName(String topic) {
      return name;
    }
  }

  static JsonNode consume(JsonNode job) throws Exception {
    var headers = new RecordHeaders();
    if (!job.at("/message/header").isNull()) {
      headers.add(HEADER, job.at("/message/header").binaryValue());
    }
    try (Deserializer<?> deserializer = switch (job.at("/schema/schemaType").asText()) {
      case "AVRO" -> new KafkaAvroDeserializer();
      case "JSON" -> new KafkaJsonSchemaDeserializer<>();
      default -> new KafkaProtobufDeserializer<>();
    }) {
      deserializer.configure(config(job), false);
      Object order = deserializer.deserialize(job.get("topic").asText(), headers, job.at("/message/value").binaryValue());
      return order instanceof Map ? JSON.valueToTree(order) : JSON.readTree(order instanceof Message m ? JsonFormat.printer().print(m) : order.toString());
    }
  }

  static Map<String, byte[]> produce(JsonNode job) throws Exception {
    List<SchemaReference> references = new ArrayList<>();
    job.at("/schema/references").forEach(reference -> references.add(JSON.convertValue(reference, SchemaReference.class)));
    var imports = new LinkedHashMap<String, String>();
    job.get("imports").forEach(imported -> imports.put(imported.get("name").asText(), imported.get("schema").asText()));
    String text = job.at("/schema/schema").asText();
    JsonNode order = job.get("order");
    return switch (job.at("/schema/schemaType").asText()) {
      case "AVRO" -> serialize(job, new KafkaAvroSerializer(), AvroSchemaUtils.toObject(order, new AvroSchema(text, references, imports, null)));
      case "JSON" -> {
        ObjectNode envelope = JsonSchemaUtils.envelope(new JsonSchema(text, references, imports, null), order);
        yield serialize(job, new KafkaJsonSchemaSerializer<>(), envelope);
      }
      default -> serialize(job, new KafkaProtobufSerializer<>(), protobufOrder(job));
    };
  }

  static <T> Map<String, byte[]> serialize(JsonNode job, Serializer<T> serializer, T order) {
    try (serializer) {
      serializer.configure(config(job), false);
      var headers = new RecordHeaders();
      byte[] value = serializer.serialize(job.get("topic").asText(), headers, order);
      var header = headers.lastHeader(HEADER);
      return header == null ? Map.of("value", value) : Map.of("value", value, "header", header.value());
    }
  }

  static Message protobufOrder(JsonNode job) throws Exception {
    var files = new HashMap<String, FileDescriptor>();
    FileDescriptor last = null;
    for (var file : FileDescriptorSet.parseFrom(job.get("descriptors").binaryValue(), ProtobufSchema.EXTENSION_REGISTRY).getFileList()) {
      last = FileDescriptor.buildFrom(file, file.getDependencyList().stream().map(files::get).toArray(FileDescriptor[]::new));
      files.put(file.getName(), last);
    }
    var order = DynamicMessage.newBuilder(last.findMessageTypeByName("Order"));
    JsonFormat.parser().merge(job.get("order").toString(), order);
    return order.build();
  }
}
