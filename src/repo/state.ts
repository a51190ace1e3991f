import type { Gap } from '../atproto/fault.js'
import { writeOf } from '../kv/checks.js'
import type { ReadTransaction } from '../kv/transaction.js'
import type { Write } from '../kv/types.js'
import { OWN_PREFIX } from './keys.js'
import { type Head, NO_HEAD, type Source } from './source.js'

export const STATE_KEY = `${OWN_PREFIX}state`

/** Where a repo stands with its upstream. An undo of an import puts this back. */
export interface Upstream extends Head {
  floor: string | null
  behind: readonly string[]
  /** Whether there may be rows of gaps. */
  salvaged: boolean
  /** Format 1 kept its gaps here. The next write moves them to rows. */
  gaps?: Gap[]
}

/** What is remembered of the last time that the upstream's root was computed. It goes with the outline. */
export interface Proof {
  root: string
  /** Whether only change sets have written since the floor, so that absence still means what it did. */
  intact: boolean
  /** Set once a change set has found that something else wrote before it. */
  void?: boolean
}

export interface RepoState {
  upstream: Upstream
  proof: Proof | null
  /** The id of the latest change set, and of the latest one before a push. */
  changes: number
  pushed: number
}

/** A repo inside a transaction, as much of it as the code below `RepoView` needs. */
export interface StoredRepo extends Source {
  readonly kv: ReadTransaction
  readonly state: RepoState
  readonly head: Upstream
  /** Null if there is none, or if something has written to the namespace outside a change set. */
  rememberedProof(): Promise<Proof | null>
}

export const NO_UPSTREAM: Upstream = { ...NO_HEAD, floor: null, behind: [], salvaged: false }

export type StoredUpstream = Partial<Omit<Upstream, 'commit'>> & {
  commit: string | null
  /** Format 1's word that the records were the whole of `rev`. */
  synced?: boolean
}

export function upstreamToJson(upstream: Upstream): StoredUpstream {
  const { did, rev, commit, handle, floor, behind, salvaged, gaps } = upstream
  return { did, rev, commit: commit?.toString('base64') ?? null, handle, floor, behind, salvaged, gaps }
}

export function upstreamFromJson({ commit, synced, ...stored }: StoredUpstream): Upstream {
  const floor = stored.floor ?? (synced ? stored.rev : null) ?? null
  return { ...NO_UPSTREAM, ...stored, floor, commit: commit === null ? null : Buffer.from(commit, 'base64') }
}

export function sameUpstream(a: Upstream, b: Upstream): boolean {
  return JSON.stringify(upstreamToJson(a)) === JSON.stringify(upstreamToJson(b))
}

export function decodeState(entry: Write | undefined): RepoState {
  const blank = { upstream: NO_UPSTREAM, proof: null, changes: 0, pushed: 0 }
  if (!entry) return blank
  const stored = JSON.parse(entry.value.toString()) as { upstream: StoredUpstream }
  return { ...blank, ...stored, upstream: upstreamFromJson(stored.upstream) }
}

export function encodeState(state: RepoState): Write {
  return jsonWrite(STATE_KEY, JSON.stringify({ ...state, upstream: upstreamToJson(state.upstream) }))
}

export function jsonWrite(key: string, json: string, expiresAt: number | null = null): Write {
  return { ...writeOf(key, json, { contentType: 'application/json' }, 0), expiresAt }
}
