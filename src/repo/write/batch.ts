import { nextTid } from '../../atproto/tid.js'
import { at, RepobaseError } from '../../base/errors.js'
import { checkCondition, expiryOf } from '../../kv/checks.js'
import type { Change } from '../change.js'
import { cidOfEntry, isLive, NONE, type RepoEntry, requireLive } from '../entry.js'
import { type RecordId, writableKey } from '../keys.js'
import { checkSameAccount } from '../query/names.js'
import type { Editor } from './edit.js'
import { checkPatch, editableRecord, mergePatch } from './patch.js'
import { checkRecord, type Checks } from './record-checks.js'

/** A failed condition is a `conflict`. A tombstone counts as absent. */
export interface Conditions {
  ifVersion?: number
  ifCid?: string
  ifAbsent?: boolean
}

export interface RecordWrite extends Conditions {
  /** `put` upserts. `create` needs the key absent; `update` and `patch` need a record, and keep its expiry. */
  action: 'put' | 'create' | 'update' | 'patch' | 'delete'
  collection: string
  /** A `create` without one gets a fresh TID. */
  rkey?: string
  /** The record, or for `patch` a JSON merge patch. */
  record?: unknown
  /** Milliseconds to live, which makes the record local scratch. */
  ttl?: number
  /** From a row of scratch. A `put` or `create` keeps it, unless it has a `ttl`. */
  expiresAt?: number
  /** The repo that the write is meant for. */
  did?: string
  /** Where the write came from, such as a line of a file, for messages. */
  place?: string
}

export interface Step extends RecordWrite, RecordId {
  rkey: string
  key: string
  /** Undefined for a patch, which needs the record first. */
  bytes: Buffer | null | undefined
}

let lastTid = ''

/** Writes that are checked and encoded. Making one needs no store, so bad input never touches any. */
export class Batch {
  readonly steps: readonly Step[]
  readonly #checks: Checks

  constructor(writes: readonly RecordWrite[], checks: Checks = {}) {
    this.#checks = checks
    this.steps = writes.map((write) => at(write.place, () => prepare(write, checks)))
  }

  /** One change for each key, from what is `stored`. Later steps see earlier ones, except in versions. */
  plan(
    stored: ReadonlyMap<string, RepoEntry>,
    editor: Editor,
    did: string | null,
    handle?: string,
  ): Change[] {
    const changes = new Map<string, Change>()
    for (const step of this.steps) {
      at(step.place, () => {
        const { key, action } = step
        const before = stored.get(key)
        const current = changes.get(key)?.after ?? before
        checkSameAccount({ did, handle }, step.did, key)
        checkConditions(step, before, current)
        const kept = action === 'update' || action === 'patch' ? requireLive(key, current) : undefined
        const bytes =
          step.bytes === undefined
            ? checkRecord(step, mergePatch(editableRecord(kept!), step.record), this.#checks)
            : step.bytes
        const expiresAt = kept && step.ttl === undefined ? kept.expiresAt : expiryAfter(step, editor.now)
        changes.set(key, editor.edit(key, before, bytes, expiresAt))
      })
    }
    return [...changes.values()]
  }
}

function prepare(write: RecordWrite, checks: Checks): Step {
  const { action, collection, record, ttl } = write
  if (!['put', 'create', 'update', 'patch', 'delete'].includes(action)) {
    throw new RepobaseError('invalid_input', 'the action must be put, create, update, patch or delete')
  }
  if (action === 'delete' && ttl) throw new RepobaseError('invalid_input', 'a tombstone cannot have a TTL')
  expiryOf(ttl, 0)
  const rkey = write.rkey ?? (action === 'create' ? (lastTid = nextTid(Date.now(), lastTid)) : '')
  const key = writableKey(collection, rkey)
  if (action === 'patch') checkPatch(record)
  const bytes =
    action === 'patch'
      ? undefined
      : action === 'delete'
        ? null
        : checkRecord({ collection, rkey }, record, checks)
  return { ...write, rkey, key, bytes }
}

function expiryAfter({ action, key, ttl, expiresAt }: Step, now: number): number | null {
  if (ttl !== undefined || typeof expiresAt !== 'number' || action === 'delete') return expiryOf(ttl, now)
  if (expiresAt > now) return expiryOf(expiresAt - now, now)
  throw new RepobaseError(
    'invalid_input',
    `${key} is scratch that has lapsed; give it a ttl, or 0 to keep it`,
  )
}

function checkConditions(step: Step, stored: RepoEntry | undefined, current: RepoEntry | undefined): void {
  const { key, ifVersion, ifCid } = step
  const absent = !stored || (ifVersion === 0 && !isLive(stored))
  checkCondition(key, absent ? undefined : { version: stored.version ?? 0 }, { ifVersion })
  if ((step.ifAbsent || step.action === 'create') && isLive(current)) {
    throw new RepobaseError('conflict', `${key} already exists; a plain put replaces it`)
  }
  if (ifCid !== undefined && ifCid !== cidOfEntry(current)) {
    const found = cidOfEntry(current)
    throw new RepobaseError(
      'conflict',
      `${key} ${found === NONE ? 'does not exist' : `has the CID ${found}`}, but ${ifCid} was expected; read it again`,
    )
  }
}
