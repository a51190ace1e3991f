import Database from 'better-sqlite3'
import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { openKv } from '../../src/index.js'
import { NOTE } from '../support/cars.js'
import { initdb, startPostgres } from '../support/postgres.js'
import { lacking } from '../support/programs.js'
import { sandbox, tempFolder } from '../support/sandbox.js'

const noPostgres = lacking('PostgreSQL', initdb)
let postgres
beforeAll(async () => void (postgres = noPostgres ? undefined : await startPostgres()))
afterAll(() => postgres?.stop())

const locations = {
  memory: () => ':memory:',
  sqlite: () => join(tempFolder(), 'kv.db'),
  postgres: () => postgres.createDatabase(),
}
const times = (count, work) => Promise.all(Array.from({ length: count }, (_, n) => work(n)))
const refused = (promise) => expect(async () => await promise).rejects.toMatchObject({ code: 'usage' })

async function open(location) {
  const kv = await openKv(location, { maxConnections: 2 })
  onTestFinished(() => kv.close())
  return kv
}

describe.for(Object.keys(locations))('%s', (name) => {
  const it = test.skipIf(name === 'postgres' && noPostgres)

  it('a call that would wait for the transaction around it is refused', async () => {
    const location = await locations[name]()
    const kv = await open(location)
    const second = name === 'memory' ? kv : await open(location)
    await kv.write(async (transaction) => {
      await transaction.put('kept', '')
      await refused(kv.put('k', ''))
      await refused(kv.delete('k').finally(() => undefined))
      await refused(Promise.all([kv.put('k', '')]))
      await refused(kv.write(async () => undefined))
      await refused(kv.read(() => second.put('k', '')))
      await refused(kv.shrink())
      await refused(kv.close())
      if (name === 'postgres') await kv.namespace('other').put('k', '')
      else await Promise.all([refused(kv.namespace('other').put('k', '')), refused(kv.sweep())])
    })
    await refused(kv.write(() => kv.put('k', '')))
    await kv.read(() => refused(kv.close()))
    await kv.read(() => refused(kv.shrink()))
    expect(await kv.multiGet(['k', 'kept'])).toMatchObject([{ key: 'kept' }])
  })

  it('a put beside a transaction, after it, or to another store goes through', async () => {
    const [kv, other] = [await open(await locations[name]()), await open(await locations[name]())]
    let begin, end, later, unawaited
    const [begun, ended] = [new Promise((go) => (begin = go)), new Promise((go) => (end = go))]
    const beside = begun.then(() => kv.put('beside', ''))
    await kv.write(async () => {
      begin()
      unawaited = kv.put('unawaited', '').catch(String)
      later = ended.then(() => kv.put('later', ''))
      await other.put('k', '')
    })
    end()
    await Promise.all([beside, later, unawaited])
    expect(await kv.multiGet(['beside', 'later', 'unawaited'])).toHaveLength(3)
  })

  it('a multiGet past its limit is refused', async () => {
    const kv = await open(await locations[name]())
    await times(3, (n) => kv.put(`k${n}`, Buffer.alloc(1000), { metadata: { m: 'x'.repeat(1000) } }))
    expect(await kv.multiGet(['k0', 'k1', 'none'], { maxBytes: 5000 })).toHaveLength(2)
    await expect(kv.multiGet(['k0', 'k1', 'k2'], { maxBytes: 5000 })).rejects.toMatchObject({ code: 'limit' })
  })

  it('more nested transactions than connections all finish', async () => {
    const kv = await open(await locations[name]())
    const copy = kv.namespace('copy')
    await Promise.all([
      times(40, (n) => kv.read(() => kv.read(() => copy.write((inner) => inner.put(`a${n}`, ''))))),
      times(40, (n) => copy.write((outer) => kv.read(() => outer.put(`b${n}`, '')))),
      times(40, (n) => kv.read(() => kv.get('k').then(() => copy.put(`c${n}`, '')))),
      times(40, (n) => copy.put(`d${n}`, '')),
    ])
    expect(await copy.measure()).toMatchObject({ count: 160 })
  })
})

test.skipIf(!existsSync('/dev/fd'))('a thousand reads at once keep few files open', async () => {
  const kv = await open(locations.sqlite())
  await kv.put('k', 'v')
  const before = readdirSync('/dev/fd').length
  const found = await Promise.all([
    times(1000, () => kv.read((transaction) => transaction.get('k'))),
    times(1000, async () => (await kv.scan().next()).value),
  ])
  expect(found.flat().filter((entry) => entry.key === 'k')).toHaveLength(2000)
  expect(readdirSync('/dev/fd').length - before).toBeLessThan(100)
})

test('a first load can be written from inside a read', async () => {
  const kv = await openKv(locations.sqlite(), { firstLoad: true })
  await kv.read(async (transaction) => {
    await kv.put('k', 'v')
    expect(await transaction.get('k')).toBeUndefined()
  })
  expect(await kv.get('k')).toBeDefined()
  await kv.close()
})

test('a store without a write-ahead log can be imported into itself', async () => {
  const box = sandbox()
  await box.ok('put', NOTE, 'a', '{"n":1}')
  const copy = box.path('vacuumed.db')
  new Database(box.db).exec(`VACUUM INTO '${copy}'`).close()
  await box.ok('import', copy, '--db', copy, '-n', 'copy', '--source-namespace', 'default')
  expect(await box.cids('--db', copy, '-n', 'copy')).toEqual(await box.cids())
})
