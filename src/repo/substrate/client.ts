import { hasCode } from '../../base/errors.js'
import { byKey } from '../../base/pages.js'
import type { KvStore } from '../../kv/types.js'
import type { Change } from '../change.js'
import { coveredRow, getEntry } from '../covered.js'
import { entriesIn, fromKv, writesOf } from '../entry.js'
import { RESERVED_PREFIX } from '../keys.js'
import { checkSameDid } from '../source.js'
import { decodeState, STATE_KEY } from '../state.js'
import type { Batch } from '../write/batch.js'
import { Editor } from '../write/edit.js'
import type { Owner } from './owner.js'
import { oneAtATime, type Substrate } from './substrate.js'

/** Over a KV server. Each write is a compare-and-set, so conditions hold and the facts stay right. */
export function overClient(kv: KvStore, owner: Owner): Substrate {
  return {
    get: (key) => getEntry(kv, key),
    async list(prefix, _now, take) {
      for await (const page of kv.pages({ prefix })) {
        take(entriesIn(page.filter(({ key }) => !key.startsWith(RESERVED_PREFIX))))
      }
    },
    apply: oneAtATime(async ({ key }, batch) => {
      for (;;) {
        const change = await tryWrite(kv, owner.did, key, batch)
        if (change) return change
      }
    }),
  }
}

/** Undefined if another writer came between the read and the write. */
async function tryWrite(
  kv: KvStore,
  did: string | null,
  key: string,
  batch: Batch,
): Promise<Change | undefined> {
  const found = byKey(await kv.multiGet([key, STATE_KEY]))
  const { upstream } = decodeState(found.get(STATE_KEY))
  checkSameDid(did, upstream.did, 'the namespace')
  const editor = new Editor(Date.now(), upstream)
  const before = found.has(key) ? fromKv(found.get(key)) : await getEntry(kv, key)
  const [change] = batch.plan(byKey(before ? [before] : []), editor, did ?? upstream.did)
  const after = change.after!
  if (after.facts.covers) {
    const row = coveredRow(after)
    await kv.put(row.key, row.value, row)
  }

  const [{ value, contentType, metadata, expiresAt }] = writesOf([after])
  const ttl = expiresAt === null ? 0 : Math.max(1, expiresAt - editor.now)
  const ifVersion = found.get(key)?.version ?? 0
  try {
    after.version = (await kv.put(key, value, { contentType, metadata, ttl, ifVersion })).version
    return change
  } catch (error) {
    if (hasCode(error, 'conflict')) return undefined
    throw error
  }
}
