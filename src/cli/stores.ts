import { existsSync, statSync } from 'node:fs'
import { describeGap } from '../atproto/fault.js'
import { hasCode, RepobaseError } from '../errors.js'
import type { Config } from '../kv/config.js'
import type { Kv } from '../kv/kv.js'
import { isPostgresUrl, MEMORY, openKv, type OpenOptions } from '../kv/open.js'
import { RepoBase } from '../repo/repo-base.js'
import type { Source } from '../repo/source.js'
import { readFile } from '../snapshot/input.js'
import { openSnapshot, withSource } from '../snapshot/open.js'
import { isSnapshot, type SnapshotOptions } from '../snapshot/snapshot.js'
import type { Clock } from '../time.js'
import { counted } from '../wording.js'
import type { Context } from './context.js'
import { expectManyPages } from './heap.js'

/** What one write command may spend on removing expired entries. */
const SWEEP_BATCH = 100

export interface Store {
  location: string
  options: OpenOptions
}

export function namespaceOf(context: Context): string {
  return context.flags.namespace ?? context.env('REPOBASE_NAMESPACE') ?? 'default'
}

export function defaultLocation(context: Context): string {
  return context.flags.db ?? context.env('REPOBASE_DB') ?? 'repobase.db'
}

export async function loadConfig(context: Context): Promise<Config | undefined> {
  const { config, db } = context.flags
  if (config && db) throw new RepobaseError('usage', 'give either --db or --config, not both')
  const file = config ?? (db ? undefined : context.env('REPOBASE_CONFIG'))
  if (!file) return undefined
  const loaded = (await import('../kv/config.js')).parseConfig(
    readFile(file).toString(),
    file,
    context.shell.env,
  )
  for (const note of loaded.notes) context.out.note(note)
  return loaded
}

/** Where the flags, the environment and the configuration say that the namespace is. */
export async function locate(context: Context, namespace = namespaceOf(context)): Promise<Store> {
  const config = await loadConfig(context)
  const configured = config?.namespaces.get(namespace)
  if (config && !configured) {
    const names = [...config.namespaces.keys()].join(', ')
    throw new RepobaseError(
      'usage',
      `the namespace ${namespace} is not in the configuration; choose one of ${names} with -n`,
    )
  }
  const location = configured?.backend.location() ?? defaultLocation(context)
  if (location === MEMORY) {
    throw new RepobaseError(
      'usage',
      `the namespace ${namespace} is in memory, which ends with this command; run "repobase serve", and reach it with --server`,
    )
  }
  const tenant = configured?.shared ? undefined : context.flags.tenant
  return { location, options: { ...configured?.backend.options, namespace, tenant, sweepInterval: 0 } }
}

/** Every lasting store: the one of `--db`, or the backends of the configuration. */
export async function locateAll(context: Context): Promise<Store[]> {
  const config = await loadConfig(context)
  if (!config) return [await locate(context)]
  const lasting = config.backends.filter(({ driver }) => driver !== 'memory')
  return lasting.map(({ location, options }) => ({ location: location(), options }))
}

/** `create` and `load` make a store that does not exist; `load` is about to fill it. */
export type Access = 'read' | 'write' | 'create' | 'load'

/** Postgres keeps its own time. */
function clockFor({ shell }: Context, location: string): Clock | undefined {
  return isPostgresUrl(location) ? undefined : shell.clock
}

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
    return (await import('../snapshot/memory-store.js')).storeInMemory(location, options)
  })
  try {
    const result = await work(kv)
    // The write is committed, so a sweep that fails must not make it look failed.
    if (access !== 'read') await kv.sweep(SWEEP_BATCH).catch(() => undefined)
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
  const use = (store: Store, access: Access): Promise<T> =>
    useStore(context, store, access, (kv) => work(new RepoBase(kv)))
  const store = await locate(context)
  try {
    return await use(store, dryRun ? 'read' : access)
  } catch (error) {
    if (dryRun && access !== 'write' && hasCode(error, 'no_store'))
      return use({ location: MEMORY, options: {} }, 'read')
    throw error
  }
}

type ReadOptions = SnapshotOptions & { quiet?: boolean; limit?: number; namespace?: string }

/** Reads the repo of `--db`, which may be a store or a snapshot. */
export async function readRepo<T>(
  context: Context,
  flags: ReadOptions,
  work: (source: Source) => Promise<T>,
): Promise<T> {
  const store = await locate(context)
  if (store.location === '-' || mayBeSnapshot(store.location))
    return readSource(context, store.location, flags, work, store.options.tenant)
  return useStore(context, store, 'read', (kv) => new RepoBase(kv).read(work))
}

/** An empty file is a store that another process is just creating, unless its name says otherwise. */
function mayBeSnapshot(location: string): boolean {
  if (!existsSync(location)) return false
  const stats = statSync(location)
  return !stats.isFile() || stats.size > 0 || /\.(car|jsonl?|ndjson)$/i.test(location)
}

export const SOURCE_OR_DB = 'a snapshot, a folder or a store; --db unless given'

/** Reads a SOURCE argument, or without one the repo of `--db`. */
export async function readSource<T>(
  context: Context,
  location: string | undefined,
  flags: ReadOptions,
  work: (source: Source) => Promise<T>,
  tenant = context.flags.tenant,
): Promise<T> {
  if (location === undefined) return readRepo(context, flags, work)
  const { from, salvage, did, lazy, quiet, namespace = namespaceOf(context) } = flags
  const options = { from, salvage, did, lazy }
  const announced = (source: Source): Promise<T> => {
    context.out.progress()
    if (!lazy && !flags.limit) expectManyPages()
    if (!quiet) announce(context, source)
    return work(source)
  }
  if (location === '-') {
    const [bytes, name] = await context.read(location)
    return announced(await openSnapshot(bytes, { ...options, name }))
  }
  const clock = clockFor(context, location)
  return withSource(
    location,
    { ...options, namespace, tenant, clock, onRead: (name) => context.out.progress(`Reading ${name}`, true) },
    announced,
  )
}

function announce({ out }: Context, source: Source): void {
  if (!isSnapshot(source)) return
  const { name, notes, faults, head } = source
  for (const note of notes) out.note(`${name}: ${note}`)
  if (faults.length === 0) return
  out.note(
    `${name} is damaged (${counted(faults.length, 'fault')}); salvaged ${counted(source.size, 'record')}`,
  )
  const lines = [
    ...head.gaps.map((gap) => `lost: ${describeGap(gap)}`),
    ...faults
      .filter(({ kind }) => kind !== 'missing' && kind !== 'hash')
      .map(({ place, message }) => `${place}: ${message}`),
  ]
  const shown = out.isForPerson ? lines.slice(0, 20) : lines
  for (const line of shown) out.note(`  ${line}`)
  if (shown.length < lines.length) out.note(`  and ${lines.length - shown.length} more, which verify lists`)
}
