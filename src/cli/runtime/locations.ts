import { RepobaseError } from '../../base/errors.js'
import type { Config } from '../../kv/config.js'
import { isPostgresUrl, MEMORY, type OpenOptions } from '../../kv/open.js'
import { LIMITS } from '../../base/limits.js'
import { readFile } from '../../formats/files/input.js'
import type { Clock } from '../../base/time.js'
import type { Context } from './context.js'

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
  const { config, db, server } = context.flags
  if (server) throw new RepobaseError('usage', '--server goes with the kv commands alone')
  if (config && db) throw new RepobaseError('usage', 'give either --db or --config, not both')
  const file = config ?? (db ? undefined : context.env('REPOBASE_CONFIG'))
  if (!file) return undefined
  const loaded = (await import('../../kv/config.js')).parseConfig(
    readFile(file, LIMITS.smallFileBytes).toString(),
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

/** Postgres keeps its own time. */
export function clockFor({ shell }: Context, location: string): Clock | undefined {
  return isPostgresUrl(location) ? undefined : shell.clock
}
