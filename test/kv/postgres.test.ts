import { execFileSync } from 'node:child_process'
import { statSync } from 'node:fs'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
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

  test('compact says so when the role may not rewrite the table', async () => {
    const url = await postgres.createDatabase()
    const box = sandbox({ REPOBASE_DB: url })
    await box.ok('put', NOTE, 'a', '{}')
    await postgres.query(url, 'CREATE ROLE guest LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO guest')
    expect(await box.fails(5, 'compact', '--yes', '--db', url.replace('tester', 'guest'))).toMatch(
      /dropped the history of 1 change set.* deleted content may still be.* owns kv_items/,
    )
    await box.ok('put', NOTE, 'b', '{}')
    await postgres.query(url, 'REVOKE DELETE ON kv_items FROM guest')
    expect(await box.fails(5, 'compact', '--yes', '--db', url.replace('tester', 'guest'))).toContain(
      'could not drop the history',
    )
    expect(await box.json('compact', '--yes')).toMatchObject({ changeSets: 1 })
  })

  test('shrinking says so when an open transaction keeps old rows alive', async () => {
    const kv = await openKv(await postgres.createDatabase())
    await kv.put('k', 'v')
    let begin, end
    const [begun, ended] = [new Promise((go) => (begin = go)), new Promise((go) => (end = go))]
    const reading = kv.read(() => (begin(), ended))
    await begun
    await kv.delete('k')
    await expect(kv.shrink().finally(end)).rejects.toThrow(/keeps old rows/)
    await reading
    await kv.shrink()
    await kv.close()
  })

  test('sslmode means what it means to libpq', async () => {
    const url = await postgres.createDatabase()
    const box = sandbox()
    const put = (mode) => ['kv', 'put', 'k', 'v', '--db', `${url}?sslmode=${mode}`]
    for (const mode of ['disable', 'allow', 'prefer']) await box.ok(...put(mode))
    for (const mode of ['require', 'verify-full']) {
      expect(await box.fails(5, ...put(mode))).toContain(`sslmode=${mode}`)
    }
    expect(await box.fails(2, ...put('perhaps'))).toContain('perhaps')

    const [{ data_directory: data }] = await postgres.query(url, 'SHOW data_directory')
    const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=other -keyout server.key -out server.crt'
    const { uid, gid } = statSync(data)
    execFileSync('openssl', request.split(' '), { cwd: data, uid, gid, stdio: 'pipe' })
    await postgres.query(url, 'ALTER SYSTEM SET ssl = on')
    await postgres.query(url, 'SELECT pg_reload_conf()')
    await vi.waitFor(() => box.ok(...put('require')), { timeout: 10_000 })
    await box.ok(...put(`verify-ca&sslrootcert=${data}/server.crt`))
    expect(await box.fails(5, ...put('verify-full'))).toContain('sslmode=verify-full')
    const kv = await openKv(`${url}?sslmode=prefer`)
    expect(await postgres.query(url, 'SELECT FROM pg_stat_ssl WHERE ssl')).not.toEqual([])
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
