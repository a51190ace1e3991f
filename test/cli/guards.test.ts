// What keeps a command from doing more, or other, than its user meant.
import { existsSync, openSync } from 'node:fs'
import { describe, expect, test, vi } from 'vitest'
import { formatTid } from '../../src/atproto/tid.js'
import { RepoBase } from '../../src/index.js'
import { DAY, HOUR, MINUTE, parseDuration, parseMoment } from '../../src/base/time.js'
import { carOf, DID, note, NOTE, notes } from '../support/cars.js'
import { memoryRepo, sandbox, START } from '../support/sandbox.js'

async function imported() {
  const box = sandbox()
  await box.ok('import', box.write('a.car', await carOf(notes(3))))
  return box
}

const madeAt = (time) => JSON.stringify({ createdAt: new Date(time).toISOString() })

describe('ages', () => {
  test.for(['6m', '30', '1y6m', '3600'])('%s is refused, with the forms that are clear', async (age) => {
    const box = await imported()
    const advice = /\d+min.*\d+mo/
    expect(await box.fails(2, 'delete', NOTE, '--until', age, '--yes')).toMatch(advice)
    expect(await box.fails(2, 'compact', '--tombstones-before', age, '--yes')).toMatch(advice)
  })

  test.for([
    ['1y', '2023-03-31T12:00Z'],
    ['1mo', '2024-02-29T12:00Z'],
    ['1y1mo', '2023-02-28T12:00Z'],
    ['6mo 1d', '2023-09-29T12:00Z'],
    ['6min', '2024-03-31T11:54Z'],
    ['1h30m', '2024-03-31T10:30Z'],
    ['2020', '2020-01-01T00:00Z'],
  ])('%s goes back to %s', ([age, date]) => {
    expect(parseMoment(age, Date.parse('2024-03-31T12:00Z'))).toBe(Date.parse(date))
  })

  test('a TTL takes minutes in both spellings, and no months', () => {
    expect(['15m', '15min'].map(parseDuration)).toEqual([15 * MINUTE, 15 * MINUTE])
    expect(() => parseDuration('6mo')).toThrow(/not a duration/)
  })

  test.for([['delete'], ['patch', '{"n":1}']])(
    '%s keeps to the date in its question',
    async ([verb, ...rest]) => {
      const box = sandbox()
      await box.ok('put', NOTE, 'old', madeAt(START - 2 * DAY))
      await box.ok('put', NOTE, 'young', madeAt(START - DAY + MINUTE))
      const answer = () => box.clock.advance(HOUR) && 'y'
      const { questions, out } = await box.cli(verb, NOTE, ...rest, '--until', '1d', { columns: 100, answer })
      expect(questions[0]).toContain('made before 2024-12-31')
      expect(out).toContain('1 record made before 2024-12-31')
    },
  )

  test('an rkey is a date only from 1990 to tomorrow', async () => {
    const box = sandbox()
    const recent = formatTid(START * 1000, 0)
    for (const rkey of ['configuration', '2222222222222', recent]) await box.ok('put', NOTE, rkey, '{}')
    expect(Object.keys(await box.cids('--since', '1h'))).toEqual([`${NOTE}/${recent}`])
    expect(await box.cids('--until', '1h')).toEqual({})
    expect(await box.ok('list', { columns: 100 })).not.toMatch(/\d{4}-\d\d-\d\d/)
  })
})

test('delete does not take a second collection for an rkey', async () => {
  const box = await imported()
  await box.ok('put', 'com.example.other', 'a', '{}')
  expect(await box.fails(2, 'delete', NOTE, 'n0', 'com.example.other')).toContain(`${NOTE}/com.example.other`)
  expect(await box.json('tombstones')).toEqual([])
  await box.ok('delete', `${NOTE}/com.example.other`)
  await box.ok('delete', NOTE, 'com.example.unknown')
  expect(await box.json('tombstones')).toHaveLength(2)
})

test("importing a store leaves both stores' plain keys out of it", async () => {
  const box = await imported()
  const ours = ['--db', box.path('ours.db')]
  for (const key of ['lease', 'more']) await box.ok('kv', 'put', key, '"theirs"')
  await box.ok('kv', 'put', 'lease', '"ours"', '--ttl', '1h', '--content-type', 'text/x', ...ours)
  const before = await box.json('kv', 'mget', 'lease', 'more', ...ours)
  for (const flags of [[], ['--replace', '--yes']]) await box.ok('import', box.db, ...flags, ...ours)
  expect(await box.json('kv', 'mget', 'lease', 'more', ...ours)).toEqual(before)
})

test('an assigned DID is stored by the next write, and a second one is refused', async () => {
  const repo = await memoryRepo()
  repo.did = DID
  await repo.putRecord(NOTE, 'a', {})
  expect(await new RepoBase(repo.kv).read(async ({ head }) => head.did)).toBe(DID)
  for (const did of ['did:web:other.example', null]) expect(() => (repo.did = did)).toThrow(DID)
})

describe('while a question is open', () => {
  const rewrite = async (box) => {
    const stdin = (await box.cli('kv', 'get', `${NOTE}/n0`)).bytes
    await box.ok('kv', 'put', `${NOTE}/n1`, '--content-type', 'repobase/record', '--force', { stdin })
  }
  const remove = (box) => box.ok('kv', 'delete', `${NOTE}/n1`, '--force')
  const answering = (box, write) => ({ columns: 100, answer: () => write(box).then(() => 'y') })

  test.for([['delete', NOTE, '--all'], ['compact'], ['namespaces', 'drop', 'default']])(
    'a raw write to a record stops %s',
    async (command) => {
      for (const write of [rewrite, remove]) {
        const box = await imported()
        expect(await box.fails(4, ...command, answering(box, write))).toContain('changed after the preview')
        await box.ok('get', NOTE, 'n0')
      }
    },
  )

  test('a plain key is free to change', async () => {
    const box = await imported()
    await box.ok(
      'delete',
      NOTE,
      '--all',
      answering(box, () => box.ok('kv', 'put', 'a/lease', 'x')),
    )
    expect(await box.cids()).toEqual({})
  })
})

describe('undo', () => {
  /** Lets another command commit just before the next change begins. */
  function raceWith(box, ...command) {
    const spy = vi.spyOn(RepoBase.prototype, 'change').mockImplementationOnce(async function (...args) {
      spy.mockRestore()
      await box.ok(...command)
      return this.change(...args)
    })
  }

  test('takes back an edit that just got ahead of it, but never an import unasked', async () => {
    const box = await imported()
    await box.ok('put', NOTE, 'a', '{}')
    raceWith(box, 'put', NOTE, 'b', '{}')
    expect(await box.json('undo')).toMatchObject({ command: `put ${NOTE}/b` })
    raceWith(box, 'import', box.write('b.car', await carOf(notes(4), { revision: 2 })))
    expect(await box.fails(2, 'undo')).toContain('--yes')
  })

  test.for([
    ['a first import', []],
    ['a put', ['put', NOTE, 'n1', '{}']],
    ['a delete', ['delete', NOTE, 'n1']],
  ])('of %s is refused once the key was removed outside history', async ([, edit]) => {
    const box = await imported()
    if (edit.length > 0) await box.ok(...edit)
    await box.ok('kv', 'delete', `${NOTE}/n1`, '--force')
    expect(await box.fails(4, 'undo', '--yes')).toContain('outside history')
  })

  test('goes back past scratch that has lapsed', async () => {
    const box = sandbox()
    const expiresAt = new Date(START + MINUTE).toISOString()
    const rows = [{ rkey: 'kept' }, { rkey: 'brief', expiresAt }]
    const lines = rows.map((row) => JSON.stringify({ collection: NOTE, record: note('x'), ...row }))
    await box.ok('import', box.write('a.ndjson', lines.join('\n')))
    for (const rkey of ['a', 'b']) await box.ok('put', NOTE, rkey, '{}', '--ttl', '1m')
    box.clock.advance(HOUR)
    await box.ok('put', NOTE, 'a', '{}')
    expect(Object.keys(await box.cids())).toHaveLength(2)
    for (let left = 4; left > 0; left--) await box.ok('undo', '--yes')
    expect(await box.cids()).toEqual({})
  })
})

test.skipIf(!existsSync('/dev/full'))(
  'a result that cannot be printed says whether it was written',
  async () => {
    const box = sandbox()
    const intoFullDisk = (...args) =>
      box.start(args, { stdio: ['ignore', openSync('/dev/full', 'w'), 'pipe'] }).done
    const committed = { status: 5, err: expect.stringContaining('was committed') }
    expect(await intoFullDisk('put', NOTE, 'a', '{}')).toMatchObject(committed)
    expect(await intoFullDisk('kv', 'put', 'k', 'v')).toMatchObject(committed)
    expect(await intoFullDisk('delete', NOTE, 'a', '--dry-run')).toMatchObject({
      status: 5,
      err: expect.not.stringContaining('committed'),
    })
    await box.ok('get', NOTE, 'a')
  },
)
