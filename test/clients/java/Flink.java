import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.flink.avro.registry.confluent.shaded.io.confluent.kafka.schemaregistry.avro.AvroSchema;
import org.apache.flink.avro.registry.confluent.shaded.io.confluent.kafka.schemaregistry.client.CachedSchemaRegistryClient;
import org.apache.flink.avro.registry.confluent.shaded.io.confluent.kafka.schemaregistry.client.rest.entities.SchemaReference;
import org.apache.flink.avro.shaded.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.avro.shaded.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.avro.shaded.org.apache.avro.generic.GenericDatumReader;
import org.apache.flink.avro.shaded.org.apache.avro.io.DecoderFactory;
import org.apache.flink.formats.avro.registry.confluent.ConfluentSchemaRegistryCoder;

/**
 * Reads a job from each line of stdin and writes its outcome. scenario_test.go defines both.
 *
 * <p>Flink's own coder registers and consumes. The other modes call the client of Confluent's that
 * Flink's jar holds. A message that it produces is only the frame.
 */
class Flink {
  static final ObjectMapper JSON = new ObjectMapper();

  public static void main(String[] args) throws Exception {
    var jobs = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = jobs.readLine()) != null; ) {
      Map<String, ?> outcome;
      try {
        outcome = run(JSON.readTree(line));
      } catch (Exception error) {
        outcome = Map.of("error", error + ", caused by " + error.getCause());
      }
      System.out.println(JSON.writeValueAsString(outcome));
    }
  }

  static Map<String, ?> run(JsonNode job) throws Exception {
    var client = new CachedSchemaRegistryClient(job.get("url").asText(), 10);
    String subject = job.get("subject").asText();
    var coder = new ConfluentSchemaRegistryCoder(subject, client);
    int id;
    switch (job.get("mode").asText()) {
      case "consume-id" -> {
        var in = new ByteArrayInputStream(job.at("/message/value").binaryValue());
        var reader = new GenericDatumReader<>(coder.readSchema(in));
        return Map.of("order", JSON.readTree(reader.read(null, DecoderFactory.get().binaryDecoder(in, null)).toString()));
      }
      case "auto-register" -> {
        var out = new ByteArrayOutputStream();
        coder.writeSchema(ownSchema(job).rawSchema(), out);
        return produced(out.toByteArray());
      }
      case "normalize" -> id = client.register(subject, ownSchema(job), true);
      case "lookup" -> id = client.getId(subject, ownSchema(job));
      case "use-latest" -> id = client.getLatestSchemaMetadata(subject).getId();
      default -> client.getSchemaBySubjectAndId(subject, id = job.get("id").asInt());
    }
    return produced(ByteBuffer.allocate(5).put((byte) 0).putInt(id).array());
  }

  static Map<String, ?> produced(byte[] value) {
    return Map.of("message", Map.of("value", value));
  }

  static AvroSchema ownSchema(JsonNode job) {
    var references = new ArrayList<SchemaReference>();
    job.at("/schema/references").forEach(reference -> references.add(JSON.convertValue(reference, SchemaReference.class)));
    var imports = new LinkedHashMap<String, String>();
    job.get("imports").forEach(imported -> imports.put(imported.get("name").asText(), imported.get("schema").asText()));
    return new AvroSchema(job.at("/schema/schema").asText(), references, imports, null);
  }
}
