import { hasCode } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import type { Kv } from '../../kv/kv.js'
import { connectKv, isPostgresUrl, MEMORY, openKv } from '../../kv/open.js'
import type { KvStore } from '../../kv/types.js'
import { RepoBase } from '../../repo/repo-base.js'
import type { RepoView } from '../../repo/view.js'
import type { Context } from './context.js'
import { clockFor, locate, namespaceOf, type Store } from './locations.js'

/** What one write command may spend on removing expired entries. */
const SWEEP_BATCH = 100

/** `create` and `load` make a store that does not exist; `load` is about to fill it. */
export type Access = 'read' | 'write' | 'create' | 'load'

/** To read, the store may be a snapshot. */
export async function useStore<T>(
  context: Context,
  { location, options }: Store,
  access: Access,
  work: (kv: Kv) => Promise<T>,
): Promise<T> {
  const kv = await openKv(location, {
    ...options,
    clock: clockFor(context, location),
    readOnly: access === 'read',
    create: access === 'create' || access === 'load',
    firstLoad: access === 'load',
  }).catch(async (error: unknown) => {
    if (access !== 'read' || !hasCode(error, 'not_a_store') || isPostgresUrl(location)) throw error
    return (await import('../../formats/memory-store.js')).storeInMemory(location, options)
  })
  try {
    const result = await work(kv)
    if (access === 'read') return result
    context.out.committed = true
    // A sweep that fails must not make the write look failed.
    await kv.sweep(SWEEP_BATCH).catch(() => undefined)
    return result
  } finally {
    await kv.close()
  }
}

/** Opens the repo for a change. A dry run only reads, and takes a store that it would create for empty. */
export async function writeRepo<T>(
  context: Context,
  { access = 'write', dryRun = false }: { access?: Access; dryRun?: boolean },
  work: (repo: RepoBase) => Promise<T>,
): Promise<T> {
  const create = access !== 'write'
  const use = (store: Store, access: Access): Promise<T> =>
    useStore(context, store, access, (kv) => work(new RepoBase(kv, { create })))
  const store = await locate(context)
  try {
    return await use(store, dryRun ? 'read' : access)
  } catch (error) {
    if (dryRun && create && hasCode(error, 'no_store')) {
      return use({ location: MEMORY, options: {} }, 'read')
    }
    throw error
  }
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

/** Reads the repo as a store, which has history. */
export function readHistory<T>(context: Context, work: (view: RepoView) => Promise<T>): Promise<T> {
  return writeRepo(context, { dryRun: true }, (repo) => repo.read(work))
}
