import type { Entry, Write } from '../../types.js'
import { type Entries, isLive, type Shelf } from './committed.js'
import type { Contents } from './reader.js'

/** The writes of one transaction, laid over a shelf that they do not touch. */
export class Draft implements Contents {
  /** Undefined for a key that was removed. */
  readonly staged = new Map<string, Entry | undefined>()
  version: number
  readonly #shelf: Shelf
  /** Only a transaction that scans after writing pays for this copy. */
  #copy: Entries | undefined

  constructor(shelf: Shelf) {
    this.#shelf = shelf
    this.version = shelf.version
  }

  get entries(): Entries {
    if (!this.#copy && this.staged.size > 0) {
      this.#copy = this.#shelf.entries.clone()
      for (const [key, entry] of this.staged) this.stage(key, entry)
    }
    return this.#copy ?? this.#shelf.entries
  }

  find(key: string): Entry | undefined {
    return (this.staged.has(key) ? this.staged : this.#shelf.byKey).get(key)
  }

  put(writes: readonly Write[], now: number): number {
    for (const { key, value, contentType, metadata, expiresAt } of writes) {
      const old = this.find(key)
      this.stage(key, {
        key,
        value: Buffer.from(value),
        contentType,
        metadata: Object.isFrozen(metadata) ? metadata : Object.freeze({ ...metadata }),
        expiresAt,
        version: ++this.version,
        createdAt: isLive(old, now) ? old.createdAt : now,
        updatedAt: now,
      })
    }
    return this.version - writes.length + 1
  }

  stage(key: string, entry: Entry | undefined): void {
    this.staged.set(key, entry)
    if (entry) this.#copy?.set(key, entry)
    else this.#copy?.delete(key)
  }
}
