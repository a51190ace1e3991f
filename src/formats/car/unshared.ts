import { type BlockStore, findBlock } from '../../atproto/car/blocks.js'
import { cidOf } from '../../atproto/cid.js'
import { commitProblems, readCommit } from '../../atproto/commit.js'
import type { RepoEntry } from '../../repo/entry.js'
import type { Source } from '../../repo/source.js'
import { listRecords } from './check.js'
import { TreeEntries } from './entries.js'

type Pages = AsyncIterable<RepoEntry[]>

/**
 * The records of two signed trees outside the subtrees that both have, which need no walking or hashing.
 * Undefined if the two differ in any block that those records do not explain: one may be damaged.
 */
export function unsharedParts(a: Source, b: Source): [Pages, Pages] | undefined {
  if (!a.tree || !b.tree || a.signed !== 'complete' || b.signed !== 'complete') return undefined
  const [twinsOfA, twinsOfB] = findTwins(a.tree.blocks, b.tree.blocks)
  const first = unsharedPart(a, twinsOfA)
  const second = first && unsharedPart(b, twinsOfB)
  if (!second || first.skipped.length !== second.skipped.length) return undefined
  const skipsMatch = first.skipped.every((block, at) => twinsOfA[block] === second.skipped[at])
  return skipsMatch ? [first.pages, second.pages] : undefined
}

function unsharedPart(
  { tree, head }: Source,
  twins: Int32Array,
): { pages: Pages; skipped: number[] } | undefined {
  const { blocks, root } = tree!
  const skipped: number[] = []
  const marks = new Uint8Array(blocks.size)
  const { records, faults } = listRecords(blocks, root, marks, ({ block }) => {
    const isShared = block >= 0 && twins[block] >= 0
    if (isShared) skipped.push(block)
    return !isShared
  })
  marks[findBlock(blocks, cidOf(head.commit!))] = 1
  const isExplained = twins.every((twin, block) => twin >= 0 || marks[block] !== 0)
  if (!isExplained || faults.length > 0 || commitProblems(readCommit(head.commit!)!).length > 0) {
    return undefined
  }
  return { pages: new TreeEntries(blocks, head.rev).pages(records), skipped }
}

/** For each block of each store, the block of the other with the same CID and bytes, or -1. */
function findTwins(a: BlockStore, b: BlockStore): [Int32Array, Int32Array] {
  const ofA = new Int32Array(a.size).fill(-1)
  const ofB = new Int32Array(b.size).fill(-1)
  for (let number = 0; number < a.size; number++) {
    const block = a.load(number)
    const twin = b.find(block.words, block.cidAt)
    if (twin < 0) continue
    const { bytes, start, end } = b.load(twin)
    if (block.bytes.compare(bytes, start, end, block.start, block.end) !== 0) continue
    ofA[number] = twin
    ofB[twin] = number
  }
  return [ofA, ofB]
}
