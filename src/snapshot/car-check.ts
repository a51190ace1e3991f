import type { Car } from '../atproto/car.js'
import { formatCid } from '../atproto/cid.js'
import { type Commit, commitProblems, readCommit } from '../atproto/commit.js'
import type { Fault, Gap } from '../atproto/fault.js'
import { lossOf, TreeWalk, type WalkOptions } from '../atproto/mst-reader.js'
import { RepobaseError } from '../errors.js'
import { compareKeys } from '../key-order.js'
import { isWritableKey } from '../repo/keys.js'

/** The commit at the root of a CAR, or why it is lost. Throws if the root is something else. */
export function findCommit(car: Car): Commit | Fault {
  const block = car.findCid(car.root)
  const loss = lossOf(car, block, 'the commit')
  if (loss && (block >= 0 || car.size > 0 || car.foreign === 0))
    return { ...loss, place: formatCid(car.root) }
  const commit = loss ? undefined : readCommit(Buffer.from(car.content(block)))
  if (commit) return commit
  throw new RepobaseError(
    'invalid_input',
    'it is a valid CAR but not a repo: its root is not an atproto commit',
  )
}

/** The records of a CAR that are proven by their hashes, in key order, and all that is wrong with it. */
export interface CarContent {
  keys: string[]
  blocks: number[]
  faults: Fault[]
  gaps: Gap[]
  /** 1 for each block that the commit reaches. */
  used: Uint8Array
}

/** Checks the commit and what it reaches, less the subtrees that `onNode` leaves out. */
export function checkTree(car: Car, commit: Commit, onNode?: WalkOptions['onNode']): CarContent {
  let keys: string[] = []
  let blocks: number[] = []
  const missing = new Map<number, string>()
  const tree = new TreeWalk(car, commit.data, {
    onNode,
    onKey(key, cid, block) {
      if (block < 0) missing.set(keys.length, car.cidAt(cid))
      keys.push(key)
      blocks.push(block)
    },
  })
  const { gaps, nodes: used } = tree
  const faults: Fault[] = [
    ...(car.fault ? [car.fault] : []),
    ...commitProblems(commit).map((problem): Fault => ({
      kind: 'commit',
      place: commit.cid,
      message: `in the commit, ${problem}`,
    })),
    ...tree.faults,
  ]

  used[car.findCid(car.root)] = 1
  let kept = 0
  keys.forEach((key, index) => {
    const block = blocks[index]
    const loss = lossOf(car, block, "the record's block")
    if (block >= 0) used[block] = 1
    if (loss) {
      faults.push({ ...loss, place: key })
      if (isWritableKey(key)) gaps.push({ key, cid: missing.get(index) ?? car.cidAt(car.cids[block]) })
    } else if (isWritableKey(key)) {
      keys[kept] = key
      blocks[kept++] = block
    } else
      faults.push({ kind: 'path', place: key, message: 'the key is reserved, or is not collection/rkey' })
  })
  keys.length = blocks.length = kept

  if (tree.faults.some((fault) => fault.kind === 'tree')) {
    const sorted = [...new Map(keys.map((key, index) => [key, blocks[index]]))].sort(([a], [b]) =>
      compareKeys(a, b),
    )
    keys = sorted.map(([key]) => key)
    blocks = sorted.map(([, block]) => block)
  }
  return { keys, blocks, faults, gaps, used }
}

/** Also hashes the blocks that the commit does not reach. */
export function checkCar(car: Car, commit: Commit): CarContent {
  const content = checkTree(car, commit)
  for (let block = 0; block < car.size; block++) {
    const loss = content.used[block] ? undefined : lossOf(car, block, 'a block outside the tree')
    if (loss) content.faults.push({ ...loss, place: car.cidAt(car.cids[block]) })
  }
  return content
}
