// A namespace that was never written is not an empty repo.
import { describe, expect, test } from 'vitest'
import { importSource, openKv, RepoBase, verify, withSource } from '../../src/index.js'
import { carOf, DID, KEY_HEX, NOTE, notes } from '../support/cars.js'
import { initdb, startPostgres } from '../support/postgres.js'
import { memoryRepo, sandbox } from '../support/sandbox.js'

const READERS = [
  ['list'],
  ['get', NOTE, 'a'],
  ['info'],
  ['collections'],
  ['tombstones'],
  ['snapshot'],
  ['blobs'],
  ['mst'],
  ['status'],
  ['log'],
  ['verify'],
  ['undo'],
  ['restore', NOTE, 'a'],
  ['edit', NOTE, 'a'],
  ['patch', NOTE, 'a', '{}'],
  ['patch', NOTE, '{}', '--all', '--yes'],
  ['delete', NOTE, '--all', '--yes'],
  ['delete', NOTE, '--all', '--dry-run'],
]

async function expectMissing(box) {
  const car = box.write('a.car', await carOf(notes(2)))
  await box.ok('import', car, '-n', 'bob')
  await box.ok('import', car, '-n', 'dropped')
  await box.ok('namespaces', 'drop', 'dropped', '--yes')
  expect(await box.fails(5, 'compact', '--yes', '-n', 'typo')).toMatch(/"typo".*"bob"\n/)
  const other = ['--db', box.path('other.db')]
  const commands = [
    ...READERS,
    ['diff', car],
    ['import', car, '--fill-gaps'],
    ['export', box.path('x.ndjson')],
    ['export', box.path('x.car'), '--did', DID, '--signing-key', box.write('key', KEY_HEX)],
    ['import', box.db, '--replace', '--yes', ...other],
    ['merge', box.db, ...other],
  ]
  for (const name of ['typo', 'dropped']) {
    await box.ok('import', car, '-n', name, ...other)
    for (const command of commands) {
      const { status, err } = await box.cli(...command, '-n', name)
      expect([status, err], command.join(' ')).toEqual([5, expect.stringMatching(`"${name}".*"bob"\n`)])
    }
    expect(Object.keys(await box.cids('-n', name, ...other))).toHaveLength(2)
    expect(await box.ok('kv', 'scan', '-n', name)).toBe('')
  }
}

describe('every record command that needs a repo exits 5 and names the namespaces', () => {
  test('on SQLite', () => expectMissing(sandbox()))

  test.skipIf(!initdb)('on Postgres', { timeout: 60_000 }, async ({ onTestFinished }) => {
    const postgres = await startPostgres()
    onTestFinished(() => postgres.stop())
    await expectMissing(sandbox({ REPOBASE_DB: await postgres.createDatabase() }))
  })
})

test('any write makes a namespace, even of nothing, and a dry run or a failed write makes none', async () => {
  const box = sandbox()
  const empty = box.write('empty.ndjson', '')
  const writes = [['init'], ['kv', 'put', 'k', 'v'], ['import', empty], ['merge', empty]]
  for (const write of writes) {
    await box.ok(...write, '-n', write[0])
    expect(await box.ok('list', '-n', write[0])).toBe('')
  }
  await box.ok('import', box.write('a.car', await carOf(notes(2))), '--dry-run')
  await box.fails(4, 'put', NOTE, 'a', '{}', '--if-version', '7')
  await box.fails(5, 'list')
})

test('the library reads a new repo as empty, but takes it for no source', async () => {
  const [unwritten, repo] = [await memoryRepo(), await memoryRepo()]
  await repo.putRecord(NOTE, 'a', {})
  expect(await unwritten.listRecords()).toEqual([])
  const missing = { code: 'no_store' }
  await expect(importSource(repo, unwritten, { replace: true })).rejects.toMatchObject(missing)
  expect(await repo.listRecords()).toHaveLength(1)

  const path = sandbox().db
  const kv = await openKv(path, { namespace: 'secret', tenant: 'another' })
  await new RepoBase(kv).putRecord(NOTE, 'a', {})
  await kv.close()
  await expect(withSource(path, {}, async () => 0)).rejects.toMatchObject(missing)
  await expect(verify(path)).rejects.toMatchObject({
    ...missing,
    message: expect.not.stringContaining('secret'),
  })
})

test('compact of a dropped namespace leaves nothing of it in the file', async () => {
  const box = sandbox()
  await box.ok('put', NOTE, 'a', '{"text":"a secret"}', '-n', 'gone')
  await box.ok('namespaces', 'drop', 'gone', '--yes')
  await box.ok('compact', '--yes', '-n', 'gone')
  expect(box.read('repobase.db').includes('a secret')).toBe(false)
  expect(await box.json('namespaces')).toEqual([])
})
