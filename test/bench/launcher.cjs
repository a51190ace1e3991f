// Starts and times each process. Forking the benchmark itself, with its repos in memory, would add 20 ms.
const { spawnSync } = require('node:child_process')
const { closeSync, openSync } = require('node:fs')

process.on('message', ({ args, env, output }) => {
  const descriptor = openSync(output, 'w')
  const start = process.hrtime.bigint()
  const result = spawnSync(process.execPath, args, {
    env,
    encoding: 'utf8',
    stdio: ['ignore', descriptor, 'pipe', 'pipe'],
  })
  const seconds = Number(process.hrtime.bigint() - start) / 1e9
  closeSync(descriptor)
  process.send({ status: result.status, errors: result.stderr, seconds, peak: result.output[3] })
})
