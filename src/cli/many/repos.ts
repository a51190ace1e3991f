// Which repos a command is about, when it is about many.

import { hasCode, RepobaseError } from '../../base/errors.js'
import { compareKeys } from '../../base/key-order.js'
import { findSources, type FoundSource } from '../../formats/find-sources.js'
import { checkChosen } from '../../formats/open.js'
import { isFolder } from '../../formats/pds/data-folder.js'
import type { Kv } from '../../kv/kv.js'
import { isPostgresUrl, openKv } from '../../kv/open.js'
import { listRepos } from '../../repo/many/store-repos.js'
import type { AllFlag } from '../flags/many.js'
import type { SourceFlags } from '../flags/source.js'
import { type Context, STDIN } from '../runtime/context.js'
import { expectManyPages } from '../runtime/heap.js'
import { clockFor, loadConfig, locate, namespaceOf, type Store } from '../runtime/locations.js'
import { readSource } from '../runtime/sources.js'

/** A namespace, named by a flag or by a configuration, has no place beside `flag`. */
export async function checkWholeStore(context: Context, flag: string): Promise<void> {
  if (context.flags.namespace !== undefined) {
    throw new RepobaseError('usage', `${flag} chooses the namespaces itself, so it does not go with -n`)
  }
  if (await loadConfig(context)) {
    throw new RepobaseError('usage', `${flag} takes one store, not a configuration; name it with --db`)
  }
}

export function sourcesAt(
  context: Context,
  locations: string[],
  { from, salvage, did }: SourceFlags,
  namespace = namespaceOf(context),
): FoundSource[] {
  const reading = { from, salvage, did, namespace }
  const piped: FoundSource = {
    name: STDIN,
    read: (work, more) =>
      readSource(context, '-', { ...reading, each: true, quiet: true, ...more }, (source) => {
        checkChosen(source, did)
        return work(source)
      }),
  }
  const options = {
    ...reading,
    tenant: context.flags.tenant,
    clock: context.shell.clock,
    onRead: (name: string) => context.out.progress(`Reading ${name}`),
    onNotice: (message: string) => context.out.note(message),
  }
  return [...new Set(locations)].flatMap((location) =>
    location === '-' ? piped : findSources([location], options),
  )
}

/** Every repo of `--db`, which may also be a folder of CARs, a data folder or a file of several accounts. */
export async function withAllRepos<T>(
  context: Context,
  flags: SourceFlags,
  work: (repos: FoundSource[]) => Promise<T>,
): Promise<T> {
  await checkWholeStore(context, '-A')
  const store = await locate(context)
  if (store.location === '-') {
    throw new RepobaseError('usage', '-A cannot read standard input; save it to a file')
  }
  const kv = await openIfStore(context, store)
  expectManyPages()
  if (!kv) return work(sourcesAt(context, [store.location], flags))
  try {
    const repos = await listRepos(kv)
    if (repos.length === 0) context.out.note('Note: the store has no repo')
    return await work(repos)
  } finally {
    await kv.close()
  }
}

export async function openIfStore(context: Context, { location, options }: Store): Promise<Kv | undefined> {
  if (isFolder(location)) return undefined
  try {
    return await openKv(location, { ...options, clock: clockFor(context, location), readOnly: true })
  } catch (error) {
    if (hasCode(error, 'not_a_store') && !isPostgresUrl(location)) return undefined
    throw error
  }
}

/** The sources that are named, or with -A the repos of the store, in order of name. */
export function withRepos<T>(
  context: Context,
  locations: string[],
  flags: SourceFlags & AllFlag,
  work: (repos: FoundSource[]) => Promise<T>,
): Promise<T> {
  if (!flags.allRepos) {
    return work(sourcesAt(context, locations, flags).sort((a, b) => compareKeys(a.name, b.name)))
  }
  if (locations.length === 0) return withAllRepos(context, flags, work)
  throw new RepobaseError('usage', '-A covers the store of --db, so it does not go with a source')
}
