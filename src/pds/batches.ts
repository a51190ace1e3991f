import { splitKey } from '../repo/keys.js'
import type { PendingEdit } from '../repo/query.js'
import { recordJson } from '../snapshot/rows.js'
import { POINTS } from './plan.js'

export interface WriteBatch {
  edits: PendingEdit[]
  /** For `applyWrites`. */
  body: string
  points: number
}

/** Cuts writes into requests as large as a PDS takes, and into smaller ones once it has refused one. */
export class Batcher {
  #maxWrites = 200
  #maxBytes = 1_000_000

  /** The first batch of `edits`, which the server applies only if its latest commit is `swapCommit`. */
  next(did: string, swapCommit: string, edits: readonly PendingEdit[]): WriteBatch {
    const opening = `{"repo":${JSON.stringify(did)},"swapCommit":${JSON.stringify(swapCommit)},"writes":[`
    const writes: string[] = []
    let bytes = opening.length + 1
    let points = 0
    for (const edit of edits.slice(0, this.#maxWrites)) {
      const write = writeJson(edit)
      if ((bytes += Buffer.byteLength(write) + 1) > this.#maxBytes && writes.length > 0) break
      writes.push(write)
      points += POINTS[edit.action]
    }
    return { edits: edits.slice(0, writes.length), body: `${opening}${writes.join()}]}`, points }
  }

  tooLarge({ body }: WriteBatch): void {
    this.#maxBytes = Buffer.byteLength(body) / 2
  }

  /** Halving a refused batch ends at the record that the server objects to. */
  refused({ edits }: WriteBatch): void {
    this.#maxWrites = Math.ceil(edits.length / 2)
  }
}

function writeJson({ action, entry }: PendingEdit): string {
  const fields = JSON.stringify({ $type: `com.atproto.repo.applyWrites#${action}`, ...splitKey(entry.key) })
  return entry.bytes ? `${fields.slice(0, -1)},"value":${recordJson(entry.bytes)}}` : fields
}
