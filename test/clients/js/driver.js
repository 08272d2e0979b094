// Reads a job from each line of stdin and writes its outcome. scenario_test.go defines both.
const readline = require('node:readline')

const bytes = (base64) => (base64 ? Buffer.from(base64, 'base64') : undefined)

// run gets a job with its bytes decoded, and returns {order} or {value, header}.
module.exports = async function serve(run) {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const job = JSON.parse(line)
    job.descriptors = bytes(job.descriptors)
    job.message = { value: bytes(job.message.value), header: bytes(job.message.header) }
    let outcome
    try {
      const { order, value, header } = await run(job)
      outcome = order
        ? { order: { id: order.id, total: { units: order.total.units } } }
        : { message: { value: value.toString('base64'), header: header?.toString('base64') } }
    } catch (error) {
      outcome = { error: String(error?.message || error) }
    }
    process.stdout.write(JSON.stringify(outcome) + '\n')
  }
}
