import { compareKeys } from '../../../key-order.js'
import type { Entry } from '../../types.js'
import { type AccessPolicy, Heat } from './heat.js'
import { SortedMap } from './sorted-map.js'

export type Entries = SortedMap<string, Entry>

export function isLive(entry: Entry | undefined, now: number): entry is Entry {
  return entry !== undefined && (entry.expiresAt === null || entry.expiresAt > now)
}

/** The committed entries of one namespace, with their order of expiry and, in a cache, of heat. */
export class Shelf {
  version = 0
  readonly entries: Entries = new SortedMap(undefined, compareKeys)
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

  set(entry: Entry, now: number): void {
    const old = this.entries.get(entry.key)
    if (old?.expiresAt) this.#expiring.delete(old)
    if (entry.expiresAt) this.#expiring.set(entry, undefined)
    if (!isLive(old, now)) this.#heat?.created(entry.key, now)
    this.entries.set(entry.key, entry)
  }

  delete(key: string): void {
    const old = this.entries.get(key)
    if (old?.expiresAt) this.#expiring.delete(old)
    this.#heat?.forget(key)
    this.entries.delete(key)
  }

  /** Counts a read of a live entry, and returns it with the expiry that it has now. */
  touch(entry: Entry, now: number): Entry {
    this.#heat?.read(entry.key, now)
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

  /** Removes one entry other than `written` if the shelf is over capacity, and says why that one. */
  evict(written: string, now: number): 'ttl' | 'capacity' | undefined {
    if (!this.#heat || this.entries.size <= this.#policy.capacity!) return undefined
    if (this.expire(now)) return 'ttl'
    this.delete(this.#heat.coldest(written))
    return 'capacity'
  }
}
