import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { openKv } from '../../src/index.js'
import { carOf, KEY_HEX, NOTE, notes } from '../support/cars.js'
import { freePort, initdb, PASSWORD, startPostgres } from '../support/postgres.js'
import { lacking } from '../support/programs.js'
import { collect, sandbox } from '../support/sandbox.js'

describe.skipIf(lacking('PostgreSQL', initdb))('Postgres', () => {
  let postgres
  beforeAll(async () => void (postgres = await startPostgres()))
  afterAll(() => postgres.stop())

  test('the test database does not sort by bytes', async () => {
    expect(await postgres.query(await postgres.createDatabase(), "SELECT 'a' < 'B' AS english")).toEqual([
      { english: true },
    ])
  })

  test('every record command works', async () => {
    const box = sandbox({ REPOBASE_DB: await postgres.createDatabase() })
    await box.fails(5, 'list')
    const car = box.write('a.car', await carOf(notes(1200)))
    expect(await box.json('import', car)).toEqual({ created: 1200, updated: 0, deleted: 0 })
    const imported = await box.cids()
    expect(imported).toEqual(await box.cids('--db', car))

    await box.ok('put', NOTE, 'new', '{"text":"new"}')
    await box.ok('patch', NOTE, '{"seen":true}', '--grep', 'note 11', '--yes')
    expect(await box.json('delete', NOTE, '--where', 'seen', '--yes')).toHaveLength(111)
    expect(await box.json('status')).toHaveLength(112)
    expect(await box.json('collections')).toMatchObject([{ records: 1090, tombstones: 111 }])
    expect(await box.json('diff', car)).toHaveLength(112)
    expect(await box.json('list', '--reverse', '--limit', '1')).toMatchObject([{ rkey: 'new' }])
    await box.ok('verify')
    await box.ok('export', box.path('b.car'), '--signing-key', box.write('key', KEY_HEX))
    await box.ok('merge', box.db, '--db', box.path('replica.db'))
    expect(await box.cids('--db', box.path('replica.db'))).toEqual(await box.cids('--db', box.path('b.car')))
    expect(await box.ok('log', '--db', box.path('replica.db'))).not.toContain(PASSWORD)

    for (let times = 0; times < 3; times++) await box.ok('undo')
    expect(await box.cids()).toEqual(imported)
    await box.ok('undo', '--yes')
    expect(await box.json('info')).toMatchObject({ records: 0, tombstones: 0, did: null })
    await box.ok('compact', '--yes')
  })

  test('processes that start together migrate once, and one creator wins', async () => {
    const url = await postgres.createDatabase()
    const handles = await Promise.all(Array.from({ length: 8 }, () => openKv(url)))
    const results = await Promise.allSettled(handles.map((kv) => kv.put('k', '', { ifVersion: 0 })))
    expect(results.map((result) => result.reason?.code ?? 'won').sort()).toEqual([
      ...Array(7).fill('conflict'),
      'won',
    ])
    for (const kv of handles) await kv.close()
  })

  test("expiry goes by the database's clock", async () => {
    const url = await postgres.createDatabase()
    const kv = await openKv(url)
    const { expiresAt } = await kv.put('k', '', { ttl: 60_000 })
    const [{ now }] = await postgres.query(url, 'SELECT extract(epoch FROM now()) * 1000 AS now')
    expect(expiresAt - now).toBeLessThanOrEqual(60_001)
    await postgres.query(url, 'UPDATE kv_items SET expires_at = expires_at - 60001')
    expect(await kv.get('k')).toBeUndefined()
    expect(await kv.sweep()).toBe(1)
    await kv.close()
  })

  test('a lost connection leaves nothing half written', async () => {
    const url = await postgres.createDatabase()
    const kv = await openKv(url)
    const writing = kv.write(async (transaction) => {
      await transaction.put('first', '')
      await postgres.query(
        url,
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'repobase'",
      )
      await transaction.put('second', '')
    })
    await expect(writing).rejects.toMatchObject({ code: 'io' })
    expect(await collect(kv.scan())).toEqual([])
    await kv.close()
  })

  test('no message shows the password', async () => {
    const box = sandbox()
    const port = await freePort()
    for (const [status, url] of [
      [5, `postgres://tester:${PASSWORD}@127.0.0.1:${port}/none`],
      [5, `postgres://127.0.0.1:${port}/none?password=${PASSWORD}`],
      [5, `${await postgres.createDatabase()}-missing`],
      [2, `postgres://tester:${PASSWORD}/x@127.0.0.1:${port}/none`],
      [2, `postgres://tester:${PASSWORD}#=@127.0.0.1:${port}/none`],
    ]) {
      for (const command of [['list', '--db'], ['sweep', '--db'], ['verify']]) {
        expect(await box.fails(status, ...command, url)).not.toContain(PASSWORD)
      }
    }
  })
})
