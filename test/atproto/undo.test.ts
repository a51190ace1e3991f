import { cidForRecord, MemoryBlockstore, MST } from '@atproto/repo'
import { expect, test } from 'vitest'
import { binaryCid, findBlock } from '../../src/atproto/car/blocks.js'
import { MemoryBlocks } from '../../src/atproto/car/indexed-blocks.js'
import { digestAt } from '../../src/atproto/cid.js'
import { layerOf } from '../../src/atproto/mst/node.js'
import { findPath } from '../../src/atproto/mst/path.js'
import { PartialTree } from '../../src/atproto/mst/undo.js'

const VALUES = [null, await cidForRecord({ n: 1 }), await cidForRecord({ n: 2 })]
const DIGESTS = VALUES.map((cid) => cid && digestAt(binaryCid(cid.toString()), 0))

/** Keys in order, on the given layers. */
function keysOn(layers) {
  return layers.map((layer, position) => {
    let number = 0
    while (layerOf(`k/${position}-${number}`) !== layer) number++
    return `k/${position}-${number}`
  })
}

/** Every tree in which each key has one of the first `states` values, as the reference library builds it. */
async function everyTree(keys, states) {
  const blocks = new MemoryBlocks()
  const trees = []
  for (let number = 0; number < states ** keys.length; number++) {
    const values = keys.map((_, index) => Math.floor(number / states ** index) % states)
    let tree = await MST.create(new MemoryBlockstore())
    for (const [index, key] of keys.entries()) {
      if (values[index]) tree = await tree.add(key, VALUES[values[index]])
    }
    const { root, blocks: own } = await tree.getUnstoredBlocks()
    for (const { cid, bytes } of own.entries()) if (findBlock(blocks, cid.toString()) < 0) blocks.put(bytes)
    const numbersOf = (cids) => cids.map((cid) => findBlock(blocks, cid.toString()))
    const paths = keys.map((key) => numbersOf(findPath(blocks, root.toString(), key).nodes))
    trees.push({ root: root.toString(), values, paths, nodes: numbersOf(own.cids()) })
  }
  return { blocks, trees }
}

function undo(blocks, shown, keys, older, newer) {
  const some = {
    size: blocks.size,
    load: (number) => blocks.load(number),
    find: (cid, at) => (shown.has(blocks.find(cid, at)) ? blocks.find(cid, at) : -1),
  }
  const changed = [...keys.keys()].filter((index) => older.values[index] !== newer.values[index])
  const changes = new Map(changed.map((index) => [keys[index], DIGESTS[older.values[index]]]))
  return new PartialTree(some, newer.root).rootWith(changes)
}

/** The nodes that the older tree lacks, and those that show each changed key to be there or not. */
function fewestNodes(older, newer) {
  const paths = newer.paths.filter((_, index) => older.values[index] !== newer.values[index])
  return new Set([...newer.nodes.filter((node) => !older.nodes.includes(node)), ...paths.flat()])
}

test.for([
  [[0, 1, 0, 2, 0, 1, 0], 2],
  [[1, 0, 3, 0, 2, 0], 2],
  [[0, 2, 0, 1], 3],
])(
  'every pair of trees with keys on the layers %j is undone from the fewest nodes',
  async ([layers, states]) => {
    const keys = keysOn(layers)
    const { blocks, trees } = await everyTree(keys, states)
    for (const older of trees) {
      const roots = trees.map((newer) => undo(blocks, fewestNodes(older, newer), keys, older, newer).root)
      expect(roots).toEqual(trees.map(() => older.root))
    }
  },
)

test('with any node fewer, undoing says that it lacks one', async () => {
  const keys = keysOn([0, 1, 2, 0, 1])
  const { blocks, trees } = await everyTree(keys, 2)
  for (const older of trees) {
    for (const newer of trees) {
      const needed = fewestNodes(older, newer)
      for (const node of needed) {
        const fewer = new Set([...needed].filter((other) => other !== node))
        const { root, lacking } = undo(blocks, fewer, keys, older, newer)
        expect(root).not.toBe(older.root)
        expect(findBlock(blocks, lacking.cid)).toBe(node)
      }
    }
  }
})
