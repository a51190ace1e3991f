import { join } from 'node:path'
import { expect, test } from 'vitest'
import { cidOf, digestOf } from '../../src/atproto/cid.js'
import {
  encodeRecord,
  generateKey,
  LIMITS,
  openSnapshot,
  readSigningKey,
  RepobaseError,
  verify,
} from '../../src/index.js'
import { blocksOf, DID, note, NOTE, notes, pack, rev, signer } from '../support/cars.js'
import { commitBetween, frameOf, link } from '../support/frames.js'
import { seeded } from '../support/random.js'
import { collect, DATA, noData, sandbox } from '../support/sandbox.js'

const FIRST = notes(20)
const SECOND = { ...FIRST, [`${NOTE}/n03`]: note('changed'), [`${NOTE}/new`]: note('new') }
const THIRD = Object.fromEntries(Object.entries(SECOND).slice(1))
const BODIES = [await commitBetween(FIRST, SECOND, 2), await commitBetween(SECOND, THIRD, 3)]
const FRAMES = BODIES.map((body) => frameOf('#commit', body))

const open = (pieces, options) =>
  openSnapshot(Buffer.concat(pieces.map((piece) => Buffer.from(piece))), options)
const verdictOn = async (pieces, options) => verify(await open(pieces, { salvage: true }), options)
const altered = (fields) => [frameOf('#commit', { ...BODIES[0], ...fields })]
const withBlocks = (root, blocks) => altered({ commit: link(cidOf(root)), blocks: pack(root, blocks) })

const TYPE = 'com.atproto.sync.subscribeRepos#commit'
const line = (value) => `${JSON.stringify(value)}\n`
test.for([
  ['frames', (body) => frameOf('#commit', body)],
  ['frames with line breaks', (body) => Buffer.concat([frameOf('#commit', body), Buffer.from('\n')])],
  [
    "goat's JSON",
    (payload) => line({ type: 'identity', payload: { seq: 1 } }) + line({ type: 'commit', payload }),
  ],
  ['typed JSON', (body) => line({ $type: TYPE, ...body })],
  ['messages', (body) => line({ $type: 'message', payload: { $type: TYPE, ...body } })],
  ['bare JSON', (body) => line({ ...body, commit: body.commit.$link, blocks: body.blocks.$bytes })],
])('commits as %s verify, and read as events', async ([, print]) => {
  const pieces = BODIES.map(print)
  expect(await verdictOn(pieces, { key: signer.didKey })).toMatchObject({
    ok: true,
    commits: 2,
    signature: 'valid',
    notes: [],
  })
  for (const from of [undefined, 'firehose']) {
    const source = await open(pieces, { from })
    expect(source).toMatchObject({ kind: 'firehose', events: true, head: { did: DID, rev: rev(3) } })
    expect((await collect(source.pages())).map(({ key, bytes, facts }) => [key, bytes, facts.seen])).toEqual([
      [`${NOTE}/n00`, null, rev(3)],
      [`${NOTE}/n03`, encodeRecord(note('changed')), rev(2)],
      [`${NOTE}/new`, encodeRecord(note('new')), rev(2)],
    ])
  }
})

test('the signature of every commit is checked', async () => {
  const { didKey } = await readSigningKey(await generateKey())
  expect(await verdictOn(FRAMES, { key: didKey })).toMatchObject({
    signature: 'invalid',
    problems: [{ place: 'seq 2' }, { place: 'seq 3' }],
  })
})

test('too few blocks are a fault of the operations', async () => {
  const { commit, nodes } = await blocksOf(SECOND, { revision: 2 })
  const records = [note('changed'), note('new')].map(encodeRecord)
  expect((await verdictOn(withBlocks(commit, [commit, ...records]))).problems).toMatchObject([
    { kind: 'operation', place: `seq 2, ${NOTE}/n03`, message: expect.stringMatching(/too few blocks/) },
    { kind: 'operation', place: `seq 2, ${NOTE}/new` },
  ])
  const lacksRecord = withBlocks(commit, [commit, ...nodes, records[0]])
  expect((await verdictOn(lacksRecord)).problems).toMatchObject([
    { kind: 'operation', place: `seq 2, ${NOTE}/new` },
  ])
  await expect(open(lacksRecord)).rejects.toMatchObject({ reason: 'salvageable' })
  await expect(open([line({ type: 'commit', payload: { ...BODIES[0], blocks: null } })])).rejects.toThrow(
    /no "blocks"/,
  )
})

test('a create that is left out is named from its record, in a frame that stands alone', async () => {
  const { problems } = await verdictOn(altered({ ops: BODIES[0].ops.slice(0, 1) }))
  expect(problems).toMatchObject([{ kind: 'operation', place: `seq 2, ${NOTE}/new` }])
})

test('operations on one key are undone last to first', async () => {
  const [update, create] = BODIES[0].ops
  const brief = [
    { action: 'create', path: `${NOTE}/brief`, cid: create.cid },
    { action: 'delete', path: `${NOTE}/brief`, cid: null, prev: create.cid },
  ]
  expect((await verdictOn(altered({ ops: [brief[0], update, create, brief[1]] }))).problems).toEqual([])
  expect((await verdictOn(altered({ ops: [brief[1], update, create, brief[0]] }))).ok).toBe(false)
})

test('without prevData, the operations are only compared with the tree', async () => {
  const ops = BODIES[0].ops.map((operation) => ({ ...operation, prev: undefined }))
  expect(await verdictOn(altered({ prevData: undefined, ops }))).toMatchObject({
    ok: true,
    notes: [expect.stringMatching(/1 commit had no prevData/)],
  })
  expect((await verdictOn(altered({ ops }))).problems[0].message).toMatch(/no usable "prev"/)
})

test('a commit that rests on another tree, or shares its rev, does not follow on', async () => {
  const forks = [await commitBetween(FIRST, THIRD, 3), await commitBetween(FIRST, THIRD, 2)]
  const [other, twin] = await Promise.all(
    forks.map((body) => verdictOn([FRAMES[0], frameOf('#commit', body)])),
  )
  expect(other.notes).toEqual([expect.stringMatching(/^seq 3 does not follow on from seq 2: its prevData/)])
  expect(twin.notes).toEqual([expect.stringMatching(/same rev/)])
})

test('error and info frames are counted', async () => {
  const error = [encodeRecord({ op: -1 }), encodeRecord({ error: 'ConsumerTooSlow' })]
  expect((await open([frameOf('#info', { name: 'OutdatedCursor' }), ...FRAMES, ...error])).notes).toEqual([
    'passed over 1 error frame: ConsumerTooSlow',
    'passed over 1 info frame: OutdatedCursor',
  ])
})

test('a frame that is cut is named, and a salvage goes on with the next', async () => {
  for (const length of [5, 20, 200, 1000]) {
    const pieces = [FRAMES[0].subarray(0, length), FRAMES[1], FRAMES[1].subarray(0, length / 2)]
    await expect(open(pieces)).rejects.toMatchObject({ reason: 'salvageable' })
    const { problems, commits } = await verdictOn(pieces)
    expect([problems.length, commits], `${length}`).toEqual([2, 1])
  }
})

test('a frame past the limit is refused, and a file of false starts is given up', async () => {
  const large = frameOf('#commit', { blocks: new Uint8Array(LIMITS.frameBytes) })
  await expect(open([large])).rejects.toThrow(/byte 0: .*larger than the limit/)
  const start = Buffer.concat([encodeRecord({ op: 1, t: '#commit' }), Buffer.from('9a7fffffff', 'hex')])
  const { faults } = await open([Buffer.alloc(2e6, start)], { salvage: true })
  expect(faults.at(-1).message).toMatch(/nothing after it was read/)
  expect(faults.length).toBeLessThan(100)
})

test('frames are read the same however a pipe divides them', async () => {
  const bytes = Buffer.concat([...FRAMES, ...FRAMES, FRAMES[0].subarray(0, 300), ...FRAMES])
  for (const size of [1, 50, 5000]) {
    const chunks = async function* () {
      for (let start = 0; start < bytes.length; start += size) yield bytes.subarray(start, start + size)
    }
    expect(await verify(await openSnapshot(chunks(), { salvage: true }))).toEqual(await verdictOn([bytes]))
  }
})

const PARTS = await blocksOf(SECOND, { revision: 2 })
const ROUNDS = Number(process.env.REPOBASE_FUZZ ?? 600)
const ODD_VALUES = [
  null,
  0,
  -1,
  '',
  'x',
  true,
  [],
  [[]],
  {},
  { toString: 1 },
  { $bytes: 'AA' },
  BODIES[1].commit,
  BODIES[1].blocks,
]

/** Changes bytes of a frame, or a field of its body, or a tree node, whose hashes are then mended. */
async function mutant(random) {
  const spoil = (original) => {
    const bytes = Buffer.from(original)
    const at = random.below(bytes.length)
    if (random.chance(0.2)) {
      return Buffer.concat([bytes.subarray(0, at), bytes.subarray(at + 1 + random.below(40))])
    }
    bytes[at] = random.chance(0.5) ? random.below(256) : bytes[at] ^ (1 << random.below(8))
    return bytes
  }
  if (random.chance(0.5)) return spoil(FRAMES[0])
  if (random.chance(0.5)) {
    const body = structuredClone(BODIES[0])
    const holder = random.pick([body, ...body.ops])
    holder[random.pick(Object.keys(holder))] = random.pick(ODD_VALUES)
    return frameOf('#commit', body)
  }
  const { nodes, commit } = PARTS
  const mended = [...nodes, commit].map((block) => Buffer.from(block))
  const first = random.below(nodes.length)
  mended[first] = spoil(nodes[first])
  for (const [index, block] of nodes.entries()) {
    if (block.equals(mended[index])) continue
    for (const parent of mended.slice(index + 1)) {
      const at = parent.indexOf(digestOf(block), 0, 'latin1')
      if (at >= 0) parent.write(digestOf(mended[index]), at, 'latin1')
    }
  }
  return withBlocks(mended.at(-1), [...mended, ...PARTS.leaves])[0]
}

test(
  'random damage never crashes the reader, nor passes a changed record',
  { timeout: 60_000 + ROUNDS * 10 },
  async () => {
    const random = seeded(16)
    const contentOf = async (source) => (await collect(source.pages())).map(({ key, bytes }) => [key, bytes])
    const original = await contentOf(await open([FRAMES[0]]))
    let failed = 0
    for (let round = 0; round < ROUNDS; round++) {
      const source = await open([await mutant(random)], { salvage: true }).catch((error) => {
        expect(error).toBeInstanceOf(RepobaseError)
      })
      const verdict = source && (await verify(source, { key: round % 2 ? undefined : signer.didKey }))
      if (!verdict?.ok) failed++
      else if (verdict.signature === 'valid' && verdict.notes.length === 0) {
        expect(await contentOf(source)).toEqual(original)
      }
      source?.close()
    }
    expect(failed).toBeGreaterThan(ROUNDS * 0.8)
  },
)

test.skipIf(noData)('evidence/commit.frame verifies, and hidden-delete.frame does not', async () => {
  const box = sandbox()
  const path = (name) => join(DATA, 'evidence', name)
  for (const document of ['plc-data.json', 'describe-repo.json']) {
    expect(await box.json('verify', path('commit.frame'), '--did-doc', path(document))).toMatchObject({
      signature: 'valid',
    })
  }
  expect(await box.cli('verify', path('hidden-delete.frame'))).toMatchObject({
    status: 1,
    out: expect.stringMatching(/^operation\tseq 7/),
  })
})
