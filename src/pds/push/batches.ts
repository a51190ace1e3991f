import { NONE } from '../../repo/entry.js'
import { splitKey } from '../../repo/keys.js'
import type { PendingEdit } from '../../repo/query/query.js'
import { recordJson } from '../../formats/json/rows.js'

export const POINTS = { create: 3, update: 2, delete: 1 } as const

/** What one `applyWrites` takes. The bytes leave room for the DID and the commit around the writes. */
export const BATCH_LIMITS = { writes: 200, bytes: 1_000_000 - 2200 } as const

/** Writes that must travel in one batch. */
export type Group = PendingEdit[]

export interface WriteBatch {
  groups: Group[]
  edits: PendingEdit[]
  /** Each write as JSON. */
  writes: string[]
  points: number
}

/** Cuts groups into requests as large as a PDS takes, and into smaller ones once it has refused one. */
export class Batcher {
  #maxWrites: number = BATCH_LIMITS.writes
  #maxBytes: number = BATCH_LIMITS.bytes

  /** The first batch of `queue`, which has at least its first group. */
  next(queue: readonly Group[]): WriteBatch {
    const batch: WriteBatch = { groups: [], edits: [], writes: [], points: 0 }
    const cids = new CidLedger()
    let bytes = 0
    for (const group of queue) {
      const writes = group.map(writeJson)
      bytes += sizeOf(writes)
      const isSafe = cids.admits(group)
      const fits = bytes <= this.#maxBytes && batch.edits.length + group.length <= this.#maxWrites
      if (batch.groups.length > 0 && !(isSafe && fits)) break
      batch.groups.push(group)
      batch.edits.push(...group)
      batch.writes.push(...writes)
      for (const { action } of group) batch.points += POINTS[action]
    }
    return batch
  }

  tooLarge({ writes }: WriteBatch): void {
    this.#maxBytes = sizeOf(writes) / 2
  }

  /** Halving a refused batch ends at the group that the server objects to. */
  refused({ edits }: WriteBatch): void {
    this.#maxWrites = Math.floor(edits.length / 2)
  }
}

/**
 * The record CIDs that a batch adds and removes. Given one on both sides, the reference PDS deletes a
 * block that its tree still links to, and answers that all went well.
 */
export class CidLedger {
  readonly #added = new Set<string>()
  readonly #removed = new Set<string>()

  /** Enters the writes, and says whether no CID is on both sides yet. */
  admits(group: Group): boolean {
    return group.every(({ base, cid }) => {
      if (cid !== NONE) this.#added.add(cid)
      if (base !== NONE) this.#removed.add(base)
      return !this.#removed.has(cid) && !this.#added.has(base)
    })
  }
}

/** The server applies it only if its latest commit is `swapCommit`. */
export function bodyOf({ writes }: WriteBatch, did: string, swapCommit: string, validate = true): string {
  // To a PDS, `validate: true` would mean that every collection must have a schema.
  const fields = JSON.stringify({ repo: did, swapCommit, validate: validate ? undefined : false })
  return `${fields.slice(0, -1)},"writes":[${writes.join()}]}`
}

export function writeJson({ action, entry }: PendingEdit): string {
  const fields = JSON.stringify({ $type: `com.atproto.repo.applyWrites#${action}`, ...splitKey(entry.key) })
  return entry.bytes ? `${fields.slice(0, -1)},"value":${recordJson(entry.bytes)}}` : fields
}

export function sizeOf(writes: readonly string[]): number {
  return writes.reduce((bytes, write) => bytes + Buffer.byteLength(write) + 1, 0)
}
