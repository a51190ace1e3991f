import type { Block, BlockStore } from '../../atproto/car/blocks.js'
import { spanOf } from '../../base/key-order.js'
import { PAGE } from '../../base/limits.js'
import type { Facts, LiveEntry } from '../../repo/entry.js'
import type { EntryRange } from '../../repo/source.js'
import type { Listed, RecordList } from './record-list.js'

/** Reads listed records from their blocks, as a source's entries. */
export class TreeEntries {
  readonly #blocks: BlockStore
  readonly #facts: Facts

  constructor(blocks: BlockStore, rev: string | null) {
    this.#blocks = blocks
    this.#facts = { edit: 0, seen: rev, base: null }
  }

  of(records: readonly Listed[]): LiveEntry[] {
    const entries = records.map((record) => this.#entry(record))
    this.#blocks.checkUnchanged?.()
    return entries
  }

  pages(list: RecordList, range: EntryRange = {}): AsyncGenerator<LiveEntry[]> {
    const wantsNone = range.only === 'tombstones' || range.pending
    return this.pagesOf(wantsNone ? [] : list.within(spanOf(range), range.reverse), range.pageSize)
  }

  async *pagesOf(listed: Iterable<Listed[]>, firstSize = Infinity): AsyncGenerator<LiveEntry[]> {
    let most = Math.min(firstSize, PAGE.entries)
    let page: LiveEntry[] = []
    let bytes = 0
    for (const records of listed) {
      this.#blocks.prefetch?.(new Uint32Array(records.map(({ block }) => block)))
      for (const record of records) {
        const entry = this.#entry(record)
        bytes += entry.bytes.length
        if (page.push(entry) < most && bytes < PAGE.bytes) continue
        this.#blocks.checkUnchanged?.()
        yield page
        page = []
        bytes = 0
        most = Math.min(2 * most, PAGE.entries)
      }
    }
    this.#blocks.checkUnchanged?.()
    if (page.length > 0) yield page
  }

  #entry({ key, block }: Listed): CarEntry {
    return new CarEntry(key, this.#facts, this.#blocks.load(block))
  }
}

class CarEntry implements LiveEntry {
  key: string
  bytes: Buffer
  facts: Facts
  expiresAt = null
  version = null
  updatedAt = null
  readonly #block: Block

  constructor(key: string, facts: Facts, block: Block) {
    this.key = key
    this.bytes = block.content()
    this.facts = facts
    this.#block = block
  }

  get block(): Block {
    return this.#block
  }

  get cid(): string {
    return this.#block.cid
  }
}
