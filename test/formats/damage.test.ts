import { existsSync } from 'node:fs'
import { expect, test } from 'vitest'
import { layerOf } from '../../src/atproto/mst/node.js'
import {
  cidOf,
  diff,
  encodeRecord,
  importSource,
  openSnapshot,
  RepobaseError,
  verify,
} from '../../src/index.js'
import { blocksOf, carOf, carOfNodes, KEY_HEX, note, NOTE, notes, pack } from '../support/cars.js'
import { seeded } from '../support/random.js'
import { collect, memoryRepo, sandbox } from '../support/sandbox.js'

const without = (pick) => ({ alter: (blocks, parts) => blocks.filter((block) => block !== pick(parts)) })

test('a CAR cut at any byte is refused, and the store is unchanged', async () => {
  const repo = await memoryRepo()
  await repo.putRecord(NOTE, 'mine', note('mine'))
  const before = await collect(repo.kv.scan())
  const car = await carOf(notes(12))
  for (let length = 0; length < car.length; length++) {
    const error = await openSnapshot(car.subarray(0, length))
      .then((source) => importSource(repo, source))
      .catch((error) => error)
    expect(error.code, `cut at ${length}`).toMatch(/^(damaged|invalid_input|not_a_store)$/)
  }
  expect(await collect(repo.kv.scan())).toEqual(before)
})

test.for([
  ['is missing', without(({ leaves }) => leaves[7])],
  [
    'does not match its hash',
    {
      alter: (blocks, { leaves }) =>
        blocks.map((block) => (block === leaves[7] ? [block, encodeRecord(note('forged'))] : block)),
    },
  ],
])('a record that %s is named, salvaged around and filled from a backup', async ([cause, options]) => {
  const box = sandbox()
  const [broken, key] = [
    box.write('broken.car', await carOf(notes(40), { ...options, revision: 2 })),
    box.write('key', KEY_HEX),
  ]
  const whole = box.write('whole.car', await carOf(notes(40), { revision: 2 }))
  for (const args of [
    ['import', broken],
    ['list', '--db', broken],
    ['get', NOTE, 'n07', '--db', broken],
    ['diff', whole, broken],
  ]) {
    expect(await box.fails(2, ...args)).toContain(`${NOTE}/n07: the record's block ${cause}`)
  }
  expect(existsSync(box.db)).toBe(false)
  expect(await box.json('diff', whole, broken, '--salvage')).toMatchObject([
    { action: 'missing', rkey: 'n07' },
  ])

  expect((await box.cli('import', broken, '--salvage')).err).toContain(`lost: ${NOTE}/n07`)
  expect(await box.json('info')).toMatchObject({ records: 39, tombstones: 0, gaps: 1 })
  expect(await box.fails(4, 'export', box.path('out.car'), '--signing-key', key)).toMatch(/--allow-gaps/)
  await box.ok('export', box.path('out.car'), '--signing-key', key, '--allow-gaps')

  const backup = box.write(
    'backup.car',
    await carOf({ ...notes(40), [`${NOTE}/gone`]: note('since deleted'), [`${NOTE}/n08`]: note('old') }),
  )
  expect(await box.json('import', backup, '--fill-gaps')).toEqual({
    created: 1,
    updated: 0,
    deleted: 0,
    gaps: [],
  })
  expect(await box.json('status')).toEqual([])
  await box.ok('export', box.path('repaired.car'))
  expect(await box.json('diff', whole, box.path('repaired.car'))).toEqual([])
})

test('a lost subtree stays a gap until a backup proves to hold it', async () => {
  const records = notes(200)
  const { nodes } = await blocksOf(records)
  for (const index of [0, 3, nodes.length - 2, nodes.length - 1]) {
    const box = sandbox()
    await box.ok(
      'import',
      box.write(
        'broken.car',
        await carOf(
          records,
          without(({ nodes }) => nodes[index]),
        ),
      ),
      '--salvage',
    )
    const held = await box.cids()
    const lost = Object.keys(records).find((key) => !held[key])
    const older = Object.fromEntries(Object.entries(records).filter(([key]) => key !== lost))
    expect(
      (await box.json('import', box.write('older.car', await carOf(older)), '--fill-gaps')).gaps,
    ).toHaveLength(1)
    expect((await box.cli('verify')).status).toBe(1)
    expect(
      await box.json('import', box.write('whole.car', await carOf(records)), '--fill-gaps'),
    ).toMatchObject({ created: 1, gaps: [] })
    await box.ok('verify')
  }
})

test('a partial snapshot deletes nothing', async () => {
  const box = sandbox()
  await box.ok('import', box.write('a.car', await carOf(notes(40))))
  const fewer = Object.entries(notes(40))
    .slice(5)
    .with(0, [`${NOTE}/n05`, note('changed')])
  await box.ok(
    'import',
    box.write('b.car', await carOf(fewer, { revision: 2, ...without(({ leaves }) => leaves[0]) })),
    '--salvage',
  )
  expect(await box.json('info')).toMatchObject({ records: 40, tombstones: 0 })
})

const LEAF = encodeRecord(note('leaf'))
const link = (block) => block && { $link: cidOf(block) }
const onLayer = (layer, count) =>
  Object.keys(notes(400))
    .filter((key) => layerOf(key) === layer)
    .slice(0, count)
const entry = (key, { p = 0, t = null } = {}) => ({
  k: Buffer.from(key).subarray(p),
  p,
  t: link(t),
  v: link(LEAF),
})
const node = (entries, left = null) => encodeRecord({ e: entries, l: link(left) })
const shared = (a, b) => [...a].findIndex((character, at) => character !== b[at])
const [low, higher] = onLayer(0, 2)
const top = onLayer(1, 9).at(-1)

test.for([
  [
    'a key on the wrong layer',
    () => [node([entry(low), entry(top, { p: shared(low, top) })])],
    /belongs on layer 1/,
  ],
  [
    'keys out of order',
    () => [node([entry(higher), entry(low, { p: shared(low, higher) })])],
    /out of order/,
  ],
  [
    'a key outside its range',
    (leaf = node([entry(low)])) => [leaf, node([entry(top, { t: leaf })])],
    /out of order/,
  ],
  ['incomplete prefix compression', () => [node([entry(low), entry(higher)])], /prefix compression/],
  ['a prefix from nowhere', () => [node([entry(low, { p: 3 })])], /shares more bytes/],
  ['an empty root above the tree', (leaf = node([entry(low)])) => [leaf, node([], leaf)], /not needed/],
  ['an empty leaf', (leaf = node([])) => [leaf, node([entry(top)], leaf)], /not needed/],
  ['a node without its null link', () => [encodeRecord({ e: [entry(low)] })], /missing, unsorted or padded/],
  [
    'a node linked twice',
    (leaf = node([entry(low)])) => [leaf, node([entry(top, { t: leaf })], leaf)],
    /linked twice/,
  ],
  ['a reserved key', () => [node([entry('__repobase__/state')])], /reserved/],
  ['too many entries', () => [node(Array(5000).fill(entry(low)))], /the limit is 4096/],
  [
    'too many levels',
    () =>
      Array(200)
        .fill()
        .reduce((chain) => [...chain, node([], chain.at(-1))], [node([entry(low)])]),
    /more than 64 deep/,
  ],
])('a tree with %s is refused, though its hashes and signature hold', async ([, nodesOf, message]) => {
  const box = sandbox()
  const car = box.write('a.car', await carOfNodes(nodesOf(), [LEAF]))
  const verdict = await box.cli('verify', car)
  expect([verdict.status, verdict.out]).toEqual([1, expect.stringMatching(message)])
  await box.fails(2, 'import', car)
  await box.ok('import', car, '--salvage')
  await box.ok('mst', car, '--salvage')
})

test('verify reports every fault, and mentions extras without failing', async () => {
  const box = sandbox()
  const stray = encodeRecord(note('stray'))
  const extras = await box.json(
    'verify',
    box.write('a.car', await carOf(notes(3), { alter: (blocks) => [...blocks, blocks[0], stray] })),
  )
  expect(extras).toMatchObject({
    ok: true,
    notes: [expect.stringMatching(/1 extra copy/), expect.stringMatching(/1 unreachable/)],
  })

  const records = {
    'plain/a': {},
    [`${NOTE}/a b`]: note(''),
    [`${NOTE}/float`]: note(1.5),
    [`${NOTE}/blob`]: note({ $type: 'blob' }),
    [`${NOTE}/z`]: note('z'),
  }
  const car = await carOf(records, {
    alter: (blocks, { leaves }) => [...blocks.filter((block) => block !== leaves[3]), [stray, LEAF]],
  })
  const { problems } = await verify(box.write('b.car', car))
  expect(problems.map(({ kind, place }) => `${kind} ${place}`).sort()).toEqual([
    `hash ${cidOf(stray)}`,
    `missing ${NOTE}/z`,
    `path ${NOTE}/a b`,
    'path plain/a',
    `record ${NOTE}/blob`,
    `record ${NOTE}/float`,
  ])
})

test('verify notices a store that was changed behind its back', async () => {
  const box = sandbox()
  await box.ok('import', box.write('a.car', await carOf(notes(5))))
  await box.ok('kv', 'delete', `${NOTE}/n2`, '--force')
  expect(await box.cli('verify')).toMatchObject({
    status: 1,
    out: expect.stringMatching(/no longer give the root/),
  })
})

test('what is not a repo is called so, and what lost its commit fails verify', async () => {
  const box = sandbox()
  expect(await box.fails(2, 'verify', box.write('a.car', pack(LEAF, [LEAF])))).toMatch(
    /valid CAR but not a repo/,
  )
  expect(
    await box.fails(2, 'import', box.write('b.car', '{"error":"RepoTakendown","message":"Gone"}')),
  ).toMatch(/RepoTakendown: Gone/)
  expect(
    (
      await box.cli(
        'verify',
        box.write(
          'c.car',
          await carOf(
            notes(3),
            without(({ commit }) => commit),
          ),
        ),
      )
    ).status,
  ).toBe(1)
  const huge = Buffer.concat([await carOf(notes(1)), Buffer.from('ffffffff7f', 'hex')])
  expect(await box.fails(2, 'import', box.write('d.car', huge))).toMatch(
    /a block claims .* bytes, and the limit/,
  )
})

test('random damage never crashes a reader, nor passes an altered record as proven', async () => {
  const random = seeded(7)
  const records = notes(60)
  const { nodes, leaves } = await blocksOf(records)
  const whole = await carOf(records)
  const mutate = (bytes) => {
    const copy = Buffer.from(bytes)
    for (let times = 1 + random.below(3); times > 0; times--) {
      copy[random.below(copy.length)] = random.pick([random.below(256), 0xff, 0x9b, 0xf6, 0])
    }
    return copy
  }
  const outcomes = new Set()
  for (let round = 0; round < 1500; round++) {
    // Damage that is hashed and signed again gets past the hashes to the reader of nodes.
    const signed = round % 3 === 0
    const bytes = signed ? await carOfNodes([...nodes, mutate(random.pick(nodes))], leaves) : mutate(whole)
    try {
      const source = await openSnapshot(bytes, { salvage: true })
      outcomes.add((await verify(source)).ok)
      for (const entry of signed ? [] : await collect(source.pages())) {
        expect(entry.bytes).toEqual(encodeRecord(records[entry.key]))
      }
      await collect(
        diff(await openSnapshot(whole, { lazy: true }), await openSnapshot(bytes, { lazy: true })),
      )
    } catch (error) {
      if (!(error instanceof RepobaseError)) throw error
      outcomes.add(error.code)
    }
  }
  expect([...outcomes]).toEqual(expect.arrayContaining([false, 'damaged', 'invalid_input']))
})
