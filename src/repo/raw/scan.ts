import { type Span, spanOf, spansAround } from '../../base/key-order.js'
import { checkScan } from '../../kv/checks.js'
import type { Kv } from '../../kv/kv.js'
import type { Entry, KvStore, ScanOptions } from '../../kv/types.js'
import { OWN_PREFIX } from '../keys.js'

/** A local store can pass over a span and count one; a server can only be scanned. */
type Scannable = KvStore & Partial<Pick<Kv, 'select' | 'measure'>>

/** The parts of a range without the tool's own state, unless the prefix asks for that. */
function visibleSpans(range: ScanOptions): Span[] {
  checkScan(range)
  const spans = asksForOwnKeys(range) ? [spanOf(range)] : spansAround(spanOf(range), OWN_PREFIX)
  return range.reverse ? spans.reverse() : spans
}

function asksForOwnKeys({ prefix = '' }: ScanOptions): boolean {
  return prefix.startsWith(OWN_PREFIX.slice(0, 3))
}

/** Pages of raw entries. The tool's own state is left out, unless the prefix asks for it. */
export async function* scanKeys(store: Scannable, range: ScanOptions = {}): AsyncGenerator<Entry[]> {
  const spans = visibleSpans(range)
  if (asksForOwnKeys(range)) {
    yield* store.pages(range)
    return
  }
  const paging = { reverse: range.reverse, pageSize: range.limit || undefined }
  const parts = store.select
    ? spans.map((span) => store.select!(span, paging))
    : [pagesAroundOwnKeys(store, { ...range, limit: 0 })]
  let left = range.limit || Infinity
  for (const part of parts) {
    for await (const all of part) {
      const page = all.slice(0, left)
      yield page
      left -= page.length
      if (left === 0) return
    }
  }
}

/** A server is asked again from past the tool's own keys, which may hold gigabytes of blobs. */
async function* pagesAroundOwnKeys(store: KvStore, range: ScanOptions): AsyncGenerator<Entry[]> {
  let firstOwn = -1
  for await (const page of store.pages(range)) {
    firstOwn = page.findIndex(({ key }) => key.startsWith(OWN_PREFIX))
    yield firstOwn < 0 ? page : page.slice(0, firstOwn)
    if (firstOwn >= 0) break
  }
  if (firstOwn >= 0) yield* store.pages({ ...range, startAfter: `${OWN_PREFIX}\u{10FFFF}` })
}

/** How many entries `scanKeys` would give. */
export async function countKeys(store: Scannable, range: ScanOptions = {}): Promise<number> {
  let count = 0
  if (store.measure) {
    for (const span of visibleSpans(range)) count += (await store.measure(span)).count
  } else {
    for await (const page of scanKeys(store, range)) count += page.length
  }
  return Math.min(count, range.limit || Infinity)
}
