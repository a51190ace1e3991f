import type { BlockStore } from '../../atproto/car/blocks.js'
import type { Fault, Gap } from '../../atproto/fault.js'
import { CHANGED, INTACT, type TreeEntry, type TreeVisitor, walkMst } from '../../atproto/mst/walk.js'
import { collectionProblem, rkeyProblem } from '../../atproto/syntax.js'
import { isWritableKey, splitKey } from '../../repo/keys.js'
import { RecordList, RunWriter } from './record-list.js'
import { continueSurvey, newSurvey, startSurvey, type Survey } from './survey.js'

/** The records of a tree that are proven by their hashes, and all that is wrong with it. */
export interface TreeContent {
  records: RecordList
  faults: Fault[]
  gaps: Gap[]
  /** As `walkMst` leaves them. */
  marks: Uint8Array
}

/**
 * Checks every block and a tree. A second thread hashes the blocks while this one walks the tree as if
 * all were intact. If one turns out not to be, the tree is walked again.
 */
export class TreeCheck {
  readonly survey: Survey
  readonly #blocks: BlockStore
  readonly #elsewhere: Promise<void> | undefined

  /** The second thread starts at once. */
  constructor(blocks: BlockStore, withTypes: boolean) {
    this.#blocks = blocks
    this.survey = newSurvey(blocks, withTypes)
    this.#elsewhere = startSurvey(blocks, this.survey)
  }

  async finish(root: string): Promise<TreeContent> {
    const blocks = this.#blocks
    const { states } = this.survey
    const hopeful = listRecords(blocks, root, new Uint8Array(blocks.size).fill(INTACT))
    continueSurvey(blocks, this.survey)
    await this.#elsewhere
    const content = states.includes(CHANGED) ? listRecords(blocks, root, Uint8Array.from(states)) : hopeful
    blocks.shrink?.()
    return content
  }
}

/** Walks a tree on this thread, and hashes the blocks that it reads, unless `marks` tells their state. */
export function listRecords(
  blocks: BlockStore,
  root: string,
  marks: Uint8Array,
  enter?: TreeVisitor['enter'],
): TreeContent {
  const lister = new Lister()
  const onEntry = (entry: TreeEntry): void => lister.add(entry)
  const { faults, recordFaults, gaps, isSorted } = walkMst(blocks, root, { enter, onEntry }, marks)
  const runs = lister.runs.finish()
  return {
    records: isSorted ? new RecordList(runs) : RecordList.sorting(runs),
    faults: [...faults, ...lister.badPaths, ...recordFaults],
    gaps,
    marks,
  }
}

/** 1 for the characters of a TID, and the other digits. */
const TID_LIKE = new Uint8Array(256).fill(1, 0x30, 0x3a).fill(1, 0x61, 0x7b)

class Lister {
  readonly runs = new RunWriter()
  readonly badPaths: Fault[] = []
  /** Of the key just before, or -1 if it was not listed. */
  #lastLength = -1
  /** Of the last key that was listed, or Infinity if its syntax is wrong. */
  #collectionLength = Infinity

  add(entry: TreeEntry): void {
    const key = entry.keyBytes
    const shared = this.#lastLength < 0 ? 0 : entry.sharedBytes
    const isListed = this.#isLikeLast(key, shared) ? entry.isProven() : this.#takeUnlike(entry)
    this.#lastLength = isListed ? key.length : -1
    if (isListed) this.runs.add(key, shared, entry.block)
  }

  /** A valid key stays valid when the end of its rkey turns into a TID's characters. That saves a string. */
  #isLikeLast(key: Buffer, shared: number): boolean {
    if (shared <= this.#collectionLength || key.length !== this.#lastLength) return false
    for (let at = shared; at < key.length; at++) if (TID_LIKE[key[at]] === 0) return false
    return true
  }

  /** Says whether the entry is to be listed. */
  #takeUnlike(entry: TreeEntry): boolean {
    const { key } = entry
    if (!isWritableKey(key)) {
      this.badPaths.push({
        kind: 'path',
        place: key,
        message: 'the key is reserved, or is not collection/rkey',
      })
      return false
    }
    const { collection, rkey } = splitKey(key)!
    const isValid = !collectionProblem(collection) && !rkeyProblem(rkey)
    this.#collectionLength = isValid ? collection.length : Infinity
    this.runs.setCollection(isValid ? collection : null)
    return entry.isProven()
  }
}
