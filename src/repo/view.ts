import { isUtf8 } from 'node:buffer'
import type { Gap } from '../atproto/fault.js'
import type { RepobaseError } from '../base/errors.js'
import { compareKeys, type Span, spanAfter, spanOf, spansAround } from '../base/key-order.js'
import { inPages } from '../base/pages.js'
import { checkScan } from '../kv/checks.js'
import type { ReadTransaction } from '../kv/transaction.js'
import type { Entry, Size } from '../kv/types.js'
import type { HeldBlobs } from './blobs/held.js'
import { type Covered, readCovered } from './covered.js'
import { entriesIn, RECORD_TYPE, type RepoEntry, TOMBSTONE_TYPE } from './entry.js'
import { OWN_PREFIX, RESERVED_PREFIX, splitKey } from './keys.js'
import type { Audit, EntryRange, ReservedEntry } from './source.js'
import type { Proof, RepoState, StoredRepo, Upstream } from './state.js'
import { readGaps } from './upstream/gaps.js'

const CONTENT_TYPES = { records: RECORD_TYPE, tombstones: TOMBSTONE_TYPE }

/** What a transaction finds when it begins. */
export interface Opening {
  state: RepoState
  /** Of the stored state; undefined if there is none yet. */
  stateVersion: number | undefined
  absence: RepobaseError | undefined
}

/** A repo inside a transaction. */
export class RepoView implements StoredRepo {
  readonly name: string
  readonly kind = 'store'
  readonly kv: ReadTransaction
  readonly state: RepoState
  readonly absence: RepobaseError | undefined
  protected readonly stateVersion: number | undefined
  #covered: Promise<Covered> | undefined

  constructor(name: string, kv: ReadTransaction, { state, stateVersion, absence }: Opening) {
    this.name = name
    this.kv = kv
    this.state = { ...state }
    this.absence = absence
    this.stateVersion = stateVersion
  }

  get head(): Upstream {
    return this.state.upstream
  }

  get now(): number {
    return this.kv.now
  }

  gaps(): Promise<Gap[]> {
    return readGaps(this)
  }

  async rememberedProof(): Promise<Proof | null> {
    const { proof } = this.state
    return proof && !proof.void && (await this.kv.version()) === this.stateVersion ? proof : null
  }

  async proves(afresh: boolean): Promise<boolean> {
    return (await import('./upstream/proof/proof.js')).provesCommit(this, afresh)
  }

  async provesAbsence(): Promise<boolean> {
    return (await import('./upstream/proof/proof.js')).provesAbsence(this)
  }

  async blobs(): Promise<HeldBlobs> {
    const { HeldBlobs } = await import('./blobs/held.js')
    return new HeldBlobs(this.kv)
  }

  async audit(): Promise<Audit> {
    return (await import('./upstream/proof/audit.js')).auditStore(this)
  }

  async get(keys: readonly string[]): Promise<RepoEntry[]> {
    const wanted = keys.filter((key) => !key.startsWith(RESERVED_PREFIX))
    const entries = entriesIn(await this.kv.multiGet(wanted))
    if (entries.length === wanted.length) return entries
    const { uncovered } = await this.covered()
    if (uncovered.size === 0) return entries
    const tombstones = [...new Set(wanted)].flatMap((key) => uncovered.get(key) ?? [])
    return [...entries, ...tombstones].sort((a, b) => compareKeys(a.key, b.key))
  }

  async *pages(range: EntryRange = {}): AsyncGenerator<RepoEntry[]> {
    checkScan(range)
    const uncovered = range.only === 'records' ? [] : await this.#uncoveredIn(spanOf(range))
    const stored = this.#storedPages(range)
    yield* uncovered.length > 0 ? interleave(stored, uncovered, range.reverse) : stored
  }

  async *#storedPages(range: EntryRange): AsyncGenerator<RepoEntry[]> {
    const span = range.stopAt ? spanAfter(spanOf(range), range.stopAt, true) : spanOf(range)
    const spans = spansAround(span, RESERVED_PREFIX)
    const contentType = range.only && CONTENT_TYPES[range.only]
    const hints = { containing: range.containing, marked: range.pending ? 'base' : undefined }
    for (const part of range.reverse ? spans.reverse() : spans) {
      for await (const page of this.kv.select({ ...part, contentType, ...hints }, range)) {
        const entries = entriesIn(page)
        if (entries.length > 0) yield entries
      }
    }
  }

  protected covered(): Promise<Covered> {
    return (this.#covered ??= readCovered(this.kv))
  }

  async #uncoveredIn({ from, to }: Span): Promise<RepoEntry[]> {
    const { uncovered } = await this.covered()
    return [...uncovered.values()].filter(
      ({ key }) => compareKeys(from, key) <= 0 && (to === undefined || compareKeys(key, to) < 0),
    )
  }

  async measure(prefix: string, only: 'records' | 'tombstones'): Promise<Size> {
    const total = { count: 0, bytes: 0 }
    for (const span of spansAround(spanOf({ prefix }), RESERVED_PREFIX)) {
      const { count, bytes } = await this.kv.measure({ ...span, contentType: CONTENT_TYPES[only] })
      total.count += count
      total.bytes += bytes
    }
    if (only === 'tombstones') total.count += (await this.#uncoveredIn(spanOf({ prefix }))).length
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

/** Puts a few entries, which are in key order, among pages that have none of their keys. */
async function* interleave(
  pages: AsyncIterable<RepoEntry[]>,
  extra: RepoEntry[],
  reverse = false,
): AsyncGenerator<RepoEntry[]> {
  const order = (a: RepoEntry, b: RepoEntry): number => compareKeys(a.key, b.key) * (reverse ? -1 : 1)
  if (reverse) extra.reverse()
  for await (const page of pages) {
    const due = extra.findLastIndex((entry) => order(entry, page[page.length - 1]) < 0) + 1
    yield page.concat(extra.splice(0, due)).sort(order)
  }
  yield* inPages(extra)
}

function asJson({ key, value }: Entry): ReservedEntry[] {
  try {
    JSON.parse(value.toString())
    return isUtf8(value) ? [[key, value.toString().replace(/[\t\r\n]/g, '')]] : []
  } catch {
    return []
  }
}
