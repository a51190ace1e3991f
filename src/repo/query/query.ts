import { cidOfEntry, type LiveEntry, NONE, type RepoEntry, withoutScratch } from '../entry.js'
import { collectionPrefix, splitKey } from '../keys.js'
import type { EntryRange, Source } from '../source.js'
import { compileFilters, type Filters } from './filter.js'

export interface ListRange {
  collection?: string
  /** Start past this key. With a collection, a bare rkey will do. */
  after?: string
  reverse?: boolean
  /** 0 or none means no limit. */
  limit?: number
}

export type Query = ListRange & Filters

/** Pages of the records that pass the filters. A bad filter throws at once. */
export function queryRecords(source: Source, query: Query = {}): AsyncGenerator<LiveEntry[]> {
  const [text] = [query.grep ?? []].flat()
  const containing = text ? Buffer.from(text) : undefined
  return select(source, query, { only: 'records', containing }, compileFilters(query, source.now))
}

export function queryTombstones(source: Source, range: ListRange = {}): AsyncGenerator<RepoEntry[]> {
  return select(source, range, { only: 'tombstones' })
}

async function* select<Found extends RepoEntry>(
  source: Source,
  { collection, after, reverse, limit }: ListRange,
  hints: EntryRange,
  filter?: (entry: Found) => boolean,
): AsyncGenerator<Found[]> {
  const prefix = collection === undefined ? '' : collectionPrefix(collection)
  const startAfter = after && !after.includes('/') ? prefix + after : after
  let left = limit || Infinity
  for await (const page of source.pages({
    ...hints,
    prefix,
    startAfter,
    reverse,
    pageSize: limit || undefined,
  })) {
    const found = (filter ? (page as Found[]).filter(filter) : (page as Found[])).slice(0, left)
    if (found.length > 0) yield found
    if ((left -= found.length) === 0) return
  }
}

export async function countRecords(source: Source, query: Query = {}): Promise<number> {
  if (source.measure && !query.after && !compileFilters(query)) {
    const { count } = await source.measure(
      query.collection === undefined ? '' : collectionPrefix(query.collection),
      'records',
    )
    return Math.min(count, query.limit || Infinity)
  }
  let count = 0
  for await (const page of queryRecords(source, query)) count += page.length
  return count
}

export interface CollectionStats {
  collection: string
  records: number
  tombstones: number
  /** Of the records' DAG-CBOR. */
  bytes: number
}

export async function listCollections(source: Source): Promise<CollectionStats[]> {
  const found: CollectionStats[] = []
  for (let startAfter = ''; ;) {
    const first = await firstEntry(source, startAfter)
    if (!first) return found
    const { collection } = splitKey(first.key)!
    found.push({ collection, ...(await measure(source, `${collection}/`)) })
    // "0" is the character after "/", and a key without a slash is no record.
    startAfter = `${collection}0`
  }
}

/** Whether `listCollections` would name it. */
export async function hasCollection(source: Source, collection: string): Promise<boolean> {
  for await (const page of source.pages({ prefix: collectionPrefix(collection), pageSize: 1 })) {
    return page.length > 0
  }
  return false
}

export async function firstEntry(source: Source, startAfter = ''): Promise<RepoEntry | undefined> {
  for await (const page of source.pages({ startAfter, pageSize: 1 })) return page[0]
  return undefined
}

async function measure(source: Source, prefix: string): Promise<Omit<CollectionStats, 'collection'>> {
  if (source.measure) {
    const { count: records, bytes } = await source.measure(prefix, 'records')
    return { records, tombstones: (await source.measure(prefix, 'tombstones')).count, bytes }
  }
  const stats = { records: 0, tombstones: 0, bytes: 0 }
  for await (const page of source.pages({ prefix })) {
    for (const { bytes } of page) {
      stats[bytes ? 'records' : 'tombstones']++
      stats.bytes += bytes?.length ?? 0
    }
  }
  return stats
}

/** A local edit that upstream does not have. With an expiry it is scratch, and stays local. */
export interface PendingEdit {
  action: 'create' | 'update' | 'delete'
  entry: RepoEntry
  /** The upstream CID that it replaces, and its own; `none` for no record. */
  base: string
  cid: string
}

export async function* pendingEdits(source: Source): AsyncGenerator<PendingEdit[]> {
  for await (const page of source.pages({ pending: true })) {
    const edits: PendingEdit[] = []
    for (const entry of page) {
      const lasting = withoutScratch(entry)
      const edit = lasting && pendingEditOf(lasting)
      if (edit) edits.push(edit)
      if (entry !== lasting) edits.push({ action: 'create', entry, base: NONE, cid: cidOfEntry(entry) })
    }
    if (edits.length > 0) yield edits
  }
}

function pendingEditOf(entry: RepoEntry): PendingEdit | undefined {
  const { base } = entry.facts
  if (base === null) return undefined
  const cid = cidOfEntry(entry)
  if (cid === base) return undefined
  const action = base === NONE ? 'create' : cid === NONE ? 'delete' : 'update'
  return { action, entry, base, cid }
}
