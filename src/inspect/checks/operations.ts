import { binaryCid, type BlockStore, findBlock } from '../../atproto/car/blocks.js'
import { cidOfDigest, digestOfCid } from '../../atproto/cid.js'
import type { CommitEvent, Operation } from '../../atproto/commit-event.js'
import type { Fault } from '../../atproto/fault.js'
import { findPath } from '../../atproto/mst/path.js'
import { PartialTree } from '../../atproto/mst/undo.js'
import { walkMst } from '../../atproto/mst/walk.js'
import { firstFew } from '../../base/wording.js'

/** An event, with the keys that it is about. */
export function placeWithKeys({ place, operations }: CommitEvent): string {
  return operations?.length ? `${place}, ${firstFew(operations.map(({ key }) => key))}` : place
}

/**
 * Checks that the operations of a commit are what its tree shows, and that undoing them gives `prevData`.
 * `allBlocks`, those of the whole capture, serve only to name the keys that a failure is about.
 */
export function checkOperations(event: CommitEvent, root: string, allBlocks: () => BlockStore): Fault[] {
  const { place, prevData, car } = event
  const tree = new PartialTree(car.blocks, root)
  if (tree.faults.length > 0) {
    return tree.faults.map((fault) => ({ ...fault, place: `${place}, ${fault.place}` }))
  }
  const faultAt = (where: string, message: string): Fault => ({ kind: 'operation', place: where, message })

  const faults: Fault[] = []
  /** What each key had before the operations that have been undone so far. */
  const before = new Map<string, string | null>()
  for (const operation of event.operations!.toReversed()) {
    const { key, prev } = operation
    const held = before.has(key) ? before.get(key) : recordAt(car.blocks, root, key, tree)
    const problem = mismatch(operation, held, prevData !== null)
    if (problem) faults.push(faultAt(`${place}, ${key}`, problem))
    // An event without prevData need not say what it replaced, which leaves an earlier operation unchecked.
    before.set(key, operation.action === 'create' ? null : (prev ?? ANY))
  }
  if (faults.length > 0 || prevData === null) return faults.reverse()

  const undone = tree.rootWith(
    new Map([...before].map(([key, cid]) => [key, cid === null ? null : digestOfCid(cid)])),
  )
  if (undone.root === prevData) return []
  if (undone.lacking) {
    const message = `there are too few blocks to undo the operations: the tree node ${undone.lacking.cid} is missing`
    return [faultAt(placeWithKeys(event), message)]
  }
  const failure = `undoing the operations gives the root ${undone.root}, but prevData is ${prevData}`
  const keys = unexplainedKeys(event, root, tree, before, allBlocks())
  if (keys.length === 0) {
    return [faultAt(placeWithKeys(event), `${failure}; an operation is left out or wrong, or prevData is`)]
  }
  return keys.map((key) =>
    faultAt(`${place}, ${key}`, `the operations do not tell how this key changed: ${failure}`),
  )
}

/** Stands for a record whose CID is not known. */
const ANY = 'any'

/** The CID under a key, null if there is none, or undefined if the blocks do not show it. */
function recordAt(
  blocks: BlockStore,
  root: string,
  key: string,
  tree?: PartialTree,
): string | null | undefined {
  const leaf = tree?.leaves.get(key)
  if (leaf) return cidOfDigest(leaf.digest)
  const { proof, cid = null } = findPath(blocks, root, key)
  return proof === 'unproven' ? undefined : cid
}

/** `held` is what the key has after the operation. */
function mismatch(
  { action, cid, prev }: Operation,
  held: string | null | undefined,
  mustUndo: boolean,
): string | undefined {
  if (held === undefined) return `there are too few blocks to check this ${action}`
  if (action === 'delete' && held !== null) return 'it is said to be deleted, but the tree still has it'
  if (action !== 'delete' && held === null) {
    return `it is said to be ${action}d, but the tree does not have it`
  }
  if (held !== cid && held !== ANY) {
    return `the ${action} names the record ${cid}, but the tree has ${held ?? 'none'}`
  }
  if (action === 'create') return prev === null ? undefined : 'a create cannot have a "prev"'
  if (!mustUndo) return undefined
  if (prev === null || !binaryCid(prev)) return `the ${action} has no usable "prev", so it cannot be undone`
  return undefined
}

/** The keys that are seen to differ between the tree before and the one that undoing gives. */
function unexplainedKeys(
  { car, prevData }: CommitEvent,
  root: string,
  tree: PartialTree,
  before: ReadonlyMap<string, string | null>,
  allBlocks: BlockStore,
): string[] {
  const candidates = new Set([...before.keys(), ...tree.leaves.keys()])
  walkMst(allBlocks, prevData!, {
    enter: ({ cid }) => !tree.nodes.has(cid),
    onEntry: ({ key }) => void candidates.add(key),
  })
  const named = new Set([...before.keys()].map((key) => tree.leaves.get(key)?.digest))
  return [...candidates].filter((key) => {
    const undone = before.has(key) ? before.get(key) : recordAt(allBlocks, root, key, tree)
    const actual = recordAt(allBlocks, prevData!, key)
    if (undone !== undefined && actual !== undefined) return undone !== actual
    // A server sends only the records that the commit wrote.
    const digest = tree.leaves.get(key)?.digest
    return digest !== undefined && !named.has(digest) && findBlock(car.blocks, digest) >= 0
  })
}
