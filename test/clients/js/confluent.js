const sr = require('@confluentinc/schemaregistry')
const { create, createFileRegistry, fromBinary } = require('@bufbuild/protobuf')
const { FileDescriptorSetSchema } = require('@bufbuild/protobuf/wkt')

const serdes = {
  AVRO: [sr.AvroSerializer, sr.AvroDeserializer],
  JSON: [sr.JsonSerializer, sr.JsonDeserializer],
  PROTOBUF: [sr.ProtobufSerializer, sr.ProtobufDeserializer],
}

sr.LocalKmsDriver.register()

require('./driver')(async ({ mode, url, topic, schema, descriptors, id, order, message, ...feature }) => {
  const { metadata, kafkaCluster, logicalCluster, secret } = feature
  const bearerAuthCredentials = logicalCluster && { credentialsSource: 'STATIC_TOKEN', token: 'token', logicalCluster, identityPoolId: 'pool' }
  const client = new sr.SchemaRegistryClient({ baseURLs: [url], maxRetries: 0, bearerAuthCredentials })
  const common = {
    validate: true,
    useLatestWithMetadata: metadata,
    subjectNameStrategyConfig: { [sr.KAFKA_CLUSTER_ID]: kafkaCluster },
    ruleConfig: { secret },
  }
  // An executor keeps the keys that it has read.
  const rules = new sr.RuleRegistry()
  rules.registerExecutor(secret ? new sr.FieldEncryptionExecutor() : new sr.JsonataExecutor())
  const [Serializer, Deserializer] = serdes[schema.schemaType]
  if (mode.startsWith('consume')) {
    const deserializer = new Deserializer(client, sr.SerdeType.VALUE, common, rules)
    return { order: await deserializer.deserialize(topic, message.value, { [sr.VALUE_SCHEMA_ID_HEADER]: message.header }) }
  }

  const config = {
    'auto-register': { autoRegisterSchemas: true },
    normalize: { autoRegisterSchemas: true, normalizeSchemas: true },
    lookup: {},
    'use-latest': { useLatestVersion: true },
    'use-metadata': {},
    'use-id': { useSchemaId: id },
    'guid-header': { useLatestVersion: true, schemaIdSerializer: sr.HeaderSchemaIdSerializer },
  }[mode]
  if (descriptors) {
    config.registry = createFileRegistry(fromBinary(FileDescriptorSetSchema, descriptors))
    order = create(config.registry.getMessage('shop.Order'), order)
  }
  const headers = {}
  const value = await new Serializer(client, sr.SerdeType.VALUE, { ...common, ...config }, rules).serialize(topic, order, headers)
  return { value, header: headers[sr.VALUE_SCHEMA_ID_HEADER] }
})
