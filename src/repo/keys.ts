import { digestOf } from '../atproto/cid.js'
import { RepobaseError } from '../base/errors.js'
import { checkKey } from '../kv/checks.js'
import { quoted } from '../base/wording.js'

/** The value of a deleted record. Deletion is stated, so that absence can mean "not known". */
export const TOMBSTONE: Readonly<{ $deleted: true }> = Object.freeze({ $deleted: true })

export function isTombstone(value: unknown): boolean {
  return typeof value === 'object' && value !== null && '$deleted' in value && value.$deleted === true
}

export const RESERVED_PREFIX = '__'
/** The tool's own state, which is never imported or exported. */
export const OWN_PREFIX = '__repobase__/'

/** The key of a row about `subject`, which may itself be as long as a key can be. */
export function rowKeyFor(prefix: string, subject: string): string {
  return prefix + Buffer.from(digestOf(subject), 'latin1').toString('base64url')
}

export type RecordId = {
  collection: string
  rkey: string
}

function checkSegment(what: string, segment: string): string {
  if (typeof segment !== 'string' || segment === '') {
    throw new RepobaseError('invalid_input', `the ${what} must be a non-empty string`)
  }
  if (segment.includes('/')) {
    throw new RepobaseError('invalid_input', `the ${what} must not contain "/", as ${quoted(segment)} does`)
  }
  return segment
}

export function recordKey(collection: string, rkey: string): string {
  return collectionPrefix(collection) + checkSegment('rkey', rkey)
}

export function collectionPrefix(collection: string): string {
  return `${checkSegment('collection', collection)}/`
}

/** Null for a reserved key: one without a slash, or whose collection starts with `__`. */
export function splitKey(key: string): RecordId | null {
  const slash = key.indexOf('/')
  if (slash < 0 || key.startsWith(RESERVED_PREFIX)) return null
  return { collection: key.slice(0, slash), rkey: key.slice(slash + 1) }
}

/** A record's collection and rkey, then `fields`. A spread here would cost more than reading the record. */
export function withId<Fields extends object>(key: string, fields: Fields): RecordId & Fields {
  return Object.assign(splitKey(key)!, fields)
}

/** The key of a record that may be written. */
export function writableKey(collection: string, rkey: string): string {
  const key = checkKey(recordKey(collection, rkey))
  if (!key.startsWith(RESERVED_PREFIX)) return key
  throw new RepobaseError(
    'invalid_input',
    `the collection ${quoted(collection)} is reserved, as it starts with "__"`,
  )
}

export function isWritableKey(key: string): boolean {
  // eslint-disable-next-line no-control-regex
  return /^(?!__)[^/\x00]+\/[^/\x00]+$/.test(key)
}

/** Reads `collection/rkey` or an `at://` URI, whose authority comes back as `did`. */
export function parseRecordPath(path: string): RecordId & { did?: string } {
  const [, did, collection, rkey] = /^(?:at:\/\/([^/]+)\/)?([^/]+)\/([^/]+)$/i.exec(path) ?? []
  if (rkey) return { collection, rkey, did }
  throw new RepobaseError(
    'usage',
    `${quoted(path)} does not name a record; write COLLECTION RKEY, COLLECTION/RKEY or at://DID/COLLECTION/RKEY`,
  )
}
