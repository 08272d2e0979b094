const sr = require('@confluentinc/schemaregistry')
const { create, createFileRegistry, fromBinary } = require('@bufbuild/protobuf')
const { FileDescriptorSetSchema } = require('@bufbuild/protobuf/wkt')

const serdes = {
  AVRO: [sr.AvroSerializer, sr.AvroDeserializer],
  JSON: [sr.JsonSerializer, sr.JsonDeserializer],
  PROTOBUF: [sr.ProtobufSerializer, sr.ProtobufDeserializer],
}

require('./driver')(async ({ mode, url, topic, schema, descriptors, id, order, message }) => {
  const client = new sr.SchemaRegistryClient({ baseURLs: [url], maxRetries: 0 })
  const [Serializer, Deserializer] = serdes[schema.schemaType]
  if (mode.startsWith('consume')) {
    const deserializer = new Deserializer(client, sr.SerdeType.VALUE, { validate: true })
    return { order: await deserializer.deserialize(topic, message.value, { [sr.VALUE_SCHEMA_ID_HEADER]: message.header }) }
  }

  const config = {
    'auto-register': { autoRegisterSchemas: true },
    normalize: { autoRegisterSchemas: true, normalizeSchemas: true },
    lookup: {},
    'use-latest': { useLatestVersion: true },
    'use-id': { useSchemaId: id },
    'guid-header': { useLatestVersion: true, schemaIdSerializer: sr.HeaderSchemaIdSerializer },
  }[mode]
  if (descriptors) {
    config.registry = createFileRegistry(fromBinary(FileDescriptorSetSchema, descriptors))
    order = create(config.registry.getMessage('shop.Order'), order)
  }
  const headers = {}
  const value = await new Serializer(client, sr.SerdeType.VALUE, { validate: true, ...config }).serialize(topic, order, headers)
  return { value, header: headers[sr.VALUE_SCHEMA_ID_HEADER] }
})
