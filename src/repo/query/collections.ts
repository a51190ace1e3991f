import { RepobaseError } from '../../base/errors.js'
import { quoted } from '../../base/wording.js'
import { collectionPrefix, type RecordId, splitKey } from '../keys.js'
import { asSource, type Source, type SourceOrRepo } from '../source.js'
import { lastSegment } from './names.js'
import { firstEntry } from './query.js'

/** Those with a record or a tombstone. It reads one entry of each. */
export async function collectionNames(source: Source): Promise<string[]> {
  const names: string[] = []
  let first = await firstEntry(source)
  while (first) {
    const { collection } = splitKey(first.key)!
    names.push(collection)
    // "0" is the character after "/", and a key without a slash is no record.
    first = await firstEntry(source, { startAfter: `${collection}0` })
  }
  return names
}

/** The collections of which `name` is the last segment, unless it is a collection itself. */
async function fullNames(source: Source, name: string): Promise<string[]> {
  if (name.includes('.') || (await hasCollection(source, name))) return []
  return (await collectionNames(source)).filter((collection) => lastSegment(collection) === name)
}

/** `app.bsky.feed.post` for `post`, if that is the last segment of exactly one collection; else `name`. */
export async function resolveCollection(source: Source, name: string): Promise<string> {
  const found = await fullNames(source, name)
  return found.length === 1 ? found[0] : name
}

/** A write never guesses what a short name stands for. */
export async function checkFullName(source: Source, name: string): Promise<void> {
  const found = await fullNames(source, name)
  if (found.length === 0) return
  throw new RepobaseError(
    'usage',
    `a write takes the full name of a collection, not ${quoted(name)}; did you mean ${found.join(' or ')}?`,
  )
}

/** The same for named records. Full names, which have dots, cost no read. */
export async function checkFullNames(repo: SourceOrRepo, records: readonly RecordId[]): Promise<void> {
  const names = new Set(records.map(({ collection }) => collection))
  for (const name of names) {
    if (!name.includes('.')) await asSource(repo, (source) => checkFullName(source, name))
  }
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
  for (const collection of await collectionNames(source)) {
    found.push({ collection, ...(await measure(source, `${collection}/`)) })
  }
  return found
}

/** Whether `listCollections` would name it. */
export async function hasCollection(source: Source, collection: string): Promise<boolean> {
  for await (const page of source.pages({ prefix: collectionPrefix(collection), pageSize: 1 })) {
    return page.length > 0
  }
  return false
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
