import { cidOf } from '../atproto/cid.js'
import { tidTime } from '../atproto/tid.js'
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
  /** Marks a pending tombstone that an undo left: it takes back an edit, and asks for no delete upstream. */
  readonly undone?: boolean
}

export function sameFacts(a: Facts, b: Facts): boolean {
  const sameMarks = a.covers === b.covers && a.undone === b.undone
  return a.edit === b.edit && a.seen === b.seen && a.base === b.base && sameMarks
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

/** The time of a tombstone's local delete, or else of its rev. Both travel with it, but may run ahead of the clock. */
export function tombstoneTime({ facts, updatedAt }: RepoEntry): number | undefined {
  const time = facts.edit || tidTime(facts.seen)
  return time && Math.min(time, updatedAt ?? Infinity)
}

/** What a tombstone's retention counts from: its local delete, or else its arrival. */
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

/** What a key holds for good: scratch gives way to the tombstone that it covers, or to nothing. */
export function withoutScratch(entry: RepoEntry | undefined): RepoEntry | undefined {
  if (!entry || entry.expiresAt === null) return entry
  const { covers, ...facts } = entry.facts
  return covers ? newEntry(entry.key, null, facts) : undefined
}

export function scratchOver(tombstone: RepoEntry, bytes: Buffer | null, expiresAt: number | null): RepoEntry {
  return newEntry(tombstone.key, bytes, { ...tombstone.facts, covers: true }, expiresAt)
}

/** The CID that upstream has at an entry's key, as far as the entry knows. */
export function upstreamCid(entry: RepoEntry | undefined): string {
  const lasting = withoutScratch(entry)
  return lasting?.facts.base ?? cidOfEntry(lasting)
}

/** An edit that has been taken back, so that the entry is again what it replaced. */
export function isTakenBack(entry: RepoEntry): boolean {
  const { base, undone = false } = entry.facts
  return isLive(entry) ? base !== null && base === cidOfEntry(entry) : undone
}

export function factsIn({ edit, seen, base, covers, undone }: Metadata): Facts {
  const facts = { edit: Number(edit) || 0, seen: seen ?? null, base: base || null }
  return { ...facts, ...(covers && { covers: true }), ...(undone && { undone: true }) }
}

export function metadataOf({ edit, seen, base, covers, undone }: Facts): Metadata {
  const metadata: Record<string, string> = {}
  if (edit > 0) metadata.edit = String(edit)
  if (seen !== null) metadata.seen = seen
  // A store finds local work by the name `base`, so scratch has it even where its tombstone has none.
  if (base !== null || covers) metadata.base = base ?? ''
  if (covers) metadata.covers = 'tombstone'
  if (undone) metadata.undone = 'yes'
  return Object.freeze(metadata)
}

type Stored = Write & Partial<Entry>

/** Leaves out what is neither a record nor a tombstone. Neighbours with one metadata share one object of facts. */
export function entriesIn(page: readonly Stored[]): RepoEntry[] {
  const entries: RepoEntry[] = []
  let shared: { metadata: Metadata; facts: Facts } | undefined
  for (const { key, value, contentType, metadata, expiresAt, version = null, updatedAt = null } of page) {
    const isRecord = contentType === RECORD_TYPE
    if (!(isRecord || contentType === TOMBSTONE_TYPE) || !key.includes('/')) continue
    if (metadata !== shared?.metadata) shared = { metadata, facts: factsIn(metadata) }
    entries.push({ key, bytes: isRecord ? value : null, facts: shared.facts, expiresAt, version, updatedAt })
  }
  return entries
}

/** Neighbours with one object of facts share one metadata, which a driver then binds only once. */
export function writesOf(entries: readonly RepoEntry[]): Write[] {
  let shared: { facts: Facts; metadata: Metadata } | undefined
  return entries.map(({ key, bytes, facts, expiresAt }) => {
    if (facts !== shared?.facts) shared = { facts, metadata: metadataOf(facts) }
    const contentType = bytes ? RECORD_TYPE : TOMBSTONE_TYPE
    return { key, value: bytes ?? TOMBSTONE_BYTES, contentType, metadata: shared.metadata, expiresAt }
  })
}

export function fromKv(stored: Stored | undefined): RepoEntry | undefined {
  return stored && entriesIn([stored]).at(0)
}

export function isRepoEntry(stored: Write | undefined): boolean {
  return fromKv(stored) !== undefined && splitKey(stored!.key) !== null
}
