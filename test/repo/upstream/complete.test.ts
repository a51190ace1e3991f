// Trees come from @atproto/repo, and a CAR has only the blocks that the older tree lacks.
import { cidForRecord, MemoryBlockstore, MST } from '@atproto/repo'
import { expect, test } from 'vitest'
import { signCommit } from '../../../src/atproto/commit.js'
import { cidOf, encodeRecord, importSource, isProven, openSnapshot, rootOf } from '../../../src/index.js'
import { complete } from '../../../src/repo/upstream/proof/complete.js'
import { outlineOf } from '../../../src/repo/upstream/proof/outline.js'
import { storedOutline } from '../../../src/repo/upstream/proof/proof.js'
import { DID, note, NOTE, pack, rev } from '../../support/cars.js'
import { keysOnLayers } from '../../support/layers.js'
import { seeded } from '../../support/random.js'
import { collect, memoryRepo } from '../../support/sandbox.js'

const noSigner = { sign: async () => new Uint8Array(64) }

/** `records` maps each key to its text. */
async function treeOf(records, revision) {
  let tree = await MST.create(new MemoryBlockstore())
  for (const [key, text] of records) tree = await tree.add(key, await cidForRecord(note(text)))
  const { root, blocks: nodes } = await tree.getUnstoredBlocks()
  const contents = [
    ...nodes.entries().map(({ bytes }) => Buffer.from(bytes)),
    ...[...records.values()].map((text) => encodeRecord(note(text))),
  ]
  const { bytes: commit } = await signCommit(DID, String(root), rev(revision), noSigner)
  return {
    records,
    root: String(root),
    commit,
    blocks: new Map(contents.map((bytes) => [cidOf(bytes), bytes])),
  }
}

function carSince(older, newer) {
  const blocks = [...newer.blocks].filter(([cid]) => !older?.blocks.has(cid)).map(([, bytes]) => bytes)
  return openSnapshot(pack(newer.commit, [newer.commit, ...blocks]))
}

async function repoOf(tree) {
  const repo = await memoryRepo()
  await importSource(repo, await carSince(undefined, tree))
  return repo
}

async function expectImport(repo, older, newer) {
  await importSource(repo, await carSince(older, newer))
  await repo.read(async (view) => {
    expect([await rootOf(view), await isProven(view)]).toEqual([newer.root, true])
    expect(await storedOutline(view)).toEqual(await outlineOf(view))
  })
}

test('every pair of subsets of seven keys on different layers gives exactly their difference', async () => {
  const keys = keysOnLayers([1, 4, 0, 5, 3, 4, 2])
  const trees = []
  for (let bits = 0; bits < 2 ** keys.length; bits++) {
    const chosen = keys.filter((_, at) => bits & (1 << at))
    trees.push(await treeOf(new Map(chosen.map((key) => [key, key])), 1))
  }
  const wrong = []
  for (const older of trees) {
    const repo = await repoOf(older)
    await repo.read(async (view) => {
      for (const newer of trees) {
        const car = await carSince(older, newer)
        const { changes } = await complete(view, car, car.tree)
        const found = (await collect(changes.pages())).map(({ key, bytes }) => [key, bytes !== null])
        const differing = keys.filter((key) => older.records.has(key) !== newer.records.has(key))
        if (String(found) !== String(differing.map((key) => [key, newer.records.has(key)]))) {
          wrong.push([older.records, newer.records])
        }
      }
    })
    await expectImport(repo, older, trees[(trees.indexOf(older) * 37 + 11) % trees.length])
  }
  expect(wrong).toEqual([])
})

test.for([0, 1, 2])(
  'large trees follow a chain of changes, twins and high keys included (seed %i)',
  async (seed) => {
    const random = seeded(seed)
    const high = keysOnLayers([4, 5, 4, 6, 4])
    const newKey = () => (random.chance(0.05) ? random.pick(high) : `${NOTE}/${random.text(5)}`)
    let older = await treeOf(new Map(Array.from({ length: 700 }, () => [newKey(), random.text(6)])), 1)
    const repo = await repoOf(older)
    for (const [round, count] of [1, 10, 300].entries()) {
      const records = new Map(older.records)
      const [keys, texts] = [[...records.keys()].sort(), [...records.values()]]
      for (const key of [random.pick(high), ...keys.splice(random.below(keys.length), count)]) {
        records.delete(key)
      }
      for (let left = count; left > 0; left--) {
        records.set(
          random.pick([newKey(), random.pick(keys)]),
          random.pick([random.text(6), random.pick(texts)]),
        )
      }
      const newer = await treeOf(records, 2 + round)
      await expectImport(repo, older, newer)
      older = newer
    }
  },
)

test('a CAR that the repo cannot complete is refused, and changes nothing', async () => {
  const texts = (change) =>
    new Map(Array.from({ length: 300 }, (_, n) => [`${NOTE}/${n}`, change[n] ?? `${n}`]))
  const [ours, older, newer] = await Promise.all(
    [{ 7: 'ours' }, {}, { 200: 'new' }].map((change, at) => treeOf(texts(change), at)),
  )
  const repo = await repoOf(ours)
  await expect(importSource(repo, await carSince(older, newer))).rejects.toMatchObject({ code: 'damaged' })
  expect(await repo.read(rootOf)).toBe(ours.root)
})
