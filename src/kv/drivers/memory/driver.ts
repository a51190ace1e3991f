import { compareKeys } from '../../../key-order.js'
import { PAGE } from '../../../limits.js'
import { type Clock, SECOND } from '../../../time.js'
import { splitScopedName } from '../../checks.js'
import { type Driver, type Frozen, type Selection, Turns, type View, type Writer } from '../../driver.js'
import type { OpenOptions } from '../../open.js'
import type { Entry } from '../../types.js'
import type { AccessPolicy } from './heat.js'
import { type Entries, isLive, Shelf } from './shelf.js'

const NOTHING = new Shelf()

export class MemoryDriver implements Driver {
  readonly sweepInterval = 30 * SECOND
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
      () => shelf.entries,
      now,
      (key) => shelf.read(key, now),
    )
  }

  read<T>(namespace: string, work: (view: Frozen) => Promise<T>): Promise<T> {
    const entries = (this.#shelves.get(namespace) ?? NOTHING).entries.clone()
    return work(
      viewOf(
        () => entries,
        this.#clock(),
        (key) => entries.get(key),
      ),
    )
  }

  write<T>(namespace: string, work: (writer: Writer) => Promise<T>): Promise<T> {
    return this.#turns.take(async () => {
      const shelf = this.#shelves.get(namespace) ?? new Shelf(this.#policy(namespace))
      const now = this.#clock()
      const staged = new Map<string, Entry | undefined>()
      let version = shelf.version

      const find = (key: string): Entry | undefined =>
        staged.has(key) ? staged.get(key) : shelf.byKey.get(key)

      // Only a transaction that scans after writing pays for a copy of the tree's changed paths.
      let draft: Entries | undefined
      const mirror = (entry: Entry | undefined, key: string): unknown =>
        entry ? draft?.set(key, entry) : draft?.delete(key)
      const stage = (key: string, entry?: Entry): void => void mirror(staged.set(key, entry).get(key), key)
      const current = (): Entries => {
        if (!draft && staged.size > 0) {
          draft = shelf.entries.clone()
          staged.forEach(mirror)
        }
        return draft ?? shelf.entries
      }

      const result = await work({
        ...viewOf(current, now, find),
        put: async (writes) => {
          for (const { key, value, contentType, metadata, expiresAt } of writes) {
            const old = find(key)
            stage(key, {
              key,
              value: Buffer.from(value),
              contentType,
              metadata: Object.isFrozen(metadata) ? metadata : Object.freeze({ ...metadata }),
              expiresAt,
              version: ++version,
              createdAt: isLive(old, now) ? old.createdAt : now,
              updatedAt: now,
            })
          }
          return version - writes.length + 1
        },
        remove: async (keys) => keys.forEach((key) => stage(key)),
        clear: async () =>
          current()
            .keysArray()
            .forEach((key) => stage(key)),
      })

      this.#shelves.set(namespace, shelf)
      shelf.version = version
      for (const [key, entry] of staged) {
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

function viewOf(entries: () => Entries, now: number, find: (key: string) => Entry | undefined): Frozen {
  const copy = (entry: Entry): Entry => ({ ...entry, value: Buffer.from(entry.value) })

  function* select({ from, to, contentType }: Selection, reverse: boolean): Generator<Entry> {
    for (const [key, entry] of reverse
      ? entries().entriesReversed(to, undefined, to !== undefined)
      : entries().entries(from)) {
      if (reverse ? compareKeys(key, from) < 0 : to !== undefined && compareKeys(key, to) >= 0) return
      if (isLive(entry, now) && (contentType ?? entry.contentType) === entry.contentType) yield entry
    }
  }

  return {
    now,
    get: async (keys) =>
      keys
        .map(find)
        .filter((entry) => isLive(entry, now))
        .map(copy),
    page: async (request) => {
      const page: Entry[] = []
      let bytes = 0
      for (const entry of select(request, request.reverse)) {
        if (page.push(copy(entry)) === request.limit || (bytes += entry.value.length) >= PAGE.bytes) break
      }
      return page
    },
    measure: async (selection) => {
      const size = { count: 0, bytes: 0 }
      for (const entry of select(selection, false)) {
        size.count++
        size.bytes += entry.value.length
      }
      return size
    },
  }
}
