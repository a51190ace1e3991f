// store.db was written by release 1.0.0, on the first day of 2025 by its clock. It never changes.
import { once } from 'node:events'
import { watch } from 'node:fs'
import { json } from 'node:stream/consumers'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { cidOf } from '../../src/index.js'
import { blocksOf, carOf, DID, KEY_HEX, note, NOTE, notes, rev, signer } from '../support/cars.js'
import { copyOfStore, thaw } from '../support/frozen-store.js'
import { hostAccount, sendJson } from '../support/http.js'
import { initdb, startPostgres } from '../support/postgres.js'
import { lacking } from '../support/programs.js'
import { sandbox } from '../support/sandbox.js'

const noPostgres = lacking('PostgreSQL', initdb)
let postgres
beforeAll(async () => void (postgres = noPostgres ? undefined : await startPostgres()))
afterAll(() => postgres?.stop())

async function expectWhole(box) {
  expect(await box.json('info')).toMatchObject({
    did: DID,
    rev: rev(2),
    records: 4,
    tombstones: 2,
    proven: true,
  })
  expect(await box.json('list')).toMatchObject([
    { rkey: 'n0', record: note('edited') },
    { rkey: 'n2', record: note('note 2') },
    { rkey: 'odd', raw: 'omFiAWFhAQ' },
    { rkey: 'scratch', expiresAt: new Date(box.clock() + 3_600_000).toISOString() },
  ])
  expect(await box.json('status')).toMatchObject([
    { action: 'update', rkey: 'n0' },
    { action: 'delete', rkey: 'n1' },
  ])
  expect(await box.json('log')).toHaveLength(5)
  expect(await box.json('kv', 'get', 'bytes', '-n', 'cache', '--tenant', 'acme')).toMatchObject({
    value: 'AP8=',
    contentType: 'a/b',
    metadata: { by: 'acme' },
  })
  expect(await box.json('info', '-n', 'salvaged')).toMatchObject({ records: 2, gaps: 1, proven: false })
  await box.fails(
    4,
    'export',
    '-',
    '--as',
    'car',
    '--signing-key',
    box.write('key', KEY_HEX),
    '-n',
    'salvaged',
  )
}

describe.for(Object.keys(thaw))('a store of format 1 in %s', (name) => {
  const it = test.skipIf(name === 'postgres' && noPostgres)

  it('reads whole with no write, and the same after its first', async () => {
    const box = sandbox()
    const store = await thaw[name](box, import.meta.url, postgres)
    const before = await store.content()
    await expectWhole(box)
    await box.ok('undo', '--dry-run')
    expect([await store.content(), await store.format()]).toEqual([before, 1])

    for (const namespace of ['default', 'salvaged']) await box.ok('init', '-n', namespace)
    expect(await store.format()).toBe(2)
    expect(await box.json('kv', 'list', '__repobase__/gaps/', '-n', 'salvaged')).toHaveLength(1)
    await expectWhole(box)
  })

  it('undoes its history', async () => {
    const box = sandbox()
    await thaw[name](box, import.meta.url, postgres)
    for (let times = 0; times < 4; times++) await box.ok('undo', '--yes')
    expect(await box.json('diff', box.write('first.car', await carOf(notes(4))))).toEqual([])
    expect(await box.json('verify', '--key', signer.didKey)).toMatchObject({
      signature: 'valid',
      rev: rev(1),
    })

    await box.ok('import', box.path('first.car'), '-n', 'salvaged')
    await box.ok('undo', '--yes', '-n', 'salvaged')
    expect(await box.json('info', '-n', 'salvaged')).toMatchObject({ records: 2, gaps: 1 })
    await box.ok('undo', '--yes', '-n', 'salvaged')
    expect(await box.json('info', '-n', 'salvaged')).toMatchObject({ records: 0, gaps: 0 })
  })

  it('pushes its edits', async () => {
    const box = sandbox({ ATP_PASSWORD: 'a password' })
    await thaw[name](box, import.meta.url, postgres)
    const odd = Buffer.from('omFiAWFhAQ', 'base64')
    const after = { [`${NOTE}/n0`]: note('edited'), [`${NOTE}/n2`]: note('note 2'), [`${NOTE}/odd`]: odd }
    const next = { cid: cidOf((await blocksOf(after, { revision: 3 })).commit), rev: rev(3) }
    let latest = { cid: (await box.json('info')).commit, rev: rev(2) }
    const received = []
    const { url, close } = await hostAccount(DID, async (method, request, response) => {
      if (method === 'sync.getRepo') return response.end(await carOf(after, { revision: 3 }))
      if (method !== 'repo.applyWrites') return sendJson(response, latest)
      received.push(...(await json(request)).writes)
      sendJson(response, { commit: (latest = next) })
    })
    onTestFinished(close)
    await box.ok('push', '--yes', '--plc', url)
    expect(received).toMatchObject([{ rkey: 'n0', value: note('edited') }, { rkey: 'n1' }])
    expect([await box.json('status'), await box.json('info')]).toMatchObject([
      [],
      { rev: rev(3), proven: true },
    ])
  })
})

test('a kill while many gaps are migrated loses nothing', async () => {
  const box = sandbox()
  const db = copyOfStore(box, import.meta.url)
  const gaps = Array.from({ length: 30_000 }, (_, n) => ({
    key: `${NOTE}/lost${n}`,
    cid: cidOf(Buffer.from(`${n}`)),
  }))
  db.prepare(
    `UPDATE entries SET value = CAST(json_set(CAST(value AS TEXT), '$.upstream.gaps', json(?)) AS BLOB)
     WHERE key = '__repobase__/state' AND namespace = (SELECT id FROM namespaces WHERE name = 'salvaged')`,
  ).run(JSON.stringify(gaps))
  const path = db.close().name
  const salvaged = ['-n', 'salvaged', '--db', path]

  const watcher = watch(box.folder)
  const { child, done } = box.start(['put', NOTE, 'new', '{}', ...salvaged])
  // The log is first written to when the migration overflows SQLite's cache.
  while (String(await once(watcher, 'change')) !== 'change,copy.db-wal' || !box.read('copy.db-wal').length);
  watcher.close()
  child.kill('SIGKILL')
  expect((await done).signal).toBe('SIGKILL')
  expect(await box.json('info', ...salvaged)).toMatchObject({ records: 2, gaps: 30_000 })
  await box.ok('put', NOTE, 'new', '{}', ...salvaged)
  expect(await box.json('info', ...salvaged)).toMatchObject({ records: 3, gaps: 30_000 })
})
