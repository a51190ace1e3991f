// Times gets and durable puts, one after another, through this library or through keyv.
const [name, path] = process.argv.slice(2)

async function ours() {
  const { openKv } = await import('../../../dist/lib/index.js')
  const kv = await openKv(path)
  return { put: (key, value) => kv.put(key, value), get: async (key) => (await kv.get(key)).value.toString() }
}

async function keyv() {
  const { default: Keyv } = await import('keyv')
  const { default: Store } = await import('@keyv/sqlite')
  const { default: Database } = await import('better-sqlite3')
  // The better-sqlite3 that keyv brings crashes on Node 20, so it is given ours.
  const db = new Database(path)
  const query = async (sql, ...parameters) => {
    const statement = db.prepare(sql)
    return statement.reader ? statement.all(parameters) : (statement.run(parameters), [])
  }
  const driver = { name: 'custom', connect: async () => ({ query, close: async () => db.close() }) }
  const store = new Store({ uri: `sqlite://${path}`, driver })
  await store.query('PRAGMA journal_mode = WAL')
  await store.query('PRAGMA synchronous = FULL')
  const cache = new Keyv({ store })
  return { put: (key, value) => cache.set(key, value), get: (key) => cache.get(key) }
}

async function timed(count, call) {
  const start = performance.now()
  for (let number = 0; number < count; number++) await call(`key/${(number * 7919) % 5000}`)
  return { seconds: (performance.now() - start) / 1000 }
}

const { put, get } = await { ours, keyv }[name]()
const value = 'v'.repeat(200)
const puts = await timed(5000, (key) => put(key, value))
const gets = await timed(50000, async (key) => {
  if ((await get(key)) !== value) throw new Error(`wrong value for ${key}`)
})
console.log(JSON.stringify({ puts, gets }))
