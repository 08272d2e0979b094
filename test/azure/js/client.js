// Reads a job from each line of stdin, does it with a new client, and writes its outcome. sdk_test.go defines both, and fills in CONNECT.
const readline = require('node:readline')
const { SchemaRegistryClient } = require('@azure/schema-registry')
const { AvroSerializer } = require('@azure/schema-registry-avro')

const credential = { getToken: async () => ({ token: 'token-of-the-application', expiresOnTimestamp: Date.now() + 3600_000 }) }

async function run(job) {
  // CONNECT
  const serializer = new AvroSerializer(client, { groupName: job.group, autoRegisterSchemas: job.action === 'register' })
  switch (job.action) {
    case 'consume':
      return { order: (await serializer.deserialize({ data: Buffer.from(job.data, 'base64'), contentType: job.contentType })).id }
    case 'version': {
      const { definition, properties } = await client.getSchema(job.name, job.group, job.version)
      return { id: properties.id, schema: definition, format: properties.format.toLowerCase() }
    }
    default: {
      const { data, contentType } = await serializer.serialize({ id: job.order }, job.schema)
      return { data: Buffer.from(data).toString('base64'), contentType }
    }
  }
}

function failure(error) {
  let cause = error
  while (!cause.statusCode && cause.cause) cause = cause.cause
  return { status: cause.statusCode, code: cause.code, error: String(cause) }
}

;(async () => {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    console.log(JSON.stringify(await run(JSON.parse(line)).catch(failure)))
  }
})()
