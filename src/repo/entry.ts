import { cidOf } from '../atproto/cid.js'
import { RepobaseError } from '../base/errors.js'
import type { Entry, Metadata, Write } from '../kv/types.js'
import { splitKey, TOMBSTONE } from './keys.js'

export const RECORD_TYPE = 'repobase/record'
export const TOMBSTONE_TYPE = 'repobase/tombstone'

/** Stands for the CID of a tombstone or of an absent record. */
export const NONE = 'none'

/** What status, push and merge know about an entry. They never rely on history, which expires. */
export interface Facts {
  /** When it was last edited, in milliseconds; 0 if never. Always later than what the edit replaced. */
  readonly edit: number
  /** The rev of the snapshot that last changed it or confirmed its edit. */
  readonly seen: string | null
  /** Only while an edit is pending: the upstream CID that it replaced, or `none`. */
  readonly base: string | null
  /** Marks scratch that lies over a tombstone. The other facts are then the tombstone's. */
  readonly covers?: boolean
}

/** For an entry of unknown origin: older than any edit, and not known upstream. */
export const NO_FACTS: Facts = { edit: 0, seen: null, base: NONE }

/** A record or a tombstone, in a store or in a file. */
export interface RepoEntry {
  key: string
  /** DAG-CBOR, exactly as it came; null for a tombstone. */
  bytes: Buffer | null
  facts: Facts
  /** A record that expires is local scratch: never signed, pushed or merged. */
  expiresAt: number | null
  /** Both are null outside a store. */
  version: number | null
  updatedAt: number | null
  /** Where a source knows it without hashing. */
  readonly cid?: string
}

export type LiveEntry = RepoEntry & { bytes: Buffer }

export function newEntry(
  key: string,
  bytes: Buffer | null,
  facts: Facts,
  expiresAt: number | null = null,
): RepoEntry {
  return { key, bytes, facts, expiresAt, version: null, updatedAt: null }
}

export function isLive(entry: RepoEntry | undefined): entry is LiveEntry {
  return entry !== undefined && entry.bytes !== null
}

/** A record that is not scratch. */
export function isLasting(entry: RepoEntry | undefined): boolean {
  return isLive(entry) && entry.expiresAt === null
}

export function cidOfEntry(entry: RepoEntry | undefined): string {
  return isLive(entry) ? (entry.cid ?? cidOf(entry.bytes)) : NONE
}

export function cidOrNull(cid: string): string | null {
  return cid === NONE ? null : cid
}

/** The same as comparing CIDs, without hashing. */
export function sameContent(a: RepoEntry | undefined, b: RepoEntry | undefined): boolean {
  return isLive(a) && isLive(b) ? a.bytes.equals(b.bytes) : isLive(a) === isLive(b)
}

export function deletedAt({ facts, updatedAt }: RepoEntry): number | null {
  const time = Math.min(facts.edit || Infinity, updatedAt ?? Infinity)
  return time === Infinity ? null : time
}

/** The entry if it is a record; otherwise an error that tells deleted from never seen. */
export function requireLive(key: string, entry: RepoEntry | undefined): LiveEntry {
  if (isLive(entry)) return entry
  if (entry) throw new RepobaseError('not_found', `${key} was deleted`, { reason: 'deleted' })
  const message = `${key} was not found: this repo has never seen it, or its TTL ran out`
  throw new RepobaseError('not_found', message, { reason: 'never_seen' })
}

const TOMBSTONE_BYTES = Buffer.from(JSON.stringify(TOMBSTONE))

// Entries of one import share one object in each form, so both conversions remember the last pair.
let last: { facts: Facts; metadata: Metadata } = { facts: NO_FACTS, metadata: { base: NONE } }

/** Undefined for what is neither a record nor a tombstone. */
export function fromKv(stored: (Write & Partial<Entry>) | undefined): RepoEntry | undefined {
  if (!stored) return undefined
  const { key, contentType, metadata, expiresAt, version = null, updatedAt = null } = stored
  if ((contentType !== RECORD_TYPE && contentType !== TOMBSTONE_TYPE) || !key.includes('/')) return undefined
  if (metadata !== last.metadata) {
    last = {
      metadata,
      facts: { edit: Number(metadata.edit) || 0, seen: metadata.seen ?? null, base: metadata.base ?? null },
    }
  }
  return {
    key,
    bytes: contentType === RECORD_TYPE ? stored.value : null,
    facts: last.facts,
    expiresAt,
    version,
    updatedAt,
  }
}

export function toKv({ key, bytes, facts, expiresAt }: RepoEntry): Write {
  if (facts !== last.facts) {
    const metadata: Record<string, string> = {}
    if (facts.edit > 0) metadata.edit = String(facts.edit)
    if (facts.seen !== null) metadata.seen = facts.seen
    if (facts.base !== null) metadata.base = facts.base
    last = { facts, metadata: Object.freeze(metadata) }
  }
  const contentType = bytes ? RECORD_TYPE : TOMBSTONE_TYPE
  return { key, value: bytes ?? TOMBSTONE_BYTES, contentType, metadata: last.metadata, expiresAt }
}

export function isRepoEntry(stored: Write | undefined): boolean {
  return fromKv(stored) !== undefined && splitKey(stored!.key) !== null
}
