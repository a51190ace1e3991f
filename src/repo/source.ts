import type { Gap } from '../atproto/fault.js'
import { type Reason, RepobaseError } from '../base/errors.js'
import { compareKeys, type KeyRange, spanOf } from '../base/key-order.js'
import { PAGE } from '../base/limits.js'
import type { RepoEntry } from './entry.js'

/** Whose records these are, and the signed snapshot that they rest on. */
export interface Head {
  did: string | null
  rev: string | null
  /** The block of the last signed commit. */
  commit: Buffer | null
  /** What damage hid of that snapshot. */
  gaps: Gap[]
}

export const NO_HEAD: Head = { did: null, rev: null, commit: null, gaps: [] }

export interface EntryRange extends KeyRange {
  only?: 'records' | 'tombstones'
  /** Hints, which a source may ignore: the caller wants only records that hold these bytes, or only pending edits. */
  containing?: Buffer
  pending?: boolean
  /** A hint from a caller who may stop after this many. */
  pageSize?: number
}

/** A reserved key of a StateBase, with its value as JSON text. */
export type ReservedEntry = [key: string, json: string]

/** A set of records that stands still: a store inside a transaction, or a snapshot file. */
export interface Source {
  /** For messages. */
  readonly name: string
  readonly head: Head
  /** Set for a signed snapshot. Only a complete one proves that a key it lacks was deleted. */
  readonly signed?: 'complete' | 'partial'
  /** Set for a namespace that was never written. It reads as empty, but is no evidence of anything. */
  readonly absence?: RepobaseError
  /** `keys` are distinct and in order. Absent ones are left out. */
  get(keys: readonly string[]): Promise<RepoEntry[]>
  /** Records and tombstones, in key order. */
  pages(range?: EntryRange): AsyncIterable<RepoEntry[]>
  reserved?(): AsyncIterable<ReservedEntry[]>
}

/** A source, or a repo that can give one. */
export type Readable = Source | { read<T>(work: (source: Source) => Promise<T>): Promise<T> }

export function reading<T>(from: Readable, work: (source: Source) => Promise<T>): Promise<T> {
  return 'read' in from ? from.read(work) : work(from)
}

export function checkWritten({ absence }: Source): void {
  if (absence) throw absence
}

export function checkSameDid(
  ours: string | null,
  theirs: string | null | undefined,
  what: string,
  reason?: Reason,
): void {
  if (!ours || !theirs || ours === theirs) return
  throw new RepobaseError('conflict', `${what} belongs to ${theirs}, but this repo is ${ours}`, { reason })
}

export interface Keys {
  readonly length: number
  at(index: number): string | undefined
}

/** The two reads of a source, for entries that are in memory under sorted keys. */
export class SortedEntries {
  readonly #keys: Keys
  readonly #entryAt: (index: number, key: string) => RepoEntry

  constructor(keys: Keys, entryAt: (index: number, key: string) => RepoEntry) {
    this.#keys = keys
    this.#entryAt = entryAt
  }

  readonly get = async (keys: readonly string[]): Promise<RepoEntry[]> =>
    keys.flatMap((key) => {
      const index = this.#seek(key)
      return index < this.#keys.length && this.#keys.at(index) === key ? [this.#entryAt(index, key)] : []
    })

  readonly pages = (range: EntryRange = {}): AsyncGenerator<RepoEntry[]> => this.#pages(range)

  async *#pages(range: EntryRange): AsyncGenerator<RepoEntry[]> {
    const { from, to } = spanOf(range)
    let low = this.#seek(from)
    let high = to === undefined ? this.#keys.length : this.#seek(to)
    while (low < high) {
      const page: RepoEntry[] = []
      for (let bytes = 0; low < high && page.length < PAGE.entries && bytes < PAGE.bytes;) {
        const index = range.reverse ? --high : low++
        const entry = this.#entryAt(index, this.#keys.at(index)!)
        if (range.only && (range.only === 'records') !== (entry.bytes !== null)) continue
        page.push(entry)
        bytes += entry.bytes?.length ?? 0
      }
      if (page.length > 0) yield page
    }
  }

  /** The index of the first key that is not before `key`. */
  #seek(key: string): number {
    let low = 0
    for (let high = this.#keys.length; low < high;) {
      const middle = (low + high) >>> 1
      if (compareKeys(this.#keys.at(middle)!, key) < 0) low = middle + 1
      else high = middle
    }
    return low
  }
}
