import Database from 'better-sqlite3'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { importSource } from '../../../src/index.js'
import { carOf, DID, KEY_HEX, note, NOTE, notes, rev } from '../../support/cars.js'
import { DATA, memoryRepo, noData, sandbox } from '../../support/sandbox.js'

const NEWER = { ...notes(40), [`${NOTE}/n05`]: note('rewritten'), [`${NOTE}/twin`]: note('note 9') }
delete NEWER[`${NOTE}/n03`]

const event = (revision, rkey, text) => {
  const fields = text ? { operation: 'update', record: note(text) } : { operation: 'delete' }
  return JSON.stringify({
    did: DID,
    kind: 'commit',
    commit: { rev: rev(revision), collection: NOTE, rkey, ...fields },
  })
}

/** Two revisions of one repo, and the second without the record `n07`. */
async function desk() {
  const box = sandbox()
  const older = box.write('older.car', await carOf(notes(40), { revision: 10 }))
  const newer = box.write('newer.car', await carOf(NEWER, { revision: 20 }))
  const alter = (blocks) => blocks.filter((block) => !block.includes('note 7'))
  const broken = box.write('broken.car', await carOf(NEWER, { revision: 20, alter }))
  const other = ['--db', box.path('other.db')]
  const sign = ['export', box.path('out.car'), '--force', '--signing-key', box.write('key', KEY_HEX)]
  const proven = async (...args) => (await box.json('info', ...args)).proven
  const events = (...lines) => box.json('import', '-', { stdin: lines.join('\n') })
  return { box, older, newer, broken, other, sign, proven, events }
}

describe('merge', () => {
  test.for(['older', 'newer'])('into the %s upstream gives exactly the newer', async (ours) => {
    const { box, older, newer, other, proven } = await desk()
    await box.ok('import', ours === 'older' ? older : newer)
    await box.ok('import', ours === 'older' ? newer : older, ...other)
    await box.ok('merge', other[1])
    expect([await box.cids(), await proven()]).toEqual([await box.cids('--db', newer), true])
    expect(await box.json('export', box.path('out.car'))).toMatchObject({ reused: true, rev: rev(20) })
  })

  test('deletes nothing by the absence of a record that was removed by force', async () => {
    const { box, older, newer, other, proven } = await desk()
    await box.ok('import', older)
    await box.ok('import', newer, ...other)
    await box.ok('kv', 'delete', `${NOTE}/n01`, '--force', ...other)
    expect(await proven(...other)).toBe(false)
    await box.ok('merge', box.db, ...other)
    await box.ok('merge', other[1])
    await box.ok('get', NOTE, 'n01')
    expect((await box.cli('verify', ...other)).status).toBe(1)
  })

  test('deletes nothing by the absence of a record that was removed beneath the store', async () => {
    const { box, older, newer, other } = await desk()
    await box.ok('import', older)
    await box.ok('import', newer, ...other)
    const db = new Database(other[1])
    expect(db.prepare('DELETE FROM entries WHERE key = ?').run(`${NOTE}/n01`).changes).toBe(1)
    db.close()
    await box.ok('merge', other[1])
    await box.ok('get', NOTE, 'n01')
  })

  test.for(['older', 'newer'])(
    'into the %s upstream, edits that were undone count for nothing',
    async (ours) => {
      const { box, older, newer, other, proven } = await desk()
      const [stale, current] = ours === 'older' ? [[], other] : [other, []]
      await box.ok('import', older, ...stale)
      await box.ok('import', newer, ...current)
      for (const rkey of ['n03', 'n05', 'twin']) await box.ok('put', NOTE, rkey, '{}', ...stale)
      await box.ok('export', box.path('edited.ndjson'), ...stale)
      for (let edits = 3; edits > 0; edits--) await box.ok('undo', '-y', ...stale)
      await box.ok('merge', other[1])
      await box.ok('merge', box.path('edited.ndjson'))
      expect([await box.cids(), await proven()]).toEqual([await box.cids('--db', newer), true])
    },
  )

  test('keeps the delete of a key that was never seen, and names an edit that loses', async () => {
    const { box, older, newer, other } = await desk()
    await box.ok('import', older)
    await box.ok('import', newer, ...other)
    await box.ok('put', NOTE, 'twin', '{}', ...other)
    box.clock.advance(1e11)
    await box.ok('delete', NOTE, 'twin')
    expect((await box.cli('merge', box.db, ...other)).err).toMatch(/1 local edit.*twin/)
    expect((await box.cli('get', NOTE, 'twin', ...other)).status).toBe(3)
  })

  test('takes the absences of a replica that events have left unproven', async () => {
    const { box, older, newer, other, events } = await desk()
    await box.ok('import', newer)
    await events(event(30, 'late', 'news'))
    await box.ok('import', older, ...other)
    await box.ok('merge', box.db, ...other)
    expect(await box.cids(...other)).toEqual(await box.cids())
  })

  test("takes an export's rev from its commit, not from the time of an event", async () => {
    const { box, older, newer, other, events } = await desk()
    for (const store of [[], other]) await box.ok('import', older, ...store)
    const commit = { operation: 'delete', collection: NOTE, rkey: 'n03' }
    await events(JSON.stringify({ did: DID, kind: 'commit', time_us: 1.7e15, commit }))
    await box.ok('export', box.path('first.ndjson'))
    await box.ok('export', box.path('copy.ndjson'), '--db', box.path('first.ndjson'))
    await box.ok('merge', box.path('copy.ndjson'), ...other)
    await box.ok('import', newer, ...other)
    expect(await box.cids(...other)).toEqual(await box.cids('--db', newer))
  })

  test('takes the absences of an export, unless a row of it is missing', async () => {
    const { box, older, newer, other, proven } = await desk()
    await box.ok('import', older)
    await box.ok('import', newer, ...other)
    const rows = await box.ok('export', '-', '--as', 'ndjson', ...other)
    await box.ok('merge', '-', { stdin: rows.slice(rows.indexOf('\n') + 1) })
    await box.ok('get', NOTE, 'n00')
    await box.ok('merge', '-', { stdin: rows })
    expect([await box.cids(), await proven()]).toEqual([await box.cids('--db', newer), true])
    await box.ok('import', '-', '--replace', '-n', 'restored', { stdin: rows })
    expect(await proven('-n', 'restored')).toBe(true)
  })
})

describe('a copy that import made', () => {
  test('of a store is a replica, whose edits rest on the same upstream', async () => {
    const { box, older, other, proven } = await desk()
    await box.ok('import', older)
    await box.ok('import', box.db, ...other)
    expect([await box.json('status', ...other), await proven(...other)]).toEqual([[], true])
    await box.ok('delete', NOTE, 'n01', ...other)
    await box.ok('merge', other[1])
    expect(await box.json('status')).toMatchObject([{ action: 'delete', rkey: 'n01' }])
  })

  test('of a store that knows only events has nothing to push', async () => {
    const { box, other, events } = await desk()
    await events(event(11, 'a', 'from the server'))
    await box.ok('import', box.db, ...other)
    expect([await box.cids(...other), await box.json('status', ...other)]).toEqual([await box.cids(), []])
  })

  test('of a store with no upstream keeps the times of its edits, so a later delete wins', async () => {
    const { box, other } = await desk()
    const [original, copy] = [box.path('original.db'), other[1]]
    await box.ok('put', NOTE, 'a', '{"text":"old"}', '--db', original)
    box.clock.advance(1000)
    await box.ok('delete', NOTE, 'a')
    box.clock.advance(1000)
    await box.ok('init', '--did', DID, ...other)
    await box.ok('import', original, ...other)
    expect(await box.json('info', ...other)).toMatchObject({ did: DID, records: 1 })
    await box.ok('merge', copy)
    expect(await box.json('list')).toEqual([])
  })

  test('of a repo that was never written is empty', async () => {
    expect(await importSource(await memoryRepo(), await memoryRepo())).toMatchObject({ created: 0 })
  })

  test('of rows brings no edits back, where they are what the upstream has', async () => {
    const { box, older, other, proven } = await desk()
    await box.ok('import', older)
    await box.ok('import', '-', ...other, { stdin: await box.ok('list', '--format', 'ndjson') })
    await box.ok('merge', other[1])
    expect([await box.json('status'), await proven()]).toEqual([[], true])
  })
})

describe('gaps', () => {
  test.for([['import'], ['import', '--replace'], ['merge']])('travel through %s %s', async (command) => {
    const { box, broken, newer, other, sign, proven } = await desk()
    await box.ok('import', broken, '--salvage', ...other)
    await box.ok('export', box.path('rows.ndjson'), ...other)
    for (const [namespace, source] of Object.entries({ store: other[1], rows: box.path('rows.ndjson') })) {
      await box.ok(...command, source, '-n', namespace, '--source-namespace', 'default')
      expect(await box.fails(4, ...sign, '-n', namespace)).toMatch(/n07/)
      await box.ok('import', newer, '-n', namespace)
      expect([(await box.json('info', '-n', namespace)).gaps, await proven('-n', namespace)]).toEqual([
        0,
        true,
      ])
    }
  })

  test('stay open under scratch and after an undone put, and are filled from any key', async () => {
    const { box, broken, sign, proven } = await desk()
    await box.ok('import', broken, '--salvage')
    await box.ok('put', NOTE, 'n07', '{}')
    await box.ok('undo')
    await box.ok('put', NOTE, 'n07', '{}', '--ttl', '1h')
    await box.fails(4, ...sign)
    await box.ok(
      'import',
      box.write('moved.car', await carOf({ [`${NOTE}/z`]: note('note 7') })),
      '--fill-gaps',
    )
    expect(await proven()).toBe(true)
    await box.ok('undo', '--yes')
    await box.fails(4, ...sign)
  })

  test('are not in the state that every write reads', async () => {
    const box = sandbox()
    const alter = (_, { commit, nodes }) => [commit, ...nodes]
    await box.ok('import', box.write('a.car', await carOf(notes(3000), { alter })), '--salvage')
    expect((await box.json('info')).gaps).toBe(3000)
    expect((await box.json('kv', 'get', '__repobase__/state')).size).toBeLessThan(1000)
  })
})

describe('scratch', () => {
  test('leaves the tombstone that it covered', async () => {
    const { box, other } = await desk()
    await box.ok('put', NOTE, 'a', '{}', ...other)
    box.clock.advance(10)
    await box.ok('delete', NOTE, 'a')
    await box.ok('put', NOTE, 'a', '{"n":1}', '--ttl', '1s')
    await box.ok('merge', other[1])
    expect(await box.json('get', NOTE, 'a')).toMatchObject({ n: 1 })
    box.clock.advance(2000)
    await box.ok('sweep')
    await box.ok('merge', other[1])
    expect(await box.fails(3, 'get', NOTE, 'a')).toMatch(/was deleted/)
    expect([await box.json('tombstones'), await box.json('info')]).toMatchObject([
      [{ rkey: 'a' }],
      { tombstones: 1 },
    ])
    await box.ok('merge', box.db, ...other)
    expect(await box.json('list', ...other)).toEqual([])
  })

  test.for([[], ['--ours']])('gives way to the record that an import brings %s', async (flags) => {
    const { box, older, newer } = await desk()
    await box.ok('import', older)
    await box.ok('put', NOTE, 'twin', '{}', '--ttl', '1h')
    expect((await box.cli('import', newer, ...flags)).err).toMatch(/with a TTL: com.example.note\/twin/)
    expect([await box.json('get', NOTE, 'twin'), await box.json('status')]).toEqual([note('note 9'), []])
  })
})

test('the answer that nothing is new is taken only by the repo that holds its commit', async () => {
  const { box, older, newer } = await desk()
  const header = box.read('newer.car')
  const bare = box.write('bare.car', header.subarray(0, 1 + header[0]))
  await box.fails(2, 'import', bare)
  expect(existsSync(box.db)).toBe(false)
  await box.ok('import', older)
  for (const flags of [[], ['--replace'], ['--salvage']]) await box.fails(2, 'import', bare, ...flags)
  for (const command of ['info', 'diff', 'merge', 'mst']) await box.fails(2, command, bare)
  await box.ok('import', newer)
  expect(await box.json('import', bare)).toEqual({ created: 0, updated: 0, deleted: 0 })
  expect((await box.json('info')).proven).toBe(true)
})

test('an edit that was taken back meets no conflict', async () => {
  const { box, older, newer } = await desk()
  await box.ok('import', older)
  await box.ok('patch', NOTE, 'n05', '{"n":1}')
  await box.ok('undo')
  await box.ok('import', newer)
  expect(await box.cids()).toEqual(await box.cids('--db', newer))
})

describe('events', () => {
  test('with neither a rev nor a time are refused, not dropped', async () => {
    const { box } = await desk()
    const undated = JSON.parse(event(12, 'b', 'undated'))
    delete undated.commit.rev
    const stdin = [event(11, 'a', 'dated'), JSON.stringify(undated)].join('\n')
    expect(await box.fails(2, 'import', '-', { stdin })).toContain(`${NOTE}/b has neither a rev nor a time`)
  })

  test('from before the floor change nothing, and later ones are no edits', async () => {
    const { box, newer, proven, events } = await desk()
    await box.ok('import', newer)
    const lines = [event(15, 'n03', 'stale'), event(16, 'n05', 'stale'), event(30, 'a', 'new')]
    expect(await events(...lines)).toEqual({ created: 1, updated: 0, deleted: 0 })
    expect(await events(...lines)).toEqual({ created: 0, updated: 0, deleted: 0 })
    expect([await box.json('status'), await proven()]).toEqual([[], false])
    await box.ok('delete', NOTE, 'a')
    await box.fails(2, 'export', box.path('out.car'))
  })

  test('outrank an older snapshot, and meet an edit as a snapshot would', async () => {
    const { box, older, newer, events } = await desk()
    await box.ok('import', older)
    await events(event(30, 'n01'))
    await box.ok('import', newer)
    await box.fails(3, 'get', NOTE, 'n01')
    await box.ok('put', NOTE, 'n02', '{}')
    await box.fails(4, 'import', '-', { stdin: event(31, 'n02', 'theirs') })
  })
})

test.skipIf(noData)('the evidence of real shapes gives the newer repo', async () => {
  const box = sandbox()
  const file = (name) => join(DATA, 'evidence', name)
  await box.fails(2, 'import', file('since.car'))
  expect(existsSync(box.db)).toBe(false)
  await box.ok('import', file('older.car'))
  await box.ok('delete', NOTE, 'n09')
  const salvaged = await box.cli('import', file('since.car'), '--salvage', '--dry-run')
  expect(salvaged.err).not.toMatch(/damaged|lost/)
  expect(await box.json('import', file('since.car'))).toEqual({ created: 2, updated: 1, deleted: 1 })
  await box.ok('restore', NOTE, 'n09')
  expect(await box.json('diff', file('newer.car'))).toEqual([])
  expect(await box.json('info')).toMatchObject({ proven: true })
  await box.ok('import', file('events-stale.ndjson'))
  expect(await box.json('diff', file('newer.car'))).toMatchObject([{ action: 'create', rkey: 'a' }])
  await box.ok('import', file('events-replayed.ndjson'), '-n', 'replayed')
  expect(await box.json('list', '-n', 'replayed')).toMatchObject([{ rkey: 'a', record: { text: 'second' } }])
})
