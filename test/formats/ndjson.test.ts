import { once } from 'node:events'
import { existsSync, mkdirSync, readdirSync, readlinkSync, statSync } from 'node:fs'
import { expect, test } from 'vitest'
import { compareKeys } from '../../src/base/key-order.js'
import { cidOf, encodeRecord, exportSource, openGaps, openSnapshot } from '../../src/index.js'
import { newEntry } from '../../src/repo/entry.js'
import { SortedEntries } from '../../src/repo/sorted-entries.js'
import { blocksOf, DID, note, NOTE, notes, pack, rev } from '../support/cars.js'
import { seeded } from '../support/random.js'
import { collect, sandbox } from '../support/sandbox.js'

const lines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('')
const open = (rows) => openSnapshot(Buffer.from(lines(rows)))

async function exported(source) {
  const pieces = []
  await exportSource(source, (piece) => pieces.push(piece))
  return Buffer.concat(pieces)
}

test('gaps travel through NDJSON', async () => {
  const { commit, nodes, leaves } = await blocksOf(notes(40))
  const salvaged = await openSnapshot(pack(commit, [commit, ...nodes.slice(1), ...leaves.slice(0, -1)]), {
    salvage: true,
  })
  const gaps = await openGaps(salvaged)
  expect(gaps.map((gap) => 'key' in gap)).toEqual([false, true])
  const copy = await openSnapshot(await exported(salvaged))
  expect(await openGaps(copy)).toEqual(gaps)
  expect(copy).toMatchObject({ kind: 'ndjson', size: salvaged.size, head: { did: DID } })
})

test.for([
  [{ cid: 'no' }, /"cid" of a gap/],
  [{ key: '__x/y' }, /"key" of a gap/],
  [{ after: 1 }, /"after" and "before"/],
  [{ layer: 1e9 }, /"layer" of a gap/],
])('the gap %j is refused', async ([fields, message]) => {
  await expect(open([{ gap: { cid: cidOf(Buffer.of()), ...fields } }])).rejects.toThrow(message)
})

test('scratch says that it covers a tombstone, which is there again when it has lapsed', async () => {
  const facts = { edit: 5, seen: rev(1), base: null }
  const row = (rkey, year, covers) => ({
    collection: NOTE,
    rkey,
    record: note(rkey),
    expiresAt: `${year}-01-01T00:00:00.000Z`,
    ...facts,
    covers,
  })
  const source = await open([row('gone', 2001), row('lapsed', 2001, true), row('live', 2999, true)])
  for (const read of [source, await openSnapshot(await exported(source))]) {
    expect(await collect(read.pages())).toEqual([
      newEntry(`${NOTE}/lapsed`, null, facts),
      newEntry(`${NOTE}/live`, encodeRecord(note('live')), { ...facts, covers: true }, Date.UTC(2999, 0)),
    ])
  }
})

test('rows in any order and of any size are read as a sorted list of them is', async () => {
  const random = seeded(1)
  const rows = Array.from({ length: 2000 }, (_, number) => ({
    collection: random.pick(['a.b', 'a.b.c', 'z']),
    rkey: `${random.pick(['', '\u{1f600}', '\uffee', '"', '1e'])}${number}`,
    edit: random.below(3),
    ...(random.chance(0.2)
      ? { deleted: true }
      : { raw: random.text(random.chance(0.01) ? 600_000 : random.pick([0, 4, 40, 12_000])) }),
  }))
  const entries = rows
    .map(({ collection, rkey, raw, edit }) =>
      newEntry(`${collection}/${rkey}`, raw === undefined ? null : Buffer.from(raw, 'base64'), {
        edit,
        seen: null,
        base: null,
      }),
    )
    .sort((a, b) => compareKeys(a.key, b.key))
  const model = new SortedEntries(
    entries.map(({ key }) => key),
    (index) => entries[index],
  )
  const source = await open(rows)
  const brief = (list) => list.map(({ key, bytes, facts }) => [key, bytes && cidOf(bytes), facts.edit].join())
  for (let round = 0; round < 20; round++) {
    const range = {
      prefix: random.pick([undefined, 'a.b', 'a.b/', 'z/\u{1f600}', 'none']),
      startAfter: random.pick([undefined, random.pick(entries).key]),
      reverse: random.chance(0.5),
      only: random.pick([undefined, 'records', 'tombstones']),
    }
    expect(brief(await collect(source.pages(range)))).toEqual(brief(await collect(model.pages(range))))
  }
  const keys = [...entries.slice(0, 50).map(({ key }) => key), 'z/~absent']
  expect(brief(await source.get(keys))).toEqual(brief(entries.slice(0, 50)))
  for await (const page of source.pages()) {
    expect(page.reduce((sum, { bytes }) => sum + (bytes?.length ?? 0), 0)).toBeLessThan(5 * 2 ** 20)
  }
})

test.skipIf(!existsSync('/proc/self/fd'))(
  'a large input is sorted in a private file that has no name',
  async () => {
    const box = sandbox()
    mkdirSync(box.path('tmp'))
    const { child, done } = box.start(['import', '-'], { env: { ...box.env, TMPDIR: box.path('tmp') } })
    const record = note('x'.repeat(500_000))
    for (let number = 0; number < 100; number++) {
      if (!child.stdin.write(lines([{ collection: NOTE, rkey: `n${number}`, record }]))) {
        await once(child.stdin, 'drain')
      }
    }
    const descriptors = readdirSync(`/proc/${child.pid}/fd`).map(
      (number) => `/proc/${child.pid}/fd/${number}`,
    )
    const temporary = descriptors.filter((path) => readlinkSync(path).startsWith(box.path('tmp')))
    expect(temporary.map((path) => statSync(path)).map(({ mode, nlink }) => [mode & 0o777, nlink])).toEqual([
      [0o600, 0],
    ])
    child.kill('SIGKILL')
    await done
    expect(readdirSync(box.path('tmp'))).toEqual([])
  },
)
