import { compareKeys } from '../../../base/key-order.js'
import { HOUR } from '../../../base/time.js'
import { SortedMap } from './sorted-map.js'

/** Makes a namespace of the memory driver a cache. Times are in milliseconds. */
export interface AccessPolicy {
  /** A read moves a key's expiry to this long from now, if that is later. */
  slideTtl?: number
  /** The most live keys; a put beyond it evicts the coldest. */
  capacity?: number
  /** How fast reads are forgotten. An hour unless given. */
  halfLife?: number
}

interface Usage {
  key: string
  reads: number
  /** The last read, or the creation. */
  time: number
  rank: number
}

/**
 * Keys from coldest to hottest. Heat is `reads * 2^(-age / halfLife)`; its logarithm, less a term
 * that all keys share, is a rank that time does not change, so a key moves only when it is read.
 */
export class Heat {
  readonly #halfLife: number
  readonly #usage = new Map<string, Usage>()
  readonly #order = new SortedMap<Usage, undefined>(undefined, (a, b) =>
    a.rank === b.rank ? a.time - b.time || compareKeys(a.key, b.key) : a.rank - b.rank,
  )

  constructor(halfLife = HOUR) {
    this.#halfLife = halfLife
  }

  created(key: string, now: number): void {
    this.#place(key, 0, now)
  }

  read(key: string, now: number): void {
    this.#place(key, this.#usage.get(key)!.reads + 1, now)
  }

  forget(key: string): void {
    const usage = this.#usage.get(key)
    if (usage) this.#order.delete(usage)
    this.#usage.delete(key)
  }

  coldest(except: string): string {
    const first = this.#order.minKey()!
    return (first.key === except ? this.#order.nextHigherKey(first)! : first).key
  }

  #place(key: string, reads: number, time: number): void {
    this.forget(key)
    const usage = { key, reads, time, rank: Math.log2(reads) + time / this.#halfLife }
    this.#usage.set(key, usage)
    this.#order.set(usage, undefined)
  }
}
