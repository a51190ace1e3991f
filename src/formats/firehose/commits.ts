import { type BlockStore, getBlock } from '../../atproto/car/blocks.js'
import { IndexedBlocks } from '../../atproto/car/indexed-blocks.js'
import { type CommitEvent, readCommitEvent } from '../../atproto/commit-event.js'
import { type Commit, commitProblems, readCommit } from '../../atproto/commit.js'
import type { Fields } from '../../atproto/value/encode.js'
import { sliceOf } from '../../base/byte-source.js'
import { Spool } from '../../base/spool.js'
import type { SignedTree } from '../../repo/source.js'
import type { Snapshot } from '../snapshot.js'
import type { Sorter } from '../unsigned/sorter.js'

/**
 * Gives an account's events their commits. The latest becomes the head, and its tree is read from the blocks
 * of them all, so that a repo which holds the rest can complete it.
 */
export function withCommits(events: Snapshot, sorter: Sorter, account: number): Snapshot {
  function* commits(): Generator<CommitEvent> {
    for (const json of sorter.commits(account)) yield eventOf(json)
  }
  const latest = sorter.latestCommit(account)
  const commit = latest === undefined ? undefined : commitOf(eventOf(latest))
  if (!commit) return { ...events, commits }

  let spool: Spool | undefined
  let blocks: BlockStore | undefined
  const tree: SignedTree = {
    root: commit.data,
    get blocks() {
      spool ??= new Spool()
      blocks ??= gatherBlocks(commits(), spool)
      return blocks
    },
    async gaps() {
      const { CarSource } = await import('../car/source.js')
      const car = { root: commit.cid, blocks: tree.blocks, foreign: 0 }
      return (await CarSource.open(events.name, 'car', car, {})).tree.gaps()
    },
  }
  const head = { ...events.head, rev: commit.rev, commit: commit.bytes }
  return { ...events, head, tree, commits, close: () => spool?.close() }
}

function eventOf(json: string): CommitEvent {
  return readCommitEvent(JSON.parse(json) as Fields)
}

/** Undefined unless it is there, is sound, and is the one that the event describes. */
function commitOf({ car, commit: cid, did, rev }: CommitEvent): Commit | undefined {
  const block = getBlock(car.blocks, cid)
  const commit = block && readCommit(Buffer.from(block))
  return commit?.did === did && commit.rev === rev && commitProblems(commit).length === 0 ? commit : undefined
}

function gatherBlocks(events: Iterable<CommitEvent>, spool: Spool): BlockStore {
  const all = new IndexedBlocks({ read: (position, length) => sliceOf(spool.read(position, length)) })
  for (const { car } of events) {
    for (let number = 0; number < car.blocks.size; number++) {
      const block = car.blocks.load(number)
      if (!block.isIntact()) continue
      all.add(block.words, block.cidAt, spool.size, block.end - block.cidAt)
      spool.append(block.bytes.subarray(block.cidAt, block.end))
    }
  }
  return all
}
