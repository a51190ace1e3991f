import { existsSync } from 'node:fs'
import { expect, test } from 'vitest'
import { isTid } from '../../src/atproto/tid.js'
import { cidOf, encodeRecord } from '../../src/index.js'
import { carOf, DID, note, NOTE, notes } from '../support/cars.js'
import { sandbox } from '../support/sandbox.js'

const KEY = `${NOTE}/a`

test('a record is named and given in any of the forms', async () => {
  const box = sandbox()
  await box.ok('init', '--did', DID)
  const file = box.write('record.json', '\ufeff{\r\n  "text": "hi"\r\n}\r\n')
  for (const args of [
    [NOTE, 'a', '{"text":"hi"}'],
    [KEY, '--file', file],
    [`at://${DID}/${KEY}`, { stdin: '{"text":"hi"}' }],
    [KEY, '-', { stdin: '{"text":"hi"}' }],
  ]) {
    expect(await box.json('put', ...args)).toEqual({
      collection: NOTE,
      rkey: 'a',
      cid: cidOf(encodeRecord(note('hi'))),
      version: expect.any(Number),
    })
  }
  expect(JSON.parse(await box.ok('get', KEY))).toEqual(note('hi'))
  expect(Object.keys(JSON.parse(await box.ok('get', KEY, '--meta')))).toEqual([
    'collection',
    'rkey',
    'cid',
    'record',
    'version',
    'updatedAt',
    'expiresAt',
  ])
  for (const command of ['get', 'delete', 'restore', 'log']) {
    await box.fails(4, command, `at://did:web:other.example/${KEY}`)
  }
  expect(isTid((await box.json('create', NOTE, '{}')).rkey)).toBe(true)
})

test('deleted is told from never seen, and a delete leaves a tombstone either way', async () => {
  const box = sandbox()
  await box.ok('put', KEY, '{}')
  expect(await box.fails(3, 'get', NOTE, 'b')).toMatch(/never seen/)
  const { out, err } = await box.cli('delete', NOTE, 'a', 'b', '--json')
  expect([JSON.parse(out).map((row) => row.existed), err]).toEqual([
    [true, false],
    expect.stringMatching(/Nothing was at com.example.note\/b/),
  ])
  expect(await box.fails(3, 'get', NOTE, 'b')).toMatch(/was deleted/)
  expect(await box.json('tombstones')).toMatchObject(
    ['a', 'b'].map((rkey) => ({ collection: NOTE, rkey, deletedAt: '2025-01-01T00:00:00.000Z' })),
  )
  expect(await box.ok('kv', 'get', KEY)).toBe('{"$deleted":true}')
  expect([await box.json('list'), await box.json('snapshot')]).toEqual([[], {}])
})

test('conditions', async () => {
  const box = sandbox()
  const { version, cid } = await box.json('put', KEY, '{}', '--if-absent')
  await box.fails(4, 'put', KEY, '{}', '--if-absent')
  await box.fails(4, 'put', KEY, '{}', '--if-version', '0')
  await box.ok('put', KEY, '{"n":1}', '--if-version', `${version}`, '--if-cid', cid)
  await box.fails(4, 'delete', KEY, '--if-version', `${version}`)
  await box.fails(4, 'patch', KEY, '{}', '--if-cid', cid)
  for (const flags of [['--if-absent'], ['--if-version', '0']]) {
    await box.ok('delete', KEY)
    await box.ok('put', KEY, '{}', ...flags)
  }
})

test('a record with a TTL keeps it through a patch, and lapses to absent', async () => {
  const box = sandbox()
  await box.ok('put', KEY, '{}', '--ttl', '1h30m')
  await box.ok('patch', KEY, '{"n":1}')
  await box.ok('patch', NOTE, '{"n":2}', '--all', '--yes')
  expect(await box.json('list', '--meta')).toMatchObject([{ expiresAt: '2025-01-01T01:30:00.000Z' }])
  expect(await box.cli('status')).toMatchObject({
    out: '',
    err: expect.stringMatching(/1 record with a TTL/),
  })
  box.clock.advance(5_400_000)
  expect(await box.fails(3, 'get', KEY)).toMatch(/never seen/)
  expect([await box.json('tombstones'), await box.json('sweep')]).toEqual([[], { removed: 1 }])
})

test('a refusal gives every reason, a form that works and the way around', async () => {
  const box = sandbox()
  const message = await box.fails(2, 'put', 'notes', 'my note', '{"$type":"other","n":1.5}')
  for (const part of ['com.example.notes', 'my-note', 'n is a float', '$type is "other"', '--no-validate']) {
    expect(message).toContain(part)
  }
  await box.ok('put', 'notes', 'my note', '{"n":1.5}', '--no-validate')
  expect(await box.ok('get', 'notes', 'my note')).toBe('{"n":1.5}\n')
  await box.ok('delete', 'notes/my note')
})

test('--lexicons checks writes and repos against schemas', async () => {
  const box = sandbox()
  const record = {
    type: 'object',
    required: ['text'],
    properties: { text: { type: 'string', maxLength: 3 } },
  }
  box.write(
    'lexicons/com/example/note.json',
    JSON.stringify({ lexicon: 1, id: NOTE, defs: { main: { type: 'record', key: 'any', record } } }),
  )
  const lexicons = ['--lexicons', box.path('lexicons')]
  await box.ok('put', KEY, '{"text":"hi"}', ...lexicons)
  expect(await box.fails(2, 'patch', KEY, '{"text":"too long"}', ...lexicons)).toMatch(
    /text breaks the schema.*maximum of 3/,
  )
  await box.ok('verify', ...lexicons)
  await box.ok('put', KEY, '{}')
  expect(await box.cli('verify', ...lexicons)).toMatchObject({
    status: 1,
    out: expect.stringMatching(/^schema\tcom.example.note\/a\ttext/),
  })
})

test.for([
  [['put', KEY, '{"text":'], /line 1, column 9: broken JSON/],
  [['put', KEY, '{"a":1,"a":2}'], /duplicate key "a"/],
  [['put', KEY, '{}{}'], /second JSON value/],
  [['put', KEY, '[]', '--no-validate'], /must be an object/],
  [['put', KEY, '{"$deleted":true}', '--no-validate'], /tombstone/],
  [['put', KEY, '{"text":"\\ud800"}', '--no-validate'], /surrogate/],
  [['put', KEY, `{"text":"${'x'.repeat(1e6)}"}`], /a PDS takes 1,000,000/],
  [['put', '__x', 'a', '{}', '--no-validate'], /reserved/],
  [['put', NOTE, '{}'], /name one record/],
  [['put', KEY], /empty/],
  [['put', KEY, '{}', '--ttl', '-5'], /not a duration/],
  [['put', KEY, '{}', '--if-version', '1.5'], /whole number/],
  [['put', KEY, '{}', '--db', ':memory:'], /serve/],
  [['put', KEY, '{}', '--db', ''], /empty/],
  [['put', KEY, '{}', '-n', 'a/b'], /namespace/],
  [['delete', NOTE], /--all/],
  [['delete', NOTE, ''], /non-empty/],
  [['delete', NOTE, 'a', '--where', 'n=1'], /collection alone/],
  [['delete', NOTE, '--where', '', '--yes'], /no field/],
  [['delete', NOTE, '--all', '--grep', 'x', '--yes'], /not both/],
  [['kv', 'put', '', 'v'], /empty/],
  [['kv', 'put', 'k', '--file', '/dev/zero'], /larger than the limit/],
  [['put', KEY, '--file', '/dev/zero'], /larger than the limit/],
  [['import', 'no-such.car'], /no such file/],
  [['put', KEY, '{}', '--server', 'unused'], /kv commands alone/],
  [['lsit'], /Did you mean list/],
])('bad input exits 2 and makes no store (%#)', async ([args, message]) => {
  const box = sandbox()
  expect(await box.fails(2, ...args)).toMatch(message)
  expect(existsSync(box.db)).toBe(false)
})

test('a store that does not exist is exit 5 for what cannot create it', async () => {
  const box = sandbox()
  for (const command of [
    'list',
    `get ${KEY}`,
    'info',
    'kv scan',
    'namespaces',
    'undo',
    'sweep',
    `patch ${KEY} {}`,
    'verify',
  ]) {
    expect(await box.fails(5, ...command.split(' '))).toMatch(/no store/)
  }
  await box.ok('import', box.write('a.car', await carOf(notes(1))), '--dry-run')
  expect(existsSync(box.db)).toBe(false)
  await box.fails(5, 'list', '--db', box.write('just-created.db', ''))
  expect(await box.fails(2, 'list', '--db', box.write('notes.txt', 'plain text'))).toMatch(/not a store/)
})

test('listing pages, counts and projects, in a store as in a file', async () => {
  const box = sandbox()
  const car = box.write(
    'a.car',
    await carOf({ ...notes(1200), 'com.example.notes/x': { tags: [{ n: 1 }, { n: 2 }], rkey: 'inner' } }),
  )
  await box.ok('import', car)
  for (const db of [box.db, car]) {
    const rkeys = async (...flags) => (await box.json('list', '--db', db, ...flags)).map((row) => row.rkey)
    expect(await rkeys(NOTE)).toHaveLength(1200)
    expect(await rkeys('--after', `${NOTE}/n1198`)).toEqual(['n1199', 'x'])
    expect(await rkeys(NOTE, '--after', 'n0002', '--reverse')).toEqual(['n0001', 'n0000'])
    expect(await rkeys('--grep', 'note 111', '--limit', '2')).toEqual(['n0111', 'n1110'])
    expect([
      await box.ok('list', NOTE, '--count', '--db', db),
      await box.ok('list', '--where', 'tags', '--count', '--db', db),
    ]).toEqual(['1200\n', '1\n'])
    expect(await box.json('list', 'com.example.notes', '--fields', 'tags.n, rkey,none', '--db', db)).toEqual([
      { collection: 'com.example.notes', rkey: 'x', 'tags.n': [1, 2], 'record.rkey': 'inner', none: null },
    ])
    expect(await box.json('collections', '--db', db)).toMatchObject([
      { collection: NOTE, records: 1200, tombstones: 0 },
      { records: 1, bytes: 26 },
    ])
  }
})

test('raw entries, with the repo kept out of harm', async () => {
  const box = sandbox()
  const stdin = Buffer.from([0, 255, 10])
  await box.ok('put', KEY, '{}')
  const { version } = await box.json(
    'kv',
    'put',
    'bytes',
    '--content-type',
    'a/b',
    '--metadata',
    'by=me',
    '--ttl',
    '60',
    { stdin },
  )
  expect((await box.cli('kv', 'get', 'bytes')).bytes).toEqual(stdin)
  expect(await box.json('kv', 'mget', 'none', 'bytes', 'bytes')).toEqual([
    {
      key: 'bytes',
      version,
      contentType: 'a/b',
      size: 3,
      expiresAt: '2025-01-01T00:01:00.000Z',
      value: 'AP8K',
      encoding: 'base64',
      metadata: { by: 'me' },
    },
  ])
  await box.fails(4, 'kv', 'put', 'bytes', 'x', '--if-version', '0')
  await box.fails(3, 'kv', 'get', 'none')
  for (const args of [
    ['put', KEY, 'x'],
    ['delete', KEY],
    ['put', '__repobase__/state', 'x'],
    ['put', 'a/b', 'x', '--content-type', 'repobase/record'],
  ]) {
    expect(await box.fails(2, 'kv', ...args)).toMatch(/--force/)
  }
  await box.ok('kv', 'put', `${NOTE}/plain`, '{}')
  await box.ok('kv', 'put', 'A', '')
  const keys = async (...args) => (await box.json('kv', 'scan', ...args)).map((row) => row.key)
  expect([await keys(), await keys('--limit', '2'), await keys('--after', KEY)]).toEqual([
    ['A', 'bytes', KEY, `${NOTE}/plain`],
    ['A', 'bytes'],
    [`${NOTE}/plain`],
  ])
  expect(await keys('__repobase__/')).toContain('__repobase__/state')
  expect(await box.json('info')).toMatchObject({ records: 1 })
})

test('namespaces are chosen by flag before environment, listed and dropped', async () => {
  const box = sandbox({ REPOBASE_NAMESPACE: 'from-env' })
  await box.ok('put', KEY, '{}')
  await box.ok('-n', 'from-flag', 'put', KEY, '{}')
  expect(await box.ok('namespaces')).toBe('from-env\t1\nfrom-flag\t1\n')
  expect(await box.fails(2, 'namespaces', 'drop', 'from-env')).toMatch(/--yes/)
  await box.ok('namespaces', 'drop', 'from-env', '--yes')
  await box.fails(3, 'namespaces', 'drop', 'from-env', '--yes')
  expect(await box.json('namespaces')).toMatchObject([{ namespace: 'from-flag', keys: 1 }])
})
