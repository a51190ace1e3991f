import { compareKeys } from '../../../base/key-order.js'
import { type Clock, SECOND } from '../../../base/time.js'
import { splitScopedName } from '../../checks.js'
import type { ConsistentReader, Driver, NamespaceReader, NamespaceWriter } from '../../driver.js'
import { Mutex } from '../../locks.js'
import type { OpenOptions } from '../../options.js'
import { StagedWrites } from './staged.js'
import type { AccessPolicy } from './heat.js'
import { CommittedEntries } from './committed.js'
import { readerOf } from './reader.js'

const NOTHING = new CommittedEntries()

export class MemoryDriver implements Driver {
  readonly sweepInterval = 30 * SECOND
  readonly store = Symbol()
  readonly #options: OpenOptions
  readonly #clock: Clock
  readonly #namespaces = new Map<string, CommittedEntries>()
  readonly #writeLock = new Mutex()

  constructor(options: OpenOptions) {
    this.#options = options
    this.#clock = options.clock ?? Date.now
  }

  reader(namespace: string): NamespaceReader {
    const committed = this.#namespaces.get(namespace) ?? NOTHING
    const now = this.#clock()
    return readerOf(
      {
        get entries() {
          return committed.entries
        },
        version: committed.version,
        find: (key) => committed.read(key, now),
      },
      now,
    )
  }

  read<T>(namespace: string, work: (reader: ConsistentReader) => Promise<T>): Promise<T> {
    const committed = this.#namespaces.get(namespace) ?? NOTHING
    const entries = committed.entries.clone()
    return work(
      readerOf({ entries, version: committed.version, find: (key) => entries.get(key) }, this.#clock()),
    )
  }

  write<T>(namespace: string, work: (writer: NamespaceWriter) => Promise<T>): Promise<T> {
    return this.#writeLock.run(async () => {
      const committed = this.#namespaces.get(namespace) ?? new CommittedEntries(this.#policy(namespace))
      const now = this.#clock()
      const staged = new StagedWrites(committed)
      const result = await work({
        ...readerOf(staged, now),
        put: async (writes) => staged.put(writes, now),
        remove: async (keys) => staged.remove(keys),
        clear: async () => staged.remove(staged.entries.keysArray()),
      })

      this.#namespaces.set(namespace, committed)
      committed.version = staged.version
      for (const [key, entry] of staged.writes) {
        if (entry) committed.set(entry, now)
        else committed.delete(key)
        const cause = committed.evict(key, now)
        if (cause) this.#options.onEvict?.(namespace, cause)
      }
      return result
    })
  }

  async namespaces(): Promise<string[]> {
    return [...this.#namespaces.keys()].sort(compareKeys)
  }

  sweep(limit: number): Promise<string[]> {
    return this.#writeLock.run(async () => {
      const removed: string[] = []
      for (const [namespace, committed] of this.#namespaces) {
        while (removed.length < limit && committed.expire(this.#clock())) removed.push(namespace)
      }
      return removed
    })
  }

  evicts(namespace: string): boolean {
    return Boolean(this.#policy(namespace)?.capacity)
  }

  async close(): Promise<void> {
    this.#namespaces.clear()
  }

  #policy(namespace: string): AccessPolicy | undefined {
    return this.#options.access?.get(splitScopedName(namespace).name)
  }
}
