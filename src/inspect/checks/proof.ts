import { findBlock, getBlock } from '../../atproto/car/blocks.js'
import { type Commit, commitProblems } from '../../atproto/commit.js'
import { describeGap, type Fault } from '../../atproto/fault.js'
import { findPath, type KeyPath } from '../../atproto/mst/path.js'
import { lossOf, walkMst } from '../../atproto/mst/walk.js'
import { isDid } from '../../atproto/syntax.js'
import { newEntry, NO_FACTS, type RepoEntry } from '../../repo/entry.js'
import { parseRecordPath, recordKey } from '../../repo/keys.js'
import type { SignedTree, Source } from '../../repo/source.js'

export interface Proof {
  proof: KeyPath['proof']
  problems: Fault[]
  /** The record, if it is present. */
  entry?: RepoEntry
}

/** Checks the commit, the nodes on the path to one record, and that record. Nothing else is looked at. */
export function checkProof({ blocks, root }: SignedTree, commit: Commit, record: string): Proof {
  const { did, collection, rkey } = parseRecordPath(record)
  const key = recordKey(collection, rkey)
  const problems = commitFaults(commit, commit.cid)
  if (isDid(did) && did !== commit.did) {
    problems.push({
      kind: 'commit',
      place: commit.cid,
      message: `the commit is of ${commit.did}, not of ${did}`,
    })
  }

  const { proof, nodes, cid } = findPath(blocks, root, key)
  // A misshapen tree could hold the key on another path.
  problems.push(...walkMst(blocks, root, { enter: (link) => nodes.includes(link.cid) }).faults)
  const bytes = cid === undefined ? undefined : getBlock(blocks, cid)
  if (cid !== undefined && !bytes) {
    problems.push({ ...lossOf(findBlock(blocks, cid), "the record's block"), place: key })
  }
  if (problems.length > 0) return { proof: 'unproven', problems }
  return { proof, problems, entry: bytes && newEntry(key, bytes, NO_FACTS) }
}

export function commitFaults(commit: Commit, place: string): Fault[] {
  return commitProblems(commit).map((problem) => ({
    kind: 'commit',
    place,
    message: `in the commit, ${problem}`,
  }))
}

/** What a partial repo lacks: records whose keys are known, and subtrees, whose keys are not. */
export interface Missing {
  records: number
  subtrees: number
}

/** Takes out of `problems` those that only say that a part of the tree is not there, and counts them. */
export async function setMissingAside(
  source: Source,
  problems: Fault[],
): Promise<{ problems: Fault[]; missing: Missing }> {
  const places = new Map<string, keyof Missing>()
  for (const gap of (await source.gaps?.()) ?? []) {
    if ('key' in gap) places.set(gap.key, 'records')
    else places.set(gap.cid, 'subtrees').set(describeGap(gap), 'subtrees')
  }
  const missing = { records: 0, subtrees: 0 }
  const others = problems.filter(({ kind, place }) => {
    const what = kind === 'missing' ? places.get(place) : undefined
    if (what) missing[what]++
    return !what
  })
  return { problems: others, missing }
}
