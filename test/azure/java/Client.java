import com.azure.core.credential.AccessToken;
import com.azure.core.credential.TokenCredential;
import com.azure.core.exception.HttpResponseException;
import com.azure.core.http.HttpHeaderName;
import com.azure.core.http.netty.NettyAsyncHttpClientBuilder;
import com.azure.core.models.MessageContent;
import com.azure.core.util.BinaryData;
import com.azure.core.util.serializer.TypeReference;
import com.azure.data.schemaregistry.SchemaRegistryClientBuilder;
import com.azure.data.schemaregistry.apacheavro.SchemaRegistryApacheAvroSerializerBuilder;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.OffsetDateTime;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import reactor.core.publisher.Mono;
import reactor.netty.http.Http11SslContextSpec;
import reactor.netty.http.client.HttpClient;

/** Reads a job from each line of stdin, does it with a new client, and writes its outcome. sdk_test.go defines both, and fills in CONNECT. */
public class Client {
  static final TokenCredential credential = request -> Mono.just(new AccessToken("token-of-the-application", OffsetDateTime.now().plusHours(1)));

  static Map<String, Object> run(JsonNode job) throws IOException {
    // CONNECT
    if (job.get("trustStore").asBoolean()) {
      builder.httpClient(com.azure.core.http.HttpClient.createDefault());
    }
    String action = job.get("action").asText(), group = job.get("group").asText();
    if (action.equals("version")) {
      var found = builder.buildClient().getSchema(group, job.get("name").asText(), job.get("version").asInt());
      var properties = found.getProperties();
      return Map.of("id", properties.getId(), "schema", found.getDefinition(), "format", properties.getFormat().toString().toLowerCase());
    }
    var serializer = new SchemaRegistryApacheAvroSerializerBuilder()
        .schemaRegistryClient(builder.buildAsyncClient()).schemaGroup(group).autoRegisterSchemas(action.equals("register")).buildSerializer();
    if (action.equals("consume")) {
      var message = new MessageContent()
          .setBodyAsBinaryData(BinaryData.fromBytes(job.get("data").binaryValue())).setContentType(job.get("contentType").asText());
      return Map.of("order", serializer.deserialize(message, TypeReference.createInstance(GenericRecord.class)).get("id").toString());
    }
    var order = new GenericRecordBuilder(new Schema.Parser().parse(job.get("schema").asText())).set("id", job.get("order").asText()).build();
    var message = serializer.serialize(order, TypeReference.createInstance(MessageContent.class));
    return Map.of("data", message.getBodyAsBinaryData().toBytes(), "contentType", message.getContentType());
  }

  static Map<String, Object> failure(Throwable error) {
    if (error instanceof HttpResponseException refusal && refusal.getResponse() != null) {
      var response = refusal.getResponse();
      return Map.of("status", response.getStatusCode(), "code", String.valueOf(response.getHeaderValue(HttpHeaderName.fromString("x-ms-error-code"))), "error", error.toString());
    }
    return error.getCause() == null ? Map.of("error", error.toString()) : failure(error.getCause());
  }

  public static void main(String[] args) throws IOException {
    var json = new ObjectMapper();
    var jobs = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = jobs.readLine()) != null; ) {
      Map<String, Object> outcome;
      try {
        outcome = run(json.readTree(line));
      } catch (RuntimeException error) {
        outcome = failure(error);
      }
      System.out.println(json.writeValueAsString(outcome));
    }
  }
}
