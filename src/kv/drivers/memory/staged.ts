import type { Entry, Write } from '../../types.js'
import { type Entries, isLive, type CommittedEntries } from './committed.js'
import type { Contents } from './reader.js'

/** The writes of one transaction, laid over the committed entries, which they do not touch. */
export class StagedWrites implements Contents {
  /** Undefined for a key that was removed. */
  readonly writes = new Map<string, Entry | undefined>()
  version: number
  readonly #committed: CommittedEntries
  /** Only a transaction that scans after writing pays for this copy. */
  #copy: Entries | undefined

  constructor(committed: CommittedEntries) {
    this.#committed = committed
    this.version = committed.version
  }

  get entries(): Entries {
    if (!this.#copy && this.writes.size > 0) {
      this.#copy = this.#committed.entries.clone()
      for (const [key, entry] of this.writes) this.#stage(key, entry)
    }
    return this.#copy ?? this.#committed.entries
  }

  find(key: string): Entry | undefined {
    return this.writes.has(key) ? this.writes.get(key) : this.#committed.byKey.get(key)
  }

  put(writes: readonly Write[], now: number): number {
    for (const { key, value, contentType, metadata, expiresAt } of writes) {
      const old = this.find(key)
      this.#stage(key, {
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

  remove(keys: readonly string[]): void {
    for (const key of keys) this.#stage(key, undefined)
    this.version++
  }

  #stage(key: string, entry: Entry | undefined): void {
    this.writes.set(key, entry)
    if (entry) this.#copy?.set(key, entry)
    else this.#copy?.delete(key)
  }
}
