import { hasCode, RepobaseError } from '../../base/errors.js'
import { checkKey } from '../../kv/checks.js'
import type { Kv } from '../../kv/kv.js'
import type { Condition, KvStore, PutOptions, PutResult } from '../../kv/types.js'
import { isRepoEntry, RECORD_TYPE, TOMBSTONE_TYPE } from '../entry.js'
import { OWN_PREFIX } from '../keys.js'

type Writable = Pick<KvStore, 'get' | 'put' | 'delete'>

/** A server has no transactions, so there the guard and the write are separate calls. */
type Guardable = KvStore & Partial<Pick<Kv, 'write'>>

export interface GuardOptions {
  /** Writes even to a record, a tombstone or the tool's own state. */
  force?: boolean
}

/** A raw put, refused where it would go behind the back of the repo. */
export async function putKey(
  store: Guardable,
  key: string,
  value: Uint8Array | string,
  options: PutOptions & GuardOptions = {},
): Promise<PutResult> {
  checkRawWrite(key, options)
  return together(store, async (writable) => {
    if (!options.force) await checkUnclaimed(writable, key)
    return writable.put(key, value, options)
  })
}

/** Raw deletes, guarded in the same way; on a local store, all or none. Tells whether each key existed. */
export async function deleteKeys(
  store: Guardable,
  keys: readonly string[],
  options: Condition & GuardOptions = {},
): Promise<boolean[]> {
  for (const key of keys) checkRawWrite(key, options)
  return together(store, async (writable) => {
    if (!options.force) for (const key of keys) await checkUnclaimed(writable, key)
    const existed: boolean[] = []
    for (const key of keys) existed.push(await writable.delete(key, options))
    return existed
  })
}

/** The part of the guard that needs no store. */
export function checkRawWrite(key: string, { force, contentType }: PutOptions & GuardOptions): void {
  const isOwn = checkKey(key).startsWith(OWN_PREFIX)
  const posesAsRecord = contentType === RECORD_TYPE || contentType === TOMBSTONE_TYPE
  if (!force && (isOwn || posesAsRecord)) throw belongsToRepo(key)
}

function together<T>(store: Guardable, work: (writable: Writable) => Promise<T>): Promise<T> {
  return store.write ? store.write(work) : work(store)
}

async function checkUnclaimed(store: Writable, key: string): Promise<void> {
  if (!key.includes('/')) return
  if (isRepoEntry(await store.get(key).catch(unlessDenied))) throw belongsToRepo(key)
}

/** A token may allow writing without reading. */
function unlessDenied(error: unknown): undefined {
  if (!hasCode(error, 'denied')) throw error
}

function belongsToRepo(key: string): RepobaseError {
  return new RepobaseError(
    'usage',
    `${key} belongs to the repo, and raw writes bypass its history and tombstones`,
    { reason: 'repo_key', keys: [key] },
  )
}
