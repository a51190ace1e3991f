import { expect, test } from 'vitest'
import { getBlock } from '../../src/atproto/car/blocks.js'
import { MemoryBlocks } from '../../src/atproto/car/indexed-blocks.js'
import { readCar } from '../../src/atproto/car/reader.js'
import { cidOf, digestOf } from '../../src/atproto/cid.js'
import { MstBuilder } from '../../src/atproto/mst/builder.js'
import { findPath } from '../../src/atproto/mst/path.js'
import { walkMst } from '../../src/atproto/mst/walk.js'
import { openSnapshot } from '../../src/index.js'
import { blocksOf, NOTE, notes, pack } from '../support/cars.js'
import { seeded } from '../support/random.js'
import { collect } from '../support/sandbox.js'

const keys = Object.keys(notes(2000))
const { commit, data, nodes, leaves } = await blocksOf(notes(2000))

function storeOf(contents) {
  const blocks = new MemoryBlocks()
  for (const content of contents) blocks.put(content)
  return blocks
}

function walkAll(blocks) {
  const proven = []
  const result = walkMst(blocks, data, { onEntry: (entry) => entry.isProven() && proven.push(entry.key) })
  return { proven, ...result }
}

test.for([1, 2, 3, 4])('a walk puts every key in a gap or proves it (%i)', (seed) => {
  const random = seeded(seed)
  const lost = new Set([...nodes.slice(0, -1), ...leaves].filter(() => random.chance(0.03)))
  const partial = storeOf([...nodes, ...leaves].filter((block) => !lost.has(block)))
  const { proven, gaps } = walkAll(partial)
  const hidden = gaps.flatMap(
    (gap) => gap.key ?? keys.filter((key) => key > (gap.after ?? '') && key < (gap.before ?? '~')),
  )
  expect(hidden).toEqual(keys.filter((key) => !proven.includes(key)))
  expect(gaps.some((gap) => gap.layer >= 0)).toBe(true)
  for (const key of keys.filter(() => random.chance(0.05))) {
    const isKnown = proven.includes(key) || gaps.some((gap) => gap.key === key)
    expect(findPath(partial, data, key).proof).toBe(isKnown ? 'present' : 'unproven')
  }
})

test('a path proves that a key is absent', () => {
  const { proof, nodes: path } = findPath(storeOf(nodes), data, `${NOTE}/n0100x`)
  expect([proof, path[0]]).toEqual(['absent', data])
})

test('the upper keys and the subtrees between them give the root again', () => {
  const tree = new MstBuilder()
  walkMst(storeOf(nodes), data, {
    enter: ({ layer, digest }) => layer === null || layer >= 2 || (tree.addSubtree(digest, layer), false),
    onEntry: ({ key, digest, layer }) => tree.add(key, digest, layer),
  })
  expect(tree.finish()).toBe(data)
})

test('of the copies of a block, an intact one is found', () => {
  const [a, b, c] = leaves
  const { blocks } = readCar(pack(commit, [[a, b], a, [a, c], [b, c]]))
  expect([getBlock(blocks, cidOf(a)), getBlock(blocks, digestOf(a))]).toEqual([a, a])
  expect([getBlock(blocks, cidOf(b)), getBlock(blocks, cidOf(c)), blocks.repeated]).toEqual([
    undefined,
    undefined,
    2,
  ])
})

test('a CAR that only lacks blocks opens, and is refused when it is read', async () => {
  const source = await openSnapshot(pack(commit, [commit, ...nodes, ...leaves.slice(1)]))
  expect(await source.tree.gaps()).toEqual([{ key: keys[0], cid: cidOf(leaves[0]) }])
  await expect(source.get([keys[5]])).rejects.toMatchObject({ code: 'damaged' })
  await expect(collect(source.pages())).rejects.toMatchObject({ code: 'damaged' })
  const changed = pack(commit, [commit, ...nodes, ...leaves.slice(1), [leaves[0], leaves[1]]])
  await expect(openSnapshot(changed)).rejects.toMatchObject({ code: 'damaged' })
})

test('any range of a CAR comes in order, either way', async () => {
  const source = await openSnapshot(pack(commit, [commit, ...nodes, ...leaves]))
  const random = seeded(5)
  for (let round = 0; round < 60; round++) {
    const prefix = random.pick(keys).slice(0, -random.below(6) || undefined)
    const startAfter = random.pick([undefined, 'a', 'z', random.pick(keys), keys[499], keys[500]])
    const reverse = random.chance(0.5)
    const isPast = (key) => !startAfter || (reverse ? key < startAfter : key > startAfter)
    const wanted = keys.filter((key) => key.startsWith(prefix) && isPast(key))
    const found = await collect(source.pages({ prefix, startAfter, reverse }))
    expect(found.map(({ key }) => key)).toEqual(reverse ? wanted.reverse() : wanted)
  }
  const asked = ['a/a', keys[0], keys[499], keys[500], `${keys[500]}x`, keys[1999], 'z/z']
  expect((await source.get(asked)).map(({ key }) => key)).toEqual(asked.filter((key) => keys.includes(key)))
})
