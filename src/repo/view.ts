import { isUtf8 } from 'node:buffer'
import type { Gap } from '../atproto/fault.js'
import type { RepobaseError } from '../base/errors.js'
import { spanOf, spansAround } from '../base/key-order.js'
import { checkScan } from '../kv/checks.js'
import type { ReadTransaction } from '../kv/transaction.js'
import type { Entry, Size } from '../kv/types.js'
import { fromKv, RECORD_TYPE, type RepoEntry, TOMBSTONE_TYPE } from './entry.js'
import { OWN_PREFIX, RESERVED_PREFIX, splitKey } from './keys.js'
import type { Audit, EntryRange, ReservedEntry, Source } from './source.js'
import type { RepoState, Upstream } from './state.js'

const CONTENT_TYPES = { records: RECORD_TYPE, tombstones: TOMBSTONE_TYPE }

/** What a transaction finds when it begins. */
export interface Opening {
  state: RepoState
  /** Of the stored state; undefined if there is none yet. */
  stateVersion: number | undefined
  absence: RepobaseError | undefined
}

/** A repo inside a transaction. */
export class RepoView implements Source {
  readonly name: string
  readonly kind = 'store'
  readonly kv: ReadTransaction
  readonly state: RepoState
  readonly absence: RepobaseError | undefined

  constructor(name: string, kv: ReadTransaction, { state, absence }: Opening) {
    this.name = name
    this.kv = kv
    this.state = { ...state }
    this.absence = absence
  }

  get head(): Upstream {
    return this.state.upstream
  }

  get now(): number {
    return this.kv.now
  }

  async gaps(): Promise<Gap[]> {
    return this.head.gaps
  }

  async audit(): Promise<Audit> {
    return (await import('./upstream/audit.js')).auditStore(this)
  }

  async get(keys: readonly string[]): Promise<RepoEntry[]> {
    return entriesIn(await this.kv.multiGet(keys.filter((key) => !key.startsWith(RESERVED_PREFIX))))
  }

  async *pages(range: EntryRange = {}): AsyncGenerator<RepoEntry[]> {
    checkScan(range)
    const spans = spansAround(spanOf(range), RESERVED_PREFIX)
    const contentType = range.only && CONTENT_TYPES[range.only]
    const hints = { containing: range.containing, marked: range.pending ? 'base' : undefined }
    for (const span of range.reverse ? spans.reverse() : spans) {
      for await (const page of this.kv.select({ ...span, contentType, ...hints }, range)) {
        const entries = entriesIn(page)
        if (entries.length > 0) yield entries
      }
    }
  }

  async measure(prefix: string, only: 'records' | 'tombstones'): Promise<Size> {
    const total = { count: 0, bytes: 0 }
    for (const span of spansAround(spanOf({ prefix }), RESERVED_PREFIX)) {
      const { count, bytes } = await this.kv.measure({ ...span, contentType: CONTENT_TYPES[only] })
      total.count += count
      total.bytes += bytes
    }
    return total
  }

  /** The reserved keys that hold JSON. */
  async *reserved(): AsyncGenerator<ReservedEntry[]> {
    for (const span of spansAround({ from: '' }, OWN_PREFIX)) {
      for await (const page of this.kv.select(span)) {
        yield page.flatMap((entry) => (splitKey(entry.key) ? [] : asJson(entry)))
      }
    }
  }
}

export function entriesIn(page: readonly Entry[]): RepoEntry[] {
  const entries: RepoEntry[] = []
  for (const stored of page) {
    const entry = fromKv(stored)
    if (entry) entries.push(entry)
  }
  return entries
}

function asJson({ key, value }: Entry): ReservedEntry[] {
  try {
    JSON.parse(value.toString())
    return isUtf8(value) ? [[key, value.toString().replace(/[\t\r\n]/g, '')]] : []
  } catch {
    return []
  }
}
