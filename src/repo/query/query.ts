import { cidOfEntry, type LiveEntry, NONE, type RepoEntry, withoutScratch } from '../entry.js'
import { collectionPrefix } from '../keys.js'
import { asSource, type EntryRange, type Source, type SourceOrRepo } from '../source.js'
import { compileFilters, type Filters, withFixedDates } from './filter.js'
import { checkKeepListAccount } from './keep-list.js'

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
  if (query.except) checkKeepListAccount(source.head, query.except)
  const containing = text && !query.ignoreCase ? Buffer.from(text) : undefined
  return select(source, query, { only: 'records', containing }, compileFilters(query, source.now))
}

/** The same with a short read for each page, so that a consumer who is slow or leaves holds nothing open. */
export async function* queryInSteps(repo: SourceOrRepo, query: Query): AsyncGenerator<LiveEntry[]> {
  let rest = await asSource(repo, async ({ now = Date.now() }) => withFixedDates(query, now))
  const nextPage = async (source: Source): Promise<LiveEntry[] | undefined> => {
    for await (const page of queryRecords(source, rest)) return page
    return undefined
  }
  for (let page = await asSource(repo, nextPage); page; page = await asSource(repo, nextPage)) {
    yield page
    if (page.length === rest.limit) return
    rest = { ...rest, after: page[page.length - 1].key, limit: rest.limit && rest.limit - page.length }
  }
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
    left -= found.length
    if (left === 0) return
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

export async function firstEntry(source: Source, range: EntryRange = {}): Promise<RepoEntry | undefined> {
  for await (const page of source.pages({ ...range, pageSize: 1 })) return page[0]
  return undefined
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
