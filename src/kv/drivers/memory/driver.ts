import { compareKeys } from '../../../base/key-order.js'
import { type Clock, SECOND } from '../../../base/time.js'
import { splitScopedName } from '../../checks.js'
import { type Driver, type Frozen, Turns, type View, type Writer } from '../../driver.js'
import type { OpenOptions } from '../../open.js'
import { Draft } from './staged.js'
import type { AccessPolicy } from './heat.js'
import { Shelf } from './committed.js'
import { viewOf } from './reader.js'

const NOTHING = new Shelf()

export class MemoryDriver implements Driver {
  readonly sweepInterval = 30 * SECOND
  readonly store = Symbol()
  readonly #options: OpenOptions
  readonly #clock: Clock
  readonly #shelves = new Map<string, Shelf>()
  readonly #turns = new Turns()

  constructor(options: OpenOptions) {
    this.#options = options
    this.#clock = options.clock ?? Date.now
  }

  view(namespace: string): View {
    const shelf = this.#shelves.get(namespace) ?? NOTHING
    const now = this.#clock()
    return viewOf(
      {
        get entries() {
          return shelf.entries
        },
        find: (key) => shelf.read(key, now),
      },
      now,
    )
  }

  read<T>(namespace: string, work: (view: Frozen) => Promise<T>): Promise<T> {
    const entries = (this.#shelves.get(namespace) ?? NOTHING).entries.clone()
    return work(viewOf({ entries, find: (key) => entries.get(key) }, this.#clock()))
  }

  write<T>(namespace: string, work: (writer: Writer) => Promise<T>): Promise<T> {
    return this.#turns.take(async () => {
      const shelf = this.#shelves.get(namespace) ?? new Shelf(this.#policy(namespace))
      const now = this.#clock()
      const draft = new Draft(shelf)
      const remove: Writer['remove'] = async (keys) => keys.forEach((key) => draft.stage(key, undefined))
      const result = await work({
        ...viewOf(draft, now),
        put: async (writes) => draft.put(writes, now),
        remove,
        clear: () => remove(draft.entries.keysArray()),
      })

      this.#shelves.set(namespace, shelf)
      shelf.version = draft.version
      for (const [key, entry] of draft.staged) {
        if (entry) shelf.set(entry, now)
        else shelf.delete(key)
        const cause = shelf.evict(key, now)
        if (cause) this.#options.onEvict?.(namespace, cause)
      }
      return result
    })
  }

  async namespaces(): Promise<string[]> {
    return [...this.#shelves.keys()].sort(compareKeys)
  }

  sweep(limit: number): Promise<string[]> {
    return this.#turns.take(async () => {
      const removed: string[] = []
      for (const [namespace, shelf] of this.#shelves) {
        while (removed.length < limit && shelf.expire(this.#clock())) removed.push(namespace)
      }
      return removed
    })
  }

  evicts(namespace: string): boolean {
    return Boolean(this.#policy(namespace)?.capacity)
  }

  async close(): Promise<void> {
    this.#shelves.clear()
  }

  #policy(namespace: string): AccessPolicy | undefined {
    return this.#options.access?.get(splitScopedName(namespace).name)
  }
}
