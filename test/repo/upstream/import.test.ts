import { expect, test } from 'vitest'
import { carOf, DID, note, NOTE, rev } from '../../support/cars.js'
import { sandbox } from '../../support/sandbox.js'

const KEY = `${NOTE}/k`

function account() {
  const box = sandbox()
  const car = async (text, revision, did) =>
    box.write(`${revision}.car`, await carOf(text ? { [KEY]: note(text) } : {}, { revision, did }))
  const edit = (text) => (text ? box.ok('put', KEY, JSON.stringify(note(text))) : box.ok('delete', KEY))
  const state = async () => [
    (await box.json('list'))[0]?.record.text ?? null,
    (await box.json('status'))[0]?.action ?? null,
  ]
  return { box, car, edit, state }
}

// Null is no record; `undefined` is no local edit.
test.for([
  ['old', undefined, 'new', ['new', null]],
  ['old', undefined, null, [null, null]],
  ['old', 'mine', 'old', ['mine', 'update']],
  ['old', 'mine', 'mine', ['mine', null]],
  ['old', null, 'old', [null, 'delete']],
  ['old', null, null, [null, null]],
  [null, 'mine', null, ['mine', 'create']],
])('upstream %s, edited to %s, then upstream %s', async ([first, local, second, expected]) => {
  const { box, car, edit, state } = account()
  await box.ok('import', await car(first, 1))
  if (local !== undefined) await edit(local)
  await box.ok('import', await car(second, 2))
  expect(await state()).toEqual(expected)
  expect(await box.json('info')).toMatchObject({ did: DID, rev: rev(2), tombstones: expected[0] ? 0 : 1 })
  await box.ok('verify')
})

test.for([
  ['old', 'mine', 'new', 'update'],
  ['old', 'mine', null, 'create'],
  ['old', null, 'new', 'delete'],
  [null, 'mine', 'new', 'update'],
  [null, null, 'new', 'delete'],
])('upstream %s, edited to %s, then upstream %s is a conflict', async ([first, local, second, pending]) => {
  const { box, car, edit, state } = account()
  await box.ok('import', await car(first, 1))
  await edit(local)
  await box.ok('import', await car(first, 2))
  const newer = await car(second, 3)
  expect(await box.fails(4, 'import', newer)).toMatch(/com.example.note\/k[^]*--ours or --theirs/)
  expect((await box.json('info')).rev).toBe(rev(2))
  await box.ok('import', newer, '--theirs')
  expect(await state()).toEqual([second, null])
  await box.ok('undo', '--yes')
  await box.ok('import', newer, '--ours')
  expect(await state()).toEqual([local, pending])
  await box.ok('import', newer)
  await box.ok('verify')
})

test('another DID or an older rev needs --replace, which asks before it drops edits', async () => {
  const { box, car, edit, state } = account()
  await box.ok('import', await car('old', 5))
  expect(await box.fails(4, 'import', await car('older', 4))).toMatch(/older than this repo/)
  const foreign = await car(null, 1, 'did:web:other.example')
  expect(await box.fails(4, 'import', foreign)).toMatch(/belongs to did:web:other.example/)
  await edit('mine')
  expect(await box.fails(2, 'import', foreign, '--replace')).toMatch(/drop 1 local edit.*--yes/)
  await box.ok('import', foreign, '--replace', '--yes')
  expect(await box.json('info')).toMatchObject({
    did: 'did:web:other.example',
    rev: rev(1),
    records: 0,
    tombstones: 0,
  })
  await box.ok('undo', '--yes')
  expect([await state(), (await box.json('info')).rev]).toEqual([['mine', 'update'], rev(5)])
})

test('an unsigned source upserts as local edits, and infers no deletion', async () => {
  const { box, car } = account()
  await box.ok('import', await car('old', 1))
  const stdin = JSON.stringify({ [NOTE]: { other: { kept: 1.5 } } })
  expect(await box.json('import', '-', '--dry-run', { stdin })).toMatchObject({
    created: 1,
    changes: [{ action: 'create', rkey: 'other' }],
  })
  expect(await box.json('import', '-', { stdin })).toEqual({ created: 1, updated: 0, deleted: 0 })
  expect(await box.json('import', '-', { stdin })).toEqual({ created: 0, updated: 0, deleted: 0 })
  expect(await box.json('status')).toMatchObject([{ action: 'create', rkey: 'other' }])
  expect([await box.json('info'), await box.json('log')]).toMatchObject([
    { records: 2, rev: rev(1) },
    { length: 2 },
  ])
})

test('--did names the account of a source that names none, and must fit one that does', async () => {
  const { box, car } = account()
  await box.fails(4, 'import', await car('old', 1), '--did', 'did:web:other.example')
  await box.ok('import', '-', '--did', DID, { stdin: '{}' })
  expect((await box.json('info')).did).toBe(DID)
})

test('a key that the snapshot holds cannot take a TTL', async () => {
  const { box, car, edit } = account()
  await box.ok('import', await car('old', 1))
  await box.fails(4, 'put', KEY, '{}', '--ttl', '1h')
  await edit(null)
  await box.fails(4, 'put', KEY, '{}', '--ttl', '1h')
})
