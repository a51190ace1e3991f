import type { BlockStore } from '../atproto/car/blocks.js'
import type { Fault, Gap } from '../atproto/fault.js'
import { type Reason, RepobaseError } from '../base/errors.js'
import type { KeyRange } from '../base/key-order.js'
import type { Size } from '../kv/types.js'
import type { HeldBlobs } from './blobs/held.js'
import type { LiveEntry, RepoEntry } from './entry.js'

/** Whose records these are, and the signed snapshot that they rest on. */
export interface Head {
  did: string | null
  rev: string | null
  /** The block of the last signed commit. */
  commit: Buffer | null
  /** The handle that the last pull saw. */
  handle?: string
  /** The last rev that was known whole. What is held, and what is lacking, was true then or later. */
  floor?: string | null
  /** The few keys for which the floor does not vouch, as a merge brought them from before it. */
  behind?: readonly string[]
}

export const NO_HEAD: Head = { did: null, rev: null, commit: null }

export interface EntryRange extends KeyRange {
  only?: 'records' | 'tombstones'
  /** Hints, which a source may ignore: the caller wants only records that hold these bytes, or only pending edits. */
  containing?: Buffer
  pending?: boolean
  /** A hint from a caller who stops at this key, going forward. */
  stopAt?: string
  /** A hint from a caller who may stop after this many. */
  pageSize?: number
}

/** A reserved key of a StateBase, with its value as JSON text. */
export type ReservedEntry = [key: string, json: string]

export interface LineRequest {
  format: 'ndjson' | 'tsv'
  /** Empty, or that of one collection. */
  prefix: string
  /** Makes the same lines from entries, for the records that a source has no quicker way for. */
  linesOf: (pages: AsyncIterable<LiveEntry[]>) => AsyncIterable<Uint8Array>
}

export interface Audit {
  problems: Fault[]
  notes: string[]
}

/**
 * A set of records that stands still: a store inside a transaction, or a snapshot file. It states what
 * more it knows or can do by its optional members, so no caller asks what class it is.
 */
export interface Source {
  /** For messages. */
  readonly name: string
  /** `store`, or the name of a format. */
  readonly kind: string
  readonly head: Head
  /** Set for a signed snapshot. Only a complete one proves that a key it lacks was deleted. */
  readonly signed?: 'complete' | 'partial'
  /** Set for a CAR that names this commit and lacks it. Reading it throws. */
  readonly missingCommit?: string
  /** Set for a namespace that was never written. It reads as empty, but is no evidence of anything. */
  readonly absence?: RepobaseError
  /** Set where each entry is news of the upstream, as of the rev in its `seen`, and no edit. */
  readonly events?: boolean
  /** The moment by which a store judges expiry. */
  readonly now?: number
  /** Records and tombstones, where that is known without counting. */
  readonly size?: number
  /** The damage that a salvage went around. */
  readonly faults?: readonly Fault[]
  /** What was passed over or looked wrong, for the user. */
  readonly notes?: readonly string[]
  /** `keys` are distinct and in order. Absent ones are left out. */
  get(keys: readonly string[]): Promise<RepoEntry[]>
  /** Records and tombstones, in key order. */
  pages(range?: EntryRange): AsyncIterable<RepoEntry[]>
  /** What damage has hidden of the upstream. `openGaps` leaves out those that have since closed. */
  gaps?(): Promise<Gap[]>
  /** Set for a store; ask through `isProven`. */
  proves?(afresh: boolean): Promise<boolean>
  /** Set for a store. Whether the keys that it lacks were absent at its floor, though events have moved it on. */
  provesAbsence?(): Promise<boolean>
  /** The commit that an unsigned export says it rests on. It counts only if the records give its root. */
  readonly statedCommit?: Buffer
  /** Counts the entries under a prefix without reading them. */
  measure?(prefix: string, only: 'records' | 'tombstones'): Promise<Size>
  /** Checks what lies beneath the records, such as a store's file and its proof. */
  audit?(): Promise<Audit>
  /** Set for a file of several accounts: each in order of DID, valid until the next is asked for. */
  accounts?(): Iterable<Source>
  /** Set for a store. */
  blobs?(): Promise<HeldBlobs>
  reserved?(): AsyncIterable<ReservedEntry[]>
  /** Set where the records lie in the blocks of a signed tree. */
  readonly tree?: SignedTree
  /** A line for each record, where that is quicker than making them from `pages`. */
  lines?(request: LineRequest): AsyncIterable<Uint8Array>
  /** The records that may have a fault in their key or content, where the rest of `size` are known to have none. */
  suspects?(): AsyncIterable<RepoEntry[]>
}

export interface SignedTree {
  readonly blocks: BlockStore
  /** The commit's `data`. */
  readonly root: string
  /** Checks the whole tree, and gives what it lacks. Throws `damaged` for any other fault, unless salvaging. */
  gaps(): Promise<Gap[]>
}

/** A source, or a repo that can give one. */
export type SourceOrRepo = Source | { read<T>(work: (source: Source) => Promise<T>): Promise<T> }

/** Gives `work` the source itself, or one consistent view of the repo. */
export function asSource<T>(from: SourceOrRepo, work: (source: Source) => Promise<T>): Promise<T> {
  return 'read' in from ? from.read(work) : work(from)
}

/**
 * Whether the records, with pending edits taken back, give the root of the commit.
 * With `afresh`, a store computes that from its records, whatever it remembers.
 */
export function isProven(from: SourceOrRepo, afresh = false): Promise<boolean> {
  return asSource(from, async (source) => source.proves?.(afresh) ?? source.signed === 'complete')
}

/** The latest rev as of which a key's upstream is known; empty if there is none. */
export function knownAt(
  { floor, behind }: Pick<Head, 'floor' | 'behind'>,
  key: string,
  entry: RepoEntry | undefined,
): string {
  const seen = entry?.facts.seen ?? ''
  return floor && floor > seen && !behind?.includes(key) ? floor : seen
}

export function checkWritten({ absence }: Source): void {
  if (absence) throw absence
}

export function checkSameDid(
  ours: string | null,
  theirs: string | null | undefined,
  what: string,
  reason?: Reason,
): void {
  if (!ours || !theirs || ours === theirs) return
  throw new RepobaseError('conflict', `${what} belongs to ${theirs}, but this repo is ${ours}`, { reason })
}
