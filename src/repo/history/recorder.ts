import { PAGE } from '../../base/limits.js'
import type { Write } from '../../kv/types.js'
import type { Change } from '../change.js'
import { cidOfEntry, writesOf } from '../entry.js'
import { encodeReplaced, type Replaced } from './history.js'

/** Collects what one change set replaces, and hands it out in parts that each fit one value. */
export class Recorder {
  readonly #id: number
  readonly #at: number
  #rows: Replaced[] = []
  #bytes = 0
  #parts = 0

  constructor(id: number, at: number) {
    this.#id = id
    this.#at = at
  }

  /** Whether any part has been handed out, and so needs its log entry. */
  get hasParts(): boolean {
    return this.#parts > 0
  }

  /** Returns the parts that are full. */
  add(rows: readonly Replaced[]): Write[] {
    const full: Write[] = []
    for (const row of rows) {
      this.#rows.push(row)
      this.#bytes += row.before?.value.length ?? 0
      if (this.#rows.length >= PAGE.entries || this.#bytes >= PAGE.bytes) full.push(...this.flush())
    }
    return full
  }

  addChanges(changes: readonly Change[]): Write[] {
    const copies = writesOf(changes.flatMap(({ before }) => before ?? []))
    let next = 0
    return this.add(
      changes.map(({ key, before, after }) => ({
        key,
        before: before && copies[next++],
        cid: cidOfEntry(after),
        until: after ? after.expiresAt : 0,
      })),
    )
  }

  /** The last part, if it has any rows. */
  flush(): Write[] {
    if (this.#rows.length === 0) return []
    this.#bytes = 0
    return [encodeReplaced(this.#id, this.#parts++, this.#at, this.#rows.splice(0))]
  }
}
