import { decodeRecord } from '../../atproto/value/decode.js'
import { encodeRecord } from '../../atproto/value/encode.js'
import { RepobaseError } from '../../base/errors.js'
import { compareKeys } from '../../base/key-order.js'
import { newEntry, NO_FACTS, type RepoEntry } from '../entry.js'
import { isTombstone, splitKey, TOMBSTONE } from '../keys.js'
import { oneAtATime, type Substrate, unsupported } from './substrate.js'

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

export function overStateBase(base: StateBase): Substrate {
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
    async list(prefix, now, take) {
      const values = (await (now && base.listNow ? base.listNow(prefix) : base.list(prefix))) as object
      const entries = Object.entries(values)
        .filter(([key, value]) => value != null && splitKey(key))
        .map(([key, value]) => entryOfValue(key, value))
      take(entries.sort((a, b) => compareKeys(a.key, b.key)))
    },
    apply: oneAtATime(async ({ action, key, bytes, ttl, ifVersion, ifCid, ifAbsent }) => {
      const isConditional = ifAbsent || ifCid !== undefined || ifVersion !== undefined
      const isPlain = action === 'put' || action === 'delete'
      if (ttl || isConditional || !isPlain) throw unsupported('a TTL or a conditional write')
      await base.set(key, bytes ? decodeRecord(bytes) : { ...TOMBSTONE })
      return { key, before: undefined, after: newEntry(key, bytes ?? null, NO_FACTS) }
    }),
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
