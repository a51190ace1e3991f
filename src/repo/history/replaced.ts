import { cidOf } from '../../atproto/cid.js'
import type { ReadTransaction } from '../../kv/transaction.js'
import { fromKv, isLive, type LiveEntry, NONE, RECORD_TYPE } from '../entry.js'
import type { PendingEdit } from '../query/query.js'
import type { Source } from '../source.js'
import { readAllReplaced } from './history.js'

/** A store has history in its `kv`; a snapshot has none. */
export type MayHaveHistory = Source & { readonly kv?: ReadTransaction }

/**
 * The upstream records that pending edits replaced, by key. History may no longer have them all.
 * Each call may read all of history, so give it many edits at once.
 */
export async function replacedVersions(
  { kv }: { kv: ReadTransaction },
  edits: readonly Pick<PendingEdit, 'entry' | 'base'>[],
): Promise<Map<string, Buffer>> {
  const wanted = new Map(
    edits.filter(({ base }) => base !== NONE).map(({ entry, base }) => [entry.key, base]),
  )
  return findVersions(kv, wanted)
}

/** The records that history has with these keys and CIDs. */
export async function findVersions(
  kv: ReadTransaction,
  cids: ReadonlyMap<string, string>,
): Promise<Map<string, Buffer>> {
  const wanted = new Map(cids)
  const found = new Map<string, Buffer>()
  if (wanted.size === 0) return found
  for await (const page of readAllReplaced(kv)) {
    for (const { key, before } of page) {
      const isCandidate = before?.contentType === RECORD_TYPE && wanted.has(key)
      if (!isCandidate || cidOf(before.value) !== wanted.get(key)) continue
      found.set(key, Buffer.from(before.value))
      wanted.delete(key)
    }
    if (wanted.size === 0) break
  }
  return found
}

/** For each wanted key, the record that its last change replaced. Scratch that has lapsed is passed over. */
export async function lastVersions(
  { kv }: MayHaveHistory,
  wants: (key: string) => boolean,
): Promise<Map<string, LiveEntry>> {
  const found = new Map<string, LiveEntry>()
  if (!kv) return found
  for await (const page of readAllReplaced(kv)) {
    for (const { key, before, cid } of page) {
      const old = wants(key) && !found.has(key) ? fromKv(before) : undefined
      if (!isLive(old) || (old.expiresAt ?? Infinity) <= kv.now) continue
      // An import that only settles an edit leaves its record as it was.
      if (cid === NONE || cid !== cidOf(old.bytes)) found.set(key, { ...old, bytes: Buffer.from(old.bytes) })
    }
  }
  return found
}
