import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { connect } from 'node:http2'
import { dirname, join } from 'node:path'
import { openKv } from '../../dist/lib/index.js'
import { service as KV, TOKEN_HEADER } from '../../dist/lib/kv/drivers/remote/wire.js'
import { issueToken } from '../../dist/lib/server/index.js'
import { initdb, startPostgres } from '../support/postgres.js'
import * as inputs from './inputs.js'
import {
  cli,
  compare,
  COMPARISON,
  env,
  file,
  median,
  OUTPUT,
  peer,
  printHeading,
  printRow,
  removeStore,
  run,
  time,
} from './measure.js'

export async function library() {
  printHeading('The library on SQLite, one call after another', ...COMPARISON)
  const results = { ours: [], keyv: [] }
  for (let round = 0; round < 5; round++) {
    for (const name in results) {
      removeStore(file('library.db'))
      await run(peer('library', name, file('library.db')))
      results[name].push(JSON.parse(readFileSync(OUTPUT, 'utf8')))
    }
  }
  const of = (name, job) => ({ seconds: median(results[name].map((result) => result[job].seconds)) })
  compare('50,000 gets', of('ours', 'gets'), 'keyv', of('keyv', 'gets'))
  compare('5,000 durable puts', of('ours', 'puts'), 'keyv', of('keyv', 'puts'))
}

const VALUE = Buffer.alloc(200)

/** Calls a second, over three seconds that follow one of warming up. */
async function rate(clients, call) {
  let calls = 0
  const start = performance.now() + 1000
  const work = async (client) => {
    for (let number = 0; performance.now() < start + 3000; number++) {
      await call(client, number)
      if (performance.now() > start) calls++
    }
  }
  await Promise.all(clients.map(work))
  return calls / 3
}

/** Bare HTTP/2, because a gRPC client costs as much as the server and would hide its speed. */
function bareClient(address, token) {
  const session = connect(`http://${address}`)
  const call = (method, message) =>
    new Promise((resolve, reject) => {
      const { path, requestSerialize } = KV[method]
      const body = requestSerialize({ namespace: 'default', ...message })
      const length = Buffer.alloc(5)
      length.writeUInt32BE(body.length, 1)
      session
        .request({
          ':method': 'POST',
          ':path': path,
          'content-type': 'application/grpc',
          te: 'trailers',
          [TOKEN_HEADER]: `Bearer ${token}`,
        })
        .on('trailers', (trailers) => trailers['grpc-status'] === '0' && resolve())
        .on('close', () => reject(FAILED))
        .resume()
        .end(Buffer.concat([length, body]))
    })
  return {
    get: (key) => call('Get', { key }),
    put: (key, value) => call('Put', { key, value }),
    close: () => session.close(),
  }
}
const FAILED = new Error('a call failed')

async function withServer(args, work) {
  const server = spawn(process.execPath, args, { env, stdio: ['ignore', 'pipe', 'inherit'] })
  const [address] = /[\d.]+:\d+/.exec((await once(server.stdout, 'data'))[0])
  const token = await issueToken(
    env.REPOBASE_TOKEN_SECRET,
    { tenant: 'bench', namespaces: ['*'], operations: ['*'] },
    600_000,
  )
  const clients = Array.from({ length: 32 }, () => bareClient(address, token))
  try {
    return await work(clients)
  } finally {
    for (const client of clients) client.close()
    server.kill()
    await once(server, 'exit')
  }
}

async function cachePuts(capacity) {
  const cache = await openKv(':memory:', { access: new Map([['default', { capacity }]]) })
  const keyOf = (number) => `key/${Math.imul(number, 0x9e3779b1) >>> 0}`
  for (let number = 0; number < capacity; number++) await cache.put(keyOf(number), VALUE)
  return rate([cache], (_, number) => cache.put(keyOf(capacity + number), VALUE)).finally(() => cache.close())
}

export async function service() {
  printHeading('The KV service, in calls a second', 'Job', 'Rate', 'Compared with', 'Its rate', 'Ratio')
  const row = (job, ours, rival, theirs) =>
    printRow(job, Math.round(ours), rival, Math.round(theirs), `${(ours / theirs).toFixed(2)}x`)
  const get = (client, number) => client.get(`key/${number % 1000}`)
  const put = (client, number) => client.put(`key/${number % 1000}`, VALUE)

  const idle = await withServer(
    peer('idle-server'),
    async (clients) => (await rate(clients, get), rate(clients, get)),
  )
  await withServer(cli('serve', '--listen', '127.0.0.1:0', '--db', file('serve.db')), async (clients) => {
    const alone = await rate(clients.slice(0, 1), put)
    row('Put, 32 clients', await rate(clients, put), 'one client', alone)
    row(
      'Get, 32 clients',
      (await rate(clients, get), await rate(clients, get)),
      'a server that does nothing',
      idle,
    )
  })
  const small = await cachePuts(1000)
  row('Library put, full cache of 1,000,000', await cachePuts(1_000_000), 'a full cache of 1,000', small)
}

export async function postgres() {
  if (!initdb) return console.log('\nPostgreSQL is not installed, so its row is left out.')
  printHeading('Postgres, 200,000 records', ...COMPARISON)
  const car = await inputs.car(200_000)
  const server = await startPostgres({ durable: true })
  try {
    const url = await server.createDatabase()
    await run(cli('init', '--db', url))
    const empty = () => server.query(url, 'TRUNCATE kv_items; CHECKPOINT')
    const imported = await time(cli('import', car, '--db', url), { before: empty })

    const psql = (command, input) =>
      execFileSync(join(dirname(initdb), 'psql'), [url, '-c', command], { input, maxBuffer: Infinity })
    writeFileSync(file('rows.copy'), psql('COPY kv_items TO STDOUT'))
    const copies = []
    while (copies.length < 5) {
      await empty()
      const start = performance.now()
      psql(`\\copy kv_items FROM '${file('rows.copy')}'`)
      copies.push((performance.now() - start) / 1000)
    }
    compare('`import`', imported, '`COPY` of the same rows', { seconds: median(copies) })
  } finally {
    server.stop()
  }
}
