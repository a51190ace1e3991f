import Database from 'better-sqlite3'
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { openKv } from '../../src/index.js'
import { manualClock, tempFolder } from '../support/sandbox.js'

const snapshotOf = (folder) =>
  readdirSync(folder)
    .filter((name) => !name.endsWith('-shm'))
    .map((name) => [name, readFileSync(join(folder, name)).toString('hex')])

async function storeIn(folder) {
  const path = join(folder, 'store.db')
  const kv = await openKv(path)
  await kv.put('k', 'v')
  await kv.close()
  return path
}

test.for([
  ['text', 'not_a_store', (path) => writeFileSync(path, 'some text, which is not a database')],
  ['one byte', 'not_a_store', (path) => writeFileSync(path, '\n')],
  [
    'another database',
    'not_a_store',
    (path) => new Database(path).exec('PRAGMA journal_mode = WAL; CREATE TABLE t (x)').close(),
  ],
  [
    'another database that crashed',
    'not_a_store',
    (path) => {
      const live = new Database(join(tempFolder(), 'live.db')).exec(
        'PRAGMA journal_mode = WAL; CREATE TABLE t (x)',
      )
      for (const suffix of ['', '-wal']) copyFileSync(live.name + suffix, path + suffix)
      live.close()
    },
  ],
  [
    'a newer store',
    'io',
    async (path) => new Database(await storeIn(join(path, '..'))).exec('PRAGMA user_version = 3').close(),
  ],
])('refuses %s and leaves it untouched', async ([, code, make]) => {
  const folder = tempFolder()
  await make(join(folder, 'store.db'))
  const before = snapshotOf(folder)
  for (const readOnly of [true, false]) {
    await expect(openKv(join(folder, 'store.db'), { readOnly })).rejects.toMatchObject({ code })
  }
  expect(snapshotOf(folder)).toEqual(before)
})

test('reading changes nothing, and creates nothing', async () => {
  const folder = tempFolder()
  const path = await storeIn(folder)
  const before = snapshotOf(folder)
  const kv = await openKv(path, { readOnly: true })
  expect(String((await kv.get('k')).value)).toBe('v')
  await expect(kv.put('k', '')).rejects.toThrow(/reading only/)
  await kv.close()
  await expect(openKv(join(folder, 'none.db'), { readOnly: true })).rejects.toMatchObject({
    code: 'no_store',
  })
  expect(snapshotOf(folder)).toEqual(before)
})

test('two handles in one process take turns without blocking each other', async () => {
  const path = join(tempFolder(), 'store.db')
  const handles = await Promise.all([openKv(path), openKv(path)])
  const increment = (kv) =>
    kv.write(async (transaction) => {
      const count = Number((await transaction.get('count'))?.value ?? 0)
      await new Promise(setImmediate)
      await transaction.put('count', String(count + 1))
    })
  await Promise.all(Array.from({ length: 20 }, (_, n) => increment(handles[n % 2])))
  expect(String((await handles[0].get('count')).value)).toBe('20')
  for (const kv of handles) await kv.close()
})

test('a store made by a first load ends up with a write-ahead log', async () => {
  const path = join(tempFolder(), 'store.db')
  const kv = await openKv(path, { firstLoad: true })
  await kv.put('k', 'v')
  await kv.close()
  const db = new Database(path)
  expect(db.pragma('journal_mode', { simple: true })).toBe('wal')
  db.close()
})

test('the sweeper runs on its timer', async () => {
  const clock = manualClock()
  const onEvict = vi.fn()
  const kv = await openKv(join(tempFolder(), 'store.db'), { clock, onEvict, sweepInterval: 5 })
  await kv.put('k', '', { ttl: 1 })
  clock.advance(1)
  await vi.waitFor(() => expect(onEvict).toHaveBeenCalledWith('default', 'ttl'), { timeout: 30_000 })
  await kv.close()
})

test('shrinking says so when a reader keeps old content alive', async () => {
  const path = await storeIn(tempFolder())
  const kv = await openKv(path)
  const reader = new Database(path).exec('BEGIN; SELECT * FROM entries')
  await kv.delete('k')
  await expect(kv.shrink()).rejects.toThrow(/another program is reading/)
  reader.close()
  await kv.close()
})
