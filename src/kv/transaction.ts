import { spanAfter, spanOf } from '../base/key-order.js'
import { PAGE } from '../base/limits.js'
import { checkCondition, checkKey, checkKeys, checkScan, checkWrites, writeOf } from './checks.js'
import type { ConsistentReader, EntrySpan, NamespaceReader, NamespaceWriter } from './driver.js'
import type { Condition, Entry, PutOptions, PutResult, ScanOptions, Size, Write } from './types.js'

interface Paging {
  reverse?: boolean
  /** 0 or none means no limit. */
  limit?: number
  /** Of the first page, for callers who expect to stop early. Each later one is twice the last. */
  pageSize?: number
}

/** The reads of a namespace, the same inside a transaction and outside. */
export class KvReader<Reader extends NamespaceReader = NamespaceReader> {
  /** Throws once the store is closed or the transaction is over. */
  protected readonly reader: () => Reader

  constructor(reader: () => Reader) {
    this.reader = reader
  }

  async get(key: string): Promise<Entry | undefined> {
    return (await this.reader().get([checkKey(key)])).at(0)
  }

  /** Entries that together exceed `maxBytes` are refused before they are read. */
  async multiGet(keys: readonly string[], { maxBytes }: { maxBytes?: number } = {}): Promise<Entry[]> {
    return this.reader().get(checkKeys(keys), maxBytes)
  }

  async *scan(options: ScanOptions = {}): AsyncGenerator<Entry> {
    for await (const page of this.pages(options)) yield* page
  }

  async *pages(options: ScanOptions = {}): AsyncGenerator<Entry[]> {
    checkScan(options)
    yield* this.select(spanOf(options), options)
  }

  /** Pages between two keys. */
  async *select(
    span: EntrySpan,
    { reverse = false, limit = 0, pageSize = PAGE.entries }: Paging = {},
  ): AsyncGenerator<Entry[]> {
    let left = limit || Infinity
    for (let size = pageSize; left > 0; size *= 2) {
      const page = await this.reader().page({
        ...span,
        reverse,
        limit: Math.min(left, size, PAGE.entries),
      })
      if (page.length === 0) return
      left -= page.length
      span = { ...span, ...spanAfter(span, page[page.length - 1].key, reverse) }
      yield page
    }
  }

  /** Counts entries and their bytes without reading them. */
  async measure(span: EntrySpan = { from: '' }): Promise<Size> {
    return this.reader().measure(span)
  }
}

export class ReadTransaction<Reader extends ConsistentReader = ConsistentReader> extends KvReader<Reader> {
  /** The one moment by which this transaction judges expiry. */
  get now(): number {
    return this.reader().now
  }

  /** A counter that every put and removal in the namespace raises, and expiry does not. It starts at 0. */
  async version(): Promise<number> {
    return this.reader().version()
  }

  /** Faults in the storage itself, such as a damaged page of the SQLite file. */
  async check(): Promise<string[]> {
    return (await this.reader().check?.()) ?? []
  }
}

/** Reads see this transaction's own writes. */
export class WriteTransaction extends ReadTransaction<NamespaceWriter> {
  async put(key: string, value: Uint8Array | string, options: PutOptions = {}): Promise<PutResult> {
    const write = writeOf(key, value, options, this.now)
    const found = await this.get(key)
    checkCondition(key, found, options)
    const version = await this.reader().put([write])
    return { version, createdAt: found?.createdAt ?? this.now, expiresAt: write.expiresAt }
  }

  async delete(key: string, options: Condition = {}): Promise<boolean> {
    const found = await this.get(key)
    checkCondition(key, found, options)
    if (found) await this.reader().remove([key])
    return found !== undefined
  }

  /** Writes a page of distinct keys. They get consecutive versions, of which the first is returned. */
  async putMany(writes: readonly Write[]): Promise<number> {
    checkWrites(writes)
    return this.reader().put(writes)
  }

  async deleteMany(keys: readonly string[]): Promise<void> {
    if (keys.length > 0) await this.reader().remove(keys.map(checkKey))
  }

  async clear(): Promise<void> {
    await this.reader().clear()
  }
}
