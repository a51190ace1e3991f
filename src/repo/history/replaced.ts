import { cidOf } from '../../atproto/cid.js'
import type { ReadTransaction } from '../../kv/transaction.js'
import { NONE, RECORD_TYPE } from '../entry.js'
import type { PendingEdit } from '../query/query.js'
import { readAllReplaced } from './history.js'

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
