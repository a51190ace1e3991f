import { readdirSync } from 'node:fs'
import { expect, test, vi } from 'vitest'
import { cidOf, diff, openSnapshot } from '../../src/index.js'
import { carOf, note, NOTE, notes } from '../support/cars.js'
import { seeded } from '../support/random.js'
import { collect, sandbox } from '../support/sandbox.js'

test.for([1, 2, 3, 4, 5, 6, 7, 8])(
  'skipping shared subtrees misses no difference (seed %i)',
  async (seed) => {
    const random = seeded(seed)
    const [a, b] = [notes(500), notes(500)]
    for (let edits = random.below(seed * 6); edits > 0; edits--) {
      const [side, key] = [random.pick([a, b]), random.pick(Object.keys(a))]
      if (random.chance(0.5)) delete side[key]
      else side[key] = note(random.text(4))
    }
    const expected = [...new Set([...Object.keys(a), ...Object.keys(b)])]
      .sort()
      .filter((key) => a[key]?.text !== b[key]?.text)
    const sources = await Promise.all(
      [a, b].map(async (records) => openSnapshot(await carOf(records), { lazy: true })),
    )
    const listings = sources.map((source) => vi.spyOn(source, 'pages'))
    expect((await collect(diff(...sources))).map(({ action, key }) => [action, key])).toEqual(
      expected.map((key) => [!a[key] ? 'create' : b[key] ? 'update' : 'delete', key]),
    )
    expect(listings.flatMap((listing) => listing.mock.calls)).toEqual([])
  },
)

test('a record is deleted only where that is proven', async () => {
  const box = sandbox()
  const car = box.write('a.car', await carOf(notes(4)))
  const rows = [
    { rkey: 'n0', deleted: true },
    { rkey: 'n2', record: note('note 2') },
    { rkey: 'n3', record: note('changed', { tags: ['x'] }) },
  ]
  const other = box.write(
    'b.ndjson',
    rows.map((row) => JSON.stringify({ collection: NOTE, ...row })).join('\n'),
  )
  expect(
    (await box.json('diff', car, other)).map(({ action, rkey, newCid }) => [action, rkey, newCid !== null]),
  ).toEqual([
    ['delete', 'n0', false],
    ['missing', 'n1', false],
    ['update', 'n3', true],
  ])
  expect(await box.json('diff', car, other, '--stat')).toEqual([
    { collection: NOTE, create: 0, update: 1, delete: 1, missing: 1 },
  ])
  expect(await box.ok('diff', car, other, '--no-color', { columns: 80 })).toContain(
    `~ ${NOTE}/n3\n    - text: "note 3"\n    + text: "changed"\n    + tags: ["x"]\n`,
  )
  expect([
    (await box.cli('diff', car, other, '--exit-code')).status,
    (await box.cli('diff', car, car, '--exit-code')).status,
  ]).toEqual([1, 0])
})

test('every reading command takes a file in place, and writes nothing', async () => {
  const blob = { $type: 'blob', ref: { $link: cidOf(Buffer.from('new')) }, mimeType: 'image/png', size: 3 }
  const legacy = { cid: cidOf(Buffer.from('old')), mimeType: 'image/jpeg' }
  const box = sandbox()
  const car = box.write(
    'a.car',
    await carOf({
      [`${NOTE}/a`]: note('a', { images: [{ blob }, { blob }] }),
      [`${NOTE}/b`]: note('b', { blob, legacy }),
    }),
  )
  for (const command of [
    'list',
    `get ${NOTE}/a`,
    'collections',
    'tombstones',
    'snapshot',
    'info',
    'verify',
    'mst',
    'status',
    'export -',
    'log',
    'kv scan',
    'namespaces',
  ]) {
    await box.ok(...command.split(' '), '--db', car)
  }
  expect(await box.json('delete', NOTE, '--where', 'text=b', '--dry-run', '--db', car)).toMatchObject([
    { rkey: 'b' },
  ])
  await box.fails(3, 'get', NOTE, 'c', '--db', car)
  expect(await box.json('blobs', '--db', car)).toEqual([
    {
      cid: blob.ref.$link,
      mimeType: 'image/png',
      size: 3,
      legacy: false,
      held: false,
      records: [`${NOTE}/a`, `${NOTE}/b`],
    },
    { ...legacy, size: null, legacy: true, held: false, records: [`${NOTE}/b`] },
  ])
  expect(await box.fails(2, 'put', NOTE, 'c', '{}', '--db', car)).toMatch(/import it/)
  expect(readdirSync(box.folder)).toEqual(['a.car'])
  await box.ok('import', car)
  expect(await box.json('mst')).toEqual(await box.json('mst', car))
})
