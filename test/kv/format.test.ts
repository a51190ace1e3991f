import Database from 'better-sqlite3'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import pg from 'pg'
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { openKv } from '../../src/index.js'
import { initdb, startPostgres } from '../support/postgres.js'
import { lacking } from '../support/programs.js'
import { collect, tempFolder } from '../support/sandbox.js'

const noPostgres = lacking('PostgreSQL', initdb)
let postgres
beforeAll(async () => void (postgres = noPostgres ? undefined : await startPostgres()))
afterAll(() => postgres?.stop())

function inSqlite(path, work) {
  const db = new Database(path)
  try {
    return work(db)
  } finally {
    db.close()
  }
}

const MARKED = { from: '', marked: 'base' }

const drivers = {
  sqlite: {
    create: async () => join(tempFolder(), 'kv.db'),
    downgrade: (path) =>
      inSqlite(path, (db) => db.exec('DROP INDEX entries_marked; PRAGMA user_version = 1')),
    state: async (path) =>
      inSqlite(path, (db) => ({
        format: db.pragma('user_version', { simple: true }),
        indexed: db.pragma('index_info(entries_marked)').length > 0,
      })),
    async planOf(path, scan) {
      const prepare = vi.spyOn(Database.prototype, 'prepare')
      await scan()
      const [sql] = prepare.mock.calls.findLast(([sql]) => sql.includes('ORDER BY key'))
      prepare.mockRestore()
      const parameters = Object.fromEntries(sql.match(/(?<=@)\w+/g).map((name) => [name, 1]))
      return inSqlite(path, (db) => db.prepare(`EXPLAIN QUERY PLAN ${sql}`).all(parameters))
    },
  },
  postgres: {
    create: () => postgres.createDatabase(),
    downgrade: (url) => postgres.query(url, 'DROP INDEX kv_items_marked; UPDATE kv_format SET format = 1'),
    async state(url) {
      const sql = "SELECT format, to_regclass('kv_items_marked') IS NOT NULL AS indexed FROM kv_format"
      return (await postgres.query(url, sql))[0]
    },
    async planOf(url, scan) {
      const query = vi.spyOn(pg.Client.prototype, 'query')
      await scan()
      const [{ text, values }] = query.mock.calls.findLast(([call]) => call.text?.includes('ORDER BY key'))
      query.mockRestore()
      return postgres.query(url, { text: `EXPLAIN ${text}`, values })
    },
  },
}

async function open(location) {
  const kv = await openKv(location)
  onTestFinished(() => kv.close())
  return kv
}

async function storeOfFormat1(driver) {
  const location = await driver.create()
  const kv = await openKv(location)
  const entry = (_, n) => ({
    key: `k${n}`,
    value: Buffer.from('v'),
    contentType: '',
    metadata: n === 7 ? { base: 'none' } : { seen: 'rev' },
    expiresAt: null,
  })
  await kv.write((transaction) => transaction.putMany(Array.from({ length: 3000 }, entry)))
  await kv.close()
  expect(await driver.state(location)).toEqual({ format: 2, indexed: true })
  await driver.downgrade(location)
  return location
}

describe.for(Object.keys(drivers))('a store of format 1 in %s', (name) => {
  const it = test.skipIf(name === 'postgres' && noPostgres)
  const driver = drivers[name]

  it('stays as it is through reads, empty transactions and failed writes', async () => {
    const location = await storeOfFormat1(driver)
    const bytes = name === 'sqlite' && readFileSync(location)
    const kv = await openKv(location)
    expect(await collect(kv.select(MARKED))).toMatchObject([{ key: 'k7' }])
    expect(await kv.delete('absent')).toBe(false)
    const failing = kv.write(async (transaction) => {
      await transaction.put('k1', 'changed')
      throw new Error('given up')
    })
    await expect(failing).rejects.toThrow('given up')
    await kv.close()
    expect(await driver.state(location)).toEqual({ format: 1, indexed: false })
    if (bytes) expect(readFileSync(location).equals(bytes)).toBe(true)
  })

  it.for([
    ['put', (kv) => kv.put('k1', 'changed')],
    ['delete', (kv) => kv.delete('k1')],
  ])('gets format 2 with its first %s, and then finds marked entries by an index', async ([, write]) => {
    const location = await storeOfFormat1(driver)
    const kv = await open(location)
    await write(kv)
    expect(await driver.state(location)).toEqual({ format: 2, indexed: true })
    for (const reverse of [false, true]) {
      const scan = async () => expect(await collect(kv.select(MARKED, { reverse }))).toHaveLength(1)
      expect(JSON.stringify(await driver.planOf(location, scan))).toMatch(/(entries|kv_items)_marked/)
    }
  })
})

test.skipIf(noPostgres)(
  'a first write inside that of another namespace does not wait for the index',
  async () => {
    const url = await storeOfFormat1(drivers.postgres)
    const kv = await open(url)
    await kv.write(async (transaction) => {
      await transaction.deleteMany(['k1'])
      await kv.namespace('inner').put('k', 'v')
      expect(await drivers.postgres.state(url)).toEqual({ format: 2, indexed: false })
    })
    expect(await drivers.postgres.state(url)).toEqual({ format: 2, indexed: true })
  },
)
