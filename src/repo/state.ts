import type { Gap } from '../atproto/fault.js'
import { writeOf } from '../kv/checks.js'
import type { Write } from '../kv/types.js'
import { OWN_PREFIX } from './keys.js'
import { type Head, NO_HEAD } from './source.js'

export const STATE_KEY = `${OWN_PREFIX}state`

/** Where a repo stands with its upstream. An undo of an import puts this back. */
export interface Upstream extends Head {
  /** Whether the repo, less its pending edits, is known to be the whole of `rev`. */
  synced: boolean
  gaps: Gap[]
}

export interface RepoState {
  upstream: Upstream
  /** The id of the latest change set, and of the latest one before a push. */
  changes: number
  pushed: number
}

type StoredUpstream = Omit<Upstream, 'commit'> & { commit: string | null }

export function upstreamToJson({ did, rev, commit, gaps, synced }: Upstream): StoredUpstream {
  return { did, rev, commit: commit?.toString('base64') ?? null, gaps, synced }
}

export function upstreamFromJson(stored: StoredUpstream): Upstream {
  return { ...stored, commit: stored.commit === null ? null : Buffer.from(stored.commit, 'base64') }
}

export function decodeState(entry: Write | undefined): RepoState {
  if (!entry) return { upstream: { ...NO_HEAD, gaps: [], synced: false }, changes: 0, pushed: 0 }
  const stored = JSON.parse(entry.value.toString()) as Omit<RepoState, 'upstream'> & {
    upstream: StoredUpstream
  }
  return { ...stored, upstream: upstreamFromJson(stored.upstream) }
}

export function encodeState(state: RepoState): Write {
  return jsonWrite(STATE_KEY, JSON.stringify({ ...state, upstream: upstreamToJson(state.upstream) }))
}

export function jsonWrite(key: string, json: string, expiresAt: number | null = null): Write {
  return { ...writeOf(key, json, { contentType: 'application/json' }, 0), expiresAt }
}
