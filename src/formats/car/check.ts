import type { Car } from '../../atproto/car/car.js'
import { formatCid } from '../../atproto/cid.js'
import { type Commit, commitProblems, readCommit } from '../../atproto/commit.js'
import type { Fault, Gap } from '../../atproto/fault.js'
import { lossOf, TreeWalk, type WalkOptions } from '../../atproto/mst/reader.js'
import { RepobaseError } from '../../base/errors.js'
import { compareKeys } from '../../base/key-order.js'
import { isWritableKey } from '../../repo/keys.js'
import type { Keys } from '../../repo/sorted-entries.js'
import { KeyList } from './key-list.js'

/** The commit at the root of a CAR, or why it is lost. Throws if the root is something else. */
export function findCommit(car: Car): Commit | Fault {
  const block = car.findCid(car.root)
  const loss = lossOf(car, block, 'the commit')
  if (loss && (block >= 0 || car.size > 0 || car.foreign === 0)) {
    return { ...loss, place: formatCid(car.root) }
  }
  const commit = loss ? undefined : readCommit(Buffer.from(car.content(block)))
  if (commit) return commit
  throw new RepobaseError(
    'invalid_input',
    'it is a valid CAR but not a repo: its root is not an atproto commit',
  )
}

/** The records of a CAR that are proven by their hashes, in key order, and all that is wrong with it. */
export interface CarContent {
  keys: Keys
  blocks: Int32Array
  faults: Fault[]
  gaps: Gap[]
  /** 1 for each block that the commit reaches. */
  used: Uint8Array
}

/** No entry of a node is shorter than the link to its record. */
const LEAST_ENTRY_BYTES = 41

/** Checks the commit and what it reaches, less the subtrees that `onNode` leaves out. */
export function checkTree(car: Car, commit: Commit, onNode?: WalkOptions['onNode']): CarContent {
  const cids = new Uint32Array(Math.ceil(car.bytes.length / LEAST_ENTRY_BYTES))
  const keys = new KeyList()
  const badPaths: Fault[] = []
  const tree = new TreeWalk(car, commit.data, {
    onNode,
    onKey(key, cid) {
      if (!isWritableKey(key)) {
        return void badPaths.push({
          kind: 'path',
          place: key,
          message: 'the key is reserved, or is not collection/rkey',
        })
      }
      cids[keys.length] = cid
      keys.push(key)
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
    ...badPaths,
  ]

  used[car.findCid(car.root)] = 1
  const blocks = car.index.findAll(cids.subarray(0, keys.length))
  for (let index = 0; index < blocks.length; index++) {
    const loss = lossOf(car, blocks[index], "the record's block")
    if (blocks[index] >= 0) used[blocks[index]] = 1
    if (!loss) continue
    faults.push({ ...loss, place: keys.at(index) })
    gaps.push({ key: keys.at(index), cid: car.cidAt(cids[index]) })
    blocks[index] = -1
  }
  return { ...(faults.length === 0 ? { keys, blocks } : survivors(keys, blocks)), faults, gaps, used }
}

/** Leaves out lost records, and puts right the order of a misshapen tree. */
function survivors(keys: KeyList, blocks: Int32Array): Pick<CarContent, 'keys' | 'blocks'> {
  const found = new Map<string, number>()
  blocks.forEach((block, index) => block >= 0 && found.set(keys.at(index), block))
  const sorted = [...found.keys()].sort(compareKeys)
  return { keys: sorted, blocks: Int32Array.from(sorted, (key) => found.get(key)!) }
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
