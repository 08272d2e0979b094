const { SchemaRegistry } = require('@kafkajs/confluent-schema-registry')

require('./driver')(async ({ mode, url, subject, compatibility, schema, id, order, message }) => {
  const registry = new SchemaRegistry({ host: url, retry: { retries: 0 } })
  const own = { type: schema.schemaType, schema: schema.schema, references: schema.references }
  switch (mode) {
    case 'consume-id':
      // It knows nothing of Protobuf's message indexes, which follow the ID.
      if (own.type === 'PROTOBUF') {
        message.value = Buffer.concat([message.value.subarray(0, 5), message.value.subarray(6)])
      }
      return { order: await registry.decode(message.value) }
    case 'auto-register':
      id = (await registry.register(own, { subject, compatibility })).id
      break
    case 'lookup':
      id = await registry.getRegistryIdBySchema(subject, own)
      break
    case 'use-latest':
      id = await registry.getLatestSchemaId(subject)
  }
  return { value: await registry.encode(id, order) }
})
