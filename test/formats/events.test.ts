import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { formatTid } from '../../src/atproto/tid.js'
import { decodeRecord, openSnapshot } from '../../src/index.js'
import { DID, note, NOTE, rev } from '../support/cars.js'
import { collect, DATA, noData, sandbox } from '../support/sandbox.js'

const OTHER = 'did:web:other.example'
const TIME = '2025-03-01T12:00:00.000000Z'
const lines = (...rows) =>
  rows.map((row) => `${typeof row === 'string' ? row : JSON.stringify(row)}\n`).join('')
const change = (revision, rkey, text) => ({
  rev: revision === undefined ? undefined : rev(revision),
  collection: NOTE,
  rkey,
  record: text && note(text),
})
const event = (revision, rkey, text, more = {}) => ({
  did: DID,
  kind: 'commit',
  commit: { operation: text ? 'create' : 'delete', ...change(revision, rkey, text) },
  ...more,
})
const open = (text, options) => openSnapshot(Buffer.from(text), options)

/** `{rkey: text}`, with null for a tombstone. */
async function textsOf(source) {
  const entries = await collect(source.pages())
  return Object.fromEntries(
    entries.map(({ key, bytes }) => [key.split('/')[1], bytes && decodeRecord(bytes).text]),
  )
}

const V2 = 'network.bsky.jetstream.subscribeEvents'
/** How each program prints a change, and news of an account. */
const PROGRAMS = {
  'Jetstream 1': [
    (operation, fields) => ({ did: DID, time_us: 1, kind: 'commit', commit: { operation, ...fields } }),
    { did: OTHER, time_us: 1, kind: 'identity', identity: {} },
  ],
  'Jetstream 2': [
    (operation, fields) => ({
      $type: 'message',
      payload: { $type: `${V2}#commit`, seq: 1, did: DID, time: TIME, operation, ...fields },
    }),
    { $type: 'message', payload: { $type: `${V2}#sync`, seq: 1, did: OTHER, sync: {} } },
  ],
  'Jetstream 2, less its envelope': [
    (operation, fields) => ({ $type: `${V2}#commit`, seq: 1, did: DID, time: TIME, operation, ...fields }),
    { $type: `${V2}#account`, seq: 1, did: OTHER, account: {} },
  ],
  'Jetstream of 2024': [
    (action, fields) => ({ did: DID, time_us: 1, type: 'com', commit: { type: action[0], ...fields } }),
    { did: OTHER, time_us: 1, type: 'acc', account: {} },
  ],
  tap: [
    (action, fields) => ({ id: 1, type: 'record', record: { live: true, did: DID, action, ...fields } }),
    { id: 1, type: 'identity', identity: { did: OTHER } },
  ],
  goat: [(action, fields) => ({ seq: 1, time: TIME, action, ...fields }), ''],
}

test.for(Object.keys(PROGRAMS))('the events of %s are news of the upstream', async (program) => {
  const [print, news] = PROGRAMS[program]
  const text = lines(
    news,
    print('create', change(1, 'a', 'first')),
    print('create', change(2, 'b', 'brief')),
    print('update', change(3, 'a', 'second')),
    print('delete', change(4, 'b')),
    print('create', change(1, 'a', 'first')),
  )
  const source = await open(text, { did: program === 'goat' ? DID : undefined })
  expect(source).toMatchObject({ kind: 'jetstream', events: true, size: 2, head: { did: DID, rev: null } })
  expect(await textsOf(source)).toEqual({ a: 'second', b: null })
  expect((await collect(source.pages())).map(({ facts }) => facts)).toEqual([
    { edit: 0, seen: rev(3), base: null },
    { edit: 0, seen: rev(4), base: null },
  ])
})

test("goat's operations need to be told their account", async () => {
  const stdin = lines(PROGRAMS.goat[0]('create', change(1, 'a', 'first')))
  expect(await sandbox().fails(2, 'import', '-', { stdin })).toMatch(/do not name their account[^]*--did/)
})

test('the greatest rev wins, then the later time, then the later line', async () => {
  const source = await open(
    lines(
      event(2, 'rev', 'wins', { time_us: 1 }),
      event(1, 'rev', 'loses', { time_us: 9 }),
      event(1, 'tie', 'wins', { time_us: 9 }),
      event(1, 'tie', 'loses', { time_us: 1 }),
      event(undefined, 'time', 'wins', { time_us: 1.7e15 }),
      event(9, 'time', 'loses'),
      event(9, 'line', 'loses'),
      event(undefined, 'line', 'wins'),
    ),
  )
  expect(Object.values(await textsOf(source))).toEqual(Array(4).fill('wins'))
  expect((await source.get([`${NOTE}/time`]))[0].facts.seen).toBe(formatTid(1.7e15, 0))
})

test('error and info lines are passed over with a count, also at the start', async () => {
  const source = await open(
    lines(
      { $type: 'message', payload: { $type: `${V2}#info`, name: 'OutdatedCursor' } },
      { time: TIME, level: 'INFO', msg: 'starting' },
      event(1, 'a', 'kept'),
      { $type: 'error', error: 'ConsumerTooSlow', message: 'read faster' },
    ),
  )
  expect(source.size).toBe(1)
  expect(source.notes).toEqual([
    'passed over 1 error line: ConsumerTooSlow',
    'passed over 2 info lines: OutdatedCursor, starting',
  ])
})

test('events and rows are not mixed', async () => {
  const row = change(undefined, 'a', 'a row')
  await expect(open(lines(row, event(1, 'b', 'an event')))).rejects.toThrow(/line 2: .*cannot be mixed/)
  await expect(open(lines(event(1, 'b', 'an event'), row))).rejects.toThrow(/line 2: .*cannot be mixed/)
  await expect(open(lines(row, { error: 'RateLimitExceeded' }))).rejects.toThrow(/line 2: .*server's error/)
})

describe('a salvage', () => {
  const whole = (rkey) => JSON.stringify(event(1, rkey, 'kept 雨'))

  test('names a line that is cut anywhere, and loses no other', async () => {
    for (let length = 1; length < whole('cut').length; length++) {
      const cut = whole('cut').slice(0, length)
      const text = lines(whole('a'), cut, whole('b'), whole('c'), cut.slice(1) || 'x', whole('d')) + cut
      await expect(open(text)).rejects.toMatchObject({ code: 'invalid_input', reason: 'salvageable' })
      const source = await open(text, { salvage: true })
      expect(Object.keys(await textsOf(source)), cut).toEqual(['a', 'b', 'c', 'd'])
      const named = new Set(source.faults.map(({ place }) => place))
      expect([...named].sort(), cut).toEqual(['line 2', 'line 5', 'line 7'])
    }
  })

  test('passes over a first line that starts in the middle, and an event that cannot be stored', async () => {
    const stdin = lines(whole('lost').slice(20), whole('a'), event(1, 'b/c', 'odd'))
    const { status, err } = await sandbox().cli('import', '-', '--salvage', { stdin })
    expect(status).toBe(0)
    expect(err).toMatch(/2 faults\); salvaged 1 record\n.*line 1\b.*\n.*line 3: the rkey must not/)
  })

  test('passes over the whole of a pretty-printed event', async () => {
    const pretty = (rkey) => JSON.stringify(event(1, rkey, 'kept'), null, 2)
    const source = await open(lines(pretty('a'), pretty('b').replace('"kind"', 'kind'), pretty('c')), {
      salvage: true,
    })
    expect(await textsOf(source)).toEqual({ a: 'kept', c: 'kept' })
    expect(source.faults).toHaveLength(1)
  })

  test('is not for rows, whose loss nothing would tell of later', async () => {
    const text = lines(change(undefined, 'a', 'a row'), '{"collection":')
    await expect(open(text, { salvage: true })).rejects.toThrow(/line 2, column \d+: broken JSON/)
  })

  test('gives the same however a pipe divides the bytes', async () => {
    const bytes = Buffer.from(
      `${' '.repeat(5000)}\ufeff${lines(whole('a'), '{"did":\r', whole('b'), whole('c'))}`,
    )
    const expected = await openSnapshot(bytes, { salvage: true })
    for (const size of [1, 2, 7, 100]) {
      const chunks = async function* () {
        for (let start = 0; start < bytes.length; start += size) yield bytes.subarray(start, start + size)
      }
      const source = await openSnapshot(chunks(), { salvage: true })
      expect([await textsOf(source), source.faults]).toEqual([await textsOf(expected), expected.faults])
    }
  })
})

test('a capture of several accounts gives each in order of DID, and one bad event stops no other', async () => {
  const text = lines(
    event(1, 'a', 'of the other', { did: OTHER }),
    event(1, 'b/c', 'odd', { did: 'did:web:bad.example' }),
    event(1, 'a', 'old'),
    event(2, 'a', 'new'),
  )
  const capture = await open(text, { each: true })
  await expect(textsOf(capture)).rejects.toMatchObject({ reason: 'ambiguous_account' })
  const read = []
  for (const account of capture.accounts()) {
    read.push([account.head.did, account.size, await textsOf(account).catch((error) => error.message)])
  }
  expect(read).toEqual([
    [DID, 1, { a: 'new' }],
    ['did:web:bad.example', 0, expect.stringMatching(/line 2: the rkey must not/)],
    [OTHER, 1, { a: 'of the other' }],
  ])
})

test.skipIf(noData).for(['v1', 'v2', '2024', 'tap', 'goat', 'replayed'])(
  'evidence/events-%s',
  async (name) => {
    const path = join(DATA, `evidence/events-${name}.ndjson`)
    const source = await openSnapshot(path, { did: name === 'goat' ? DID : undefined })
    expect(await textsOf(source)).toEqual({ a: 'second', b: null })
    expect(source.notes).toEqual([])
  },
)
