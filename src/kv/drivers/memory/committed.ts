import { compareKeys } from '../../../base/key-order.js'
import type { Entry } from '../../types.js'
import { type AccessPolicy, Heat } from './heat.js'
import { SortedMap } from './sorted-map.js'

export type Entries = SortedMap<string, Entry>

export function isLive(entry: Entry | undefined, now: number): entry is Entry {
  return entry !== undefined && (entry.expiresAt === null || entry.expiresAt > now)
}

/** The committed entries of one namespace, with their order of expiry and, in a cache, of heat. */
export class CommittedEntries {
  version = 0
  readonly byKey = new Map<string, Entry>()
  #ordered: Entries = new SortedMap(undefined, compareKeys)
  /** The keys that `#ordered` lags behind on, or `all`. */
  #unordered: string[] | 'all' = []
  readonly #expiring = new SortedMap<Entry, undefined>(
    undefined,
    (a, b) => a.expiresAt! - b.expiresAt! || a.version - b.version,
  )
  readonly #policy: AccessPolicy
  readonly #heat: Heat | undefined

  constructor(policy: AccessPolicy = {}) {
    this.#policy = policy
    if (policy.capacity) this.#heat = new Heat(policy.halfLife)
  }

  /** In key order. A cache is seldom scanned, so its order waits until then, and its puts cost the same at any size. */
  get entries(): Entries {
    const lagging = this.#unordered === 'all' ? this.byKey.keys() : this.#unordered
    for (const key of lagging) this.#order(key)
    this.#unordered = []
    return this.#ordered
  }

  set(entry: Entry, now: number): void {
    const old = this.byKey.get(entry.key)
    if (old?.expiresAt) this.#expiring.delete(old)
    if (entry.expiresAt) this.#expiring.set(entry, undefined)
    if (!isLive(old, now)) this.#heat?.created(entry.key, now)
    this.byKey.set(entry.key, entry)
    this.#changed(entry.key)
  }

  delete(key: string): void {
    const old = this.byKey.get(key)
    if (old?.expiresAt) this.#expiring.delete(old)
    this.#heat?.forget(key)
    this.byKey.delete(key)
    this.#changed(key)
  }

  /** Counts a read, and returns the entry with the expiry that it then has. */
  read(key: string, now: number): Entry | undefined {
    const entry = this.byKey.get(key)
    if (!isLive(entry, now)) return undefined
    this.#heat?.read(key, now)
    const expiresAt = now + (this.#policy.slideTtl ?? 0)
    if (entry.expiresAt === null || entry.expiresAt >= expiresAt) return entry
    const extended = { ...entry, expiresAt }
    this.set(extended, now)
    return extended
  }

  /** Removes one expired entry, if there is one. */
  expire(now: number): boolean {
    const next = this.#expiring.minKey()
    if (!next || next.expiresAt! > now) return false
    this.delete(next.key)
    return true
  }

  /** Removes one entry other than `written` if the namespace is over capacity, and says why that one. */
  evict(written: string, now: number): 'ttl' | 'capacity' | undefined {
    if (!this.#heat || this.byKey.size <= this.#policy.capacity!) return undefined
    if (this.expire(now)) return 'ttl'
    this.delete(this.#heat.coldest(written))
    return 'capacity'
  }

  #changed(key: string): void {
    if (!this.#heat) return this.#order(key)
    if (this.#unordered === 'all') return
    this.#unordered.push(key)
    if (this.#unordered.length <= this.byKey.size) return
    this.#unordered = 'all'
    this.#ordered = new SortedMap(undefined, compareKeys)
  }

  #order(key: string): void {
    const entry = this.byKey.get(key)
    if (entry) this.#ordered.set(key, entry)
    else this.#ordered.delete(key)
  }
}
