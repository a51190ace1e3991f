import { decodeRecord } from '../../atproto/value/decode.js'
import { encodeRecord } from '../../atproto/value/encode.js'
import { hasCode, RepobaseError } from '../../base/errors.js'
import { compareKeys } from '../../base/key-order.js'
import type { KvStore } from '../../kv/types.js'
import { byKey } from '../../base/pages.js'
import type { Batch } from '../write/batch.js'
import type { Change } from '../change.js'
import { Editor } from '../write/edit.js'
import { fromKv, newEntry, NO_FACTS, type RepoEntry, toKv } from '../entry.js'
import { isTombstone, RESERVED_PREFIX, splitKey, TOMBSTONE } from '../keys.js'
import { checkSameDid } from '../source.js'
import { decodeState, STATE_KEY } from '../state.js'
import { entriesIn } from '../view.js'

/** Any key-value log of JSON values, such as a replicated one. */
export interface StateBase {
  set(key: string, value: unknown): unknown
  del?(key: string): unknown
  get(key: string): unknown
  /** An object of the keys that start with `prefix`, and their values. */
  list(prefix: string): unknown
  /** As `list`, without waiting for replication. */
  listNow?(prefix: string): unknown
}

/** What a repo can do without transactions: read, and write one key at a time. */
export interface PlainStore {
  get(key: string): Promise<RepoEntry | undefined>
  list(prefix: string, now: boolean): Promise<RepoEntry[]>
  /** `batch` has one step. */
  write(batch: Batch, did: string | null): Promise<Change>
}

export function unsupported(what: string): RepobaseError {
  return new RepobaseError(
    'unsupported',
    `${what} is unsupported on this store, which has no transactions; use one from openKv`,
  )
}

export function overStateBase(base: StateBase): PlainStore {
  if (typeof base?.set !== 'function' || typeof base.list !== 'function') {
    throw new RepobaseError(
      'usage',
      'RepoBase needs a store from openKv, or an object with set, del, get and list',
    )
  }
  return {
    async get(key) {
      const value = await base.get(key)
      return value == null ? undefined : entryOfValue(key, value)
    },
    async list(prefix, now) {
      const values = (await (now && base.listNow ? base.listNow(prefix) : base.list(prefix))) as object
      return Object.entries(values)
        .filter(([key, value]) => value != null && splitKey(key))
        .map(([key, value]) => entryOfValue(key, value))
        .sort((a, b) => compareKeys(a.key, b.key))
    },
    async write({ steps: [step] }) {
      const { action, key, bytes, ttl, ifVersion, ifCid, ifAbsent } = step
      if (
        ttl ||
        ifAbsent ||
        ifCid !== undefined ||
        ifVersion !== undefined ||
        (action !== 'put' && action !== 'delete')
      ) {
        throw unsupported('a TTL or a conditional write')
      }
      await base.set(key, bytes ? decodeRecord(bytes) : { ...TOMBSTONE })
      return { key, before: undefined, after: newEntry(key, bytes ?? null, NO_FACTS) }
    },
  }
}

function entryOfValue(key: string, value: unknown): RepoEntry {
  if (isTombstone(value)) return newEntry(key, null, NO_FACTS)
  try {
    return newEntry(key, encodeRecord(value), NO_FACTS)
  } catch {
    // Another writer's odd value must not hide the rest. It reads as an odd record that holds its JSON.
    return newEntry(key, Buffer.from(JSON.stringify(value)), NO_FACTS)
  }
}

/** Over a KV server. Each write is a compare-and-set, so conditions hold and the facts stay right. */
export function overClient(kv: KvStore): PlainStore {
  return {
    get: async (key) => fromKv(await kv.get(key)),
    async list(prefix) {
      const entries: RepoEntry[] = []
      for await (const page of kv.pages({ prefix })) entries.push(...entriesIn(page))
      return entries.filter(({ key }) => !key.startsWith(RESERVED_PREFIX))
    },
    async write(batch, did) {
      const [{ key }] = batch.steps
      for (;;) {
        const found = byKey(await kv.multiGet([key, STATE_KEY]))
        const { upstream } = decodeState(found.get(STATE_KEY))
        checkSameDid(did, upstream.did, 'the namespace')
        const editor = new Editor(Date.now(), upstream.rev)
        const before = fromKv(found.get(key))
        const [change] = batch.plan(new Map(before && [[key, before]]), editor, did ?? upstream.did)
        const { value, contentType, metadata, expiresAt } = toKv(change.after!)
        const ttl = expiresAt === null ? 0 : Math.max(1, expiresAt - editor.now)
        try {
          const ifVersion = found.get(key)?.version ?? 0
          change.after!.version = (
            await kv.put(key, value, { contentType, metadata, ttl, ifVersion })
          ).version
          return change
        } catch (error) {
          if (!hasCode(error, 'conflict')) throw error
        }
      }
    },
  }
}
