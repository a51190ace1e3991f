import { hasCode, RepobaseError } from '../../base/errors.js'
import { spanOf, spansAround } from '../../base/key-order.js'
import { checkKey, checkScan } from '../../kv/checks.js'
import { Kv } from '../../kv/kv.js'
import { connectKv } from '../../kv/open.js'
import type { Entry, KvStore, ScanOptions } from '../../kv/types.js'
import { LIMITS } from '../../base/limits.js'
import { isRepoEntry, RECORD_TYPE, TOMBSTONE_TYPE } from '../../repo/entry.js'
import { OWN_PREFIX } from '../../repo/keys.js'
import type { Context } from './context.js'
import { locate, namespaceOf } from './locations.js'
import { type Access, useStore } from './stores.js'

export interface KvFlags {
  force?: boolean
  contentType?: string
}

/** Opens the namespace: locally, or with --server on a server. */
export async function useKv<T>(
  context: Context,
  access: Access,
  work: (store: KvStore) => Promise<T>,
): Promise<T> {
  const { server, tlsCa } = context.flags
  if (server === undefined) return useStore(context, await locate(context), access, work)
  const ca = tlsCa === undefined ? undefined : (await context.read(tlsCa, LIMITS.smallFileBytes))[0]
  const store = await connectKv(server, {
    namespace: namespaceOf(context),
    token: context.env('REPOBASE_TOKEN'),
    ca,
  })
  const result = await work(store).finally(() => store.close())
  context.out.committed = access !== 'read'
  return result
}

/** Makes a write, unless it would go behind the back of the repo. */
export function writeKv<T>(
  context: Context,
  key: string,
  flags: KvFlags,
  access: Access,
  write: (store: Pick<KvStore, 'put' | 'delete'>) => Promise<T>,
): Promise<T> {
  const check = (touchesRepo: boolean): void => {
    if (!touchesRepo || flags.force) return
    throw new RepobaseError(
      'usage',
      `${key} belongs to the repo, and kv writes bypass its history and tombstones; use put or delete, or add --force`,
    )
  }
  check(
    checkKey(key).startsWith(OWN_PREFIX) ||
      flags.contentType === RECORD_TYPE ||
      flags.contentType === TOMBSTONE_TYPE,
  )
  const guardedWrite = async (store: Pick<KvStore, 'get' | 'put' | 'delete'>): Promise<T> => {
    if (!flags.force && key.includes('/')) check(isRepoEntry(await store.get(key).catch(unlessDenied)))
    return write(store)
  }
  return useKv(context, access, (store) =>
    store instanceof Kv ? store.write(guardedWrite) : guardedWrite(store),
  )
}

/** A token may allow writing without reading. */
function unlessDenied(error: unknown): undefined {
  if (!hasCode(error, 'denied')) throw error
}

/** Leaves out the tool's own state, unless the prefix asks for it. */
export async function* visiblePages(store: KvStore, options: ScanOptions): AsyncGenerator<Entry[]> {
  checkScan(options)
  if (options.prefix?.startsWith(OWN_PREFIX.slice(0, 3))) {
    yield* store.pages(options)
    return
  }
  let left = options.limit || Infinity
  const parts =
    store instanceof Kv
      ? spansAround(spanOf(options), OWN_PREFIX).map((span) =>
          store.select(span, { pageSize: options.limit || undefined }),
        )
      : [store.pages({ ...options, limit: 0 })]
  for (const part of parts) {
    for await (const all of part) {
      const page = all.filter(({ key }) => !key.startsWith(OWN_PREFIX)).slice(0, left)
      yield page
      if ((left -= page.length) === 0) return
    }
  }
}
