import { compareKeys, spanOf } from '../base/key-order.js'
import { PAGE } from '../base/limits.js'
import { countBefore } from '../base/search.js'
import type { RepoEntry } from './entry.js'
import type { EntryRange } from './source.js'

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
    return countBefore(this.#keys.length, (index) => compareKeys(this.#keys.at(index)!, key) < 0)
  }
}
