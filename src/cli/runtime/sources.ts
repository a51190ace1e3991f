import { existsSync, statSync } from 'node:fs'
import { describeGap } from '../../atproto/fault.js'
import { RepoBase } from '../../repo/repo-base.js'
import { openGaps } from '../../repo/upstream/gaps.js'
import type { Source } from '../../repo/source.js'
import { openSnapshot, type SnapshotOptions, withSource } from '../../formats/open.js'
import { kindOfName } from '../../formats/table.js'
import { counted } from '../../base/wording.js'
import { type Context, STDIN } from './context.js'
import { expectManyPages } from './heap.js'

import { clockFor, locate, namespaceOf } from './locations.js'
import { useStore } from './stores.js'

type ReadOptions = SnapshotOptions & { quiet?: boolean; limit?: number; namespace?: string }

/** Reads the repo of `--db`, which may be a store or a snapshot. */
export async function readRepo<T>(
  context: Context,
  flags: ReadOptions,
  work: (source: Source) => Promise<T>,
): Promise<T> {
  const store = await locate(context)
  if (store.location === '-' || mayBeSnapshot(store.location)) {
    return readSource(context, store.location, flags, work, store.options.tenant)
  }
  return useStore(context, store, 'read', (kv) => new RepoBase(kv, { create: false }).read(work))
}

/** An empty file is a store that another process is just creating, unless its name says otherwise. */
function mayBeSnapshot(location: string): boolean {
  if (!existsSync(location)) return false
  const stats = statSync(location)
  return !stats.isFile() || stats.size > 0 || kindOfName(location) !== undefined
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
  const { from, salvage, did, each, lazy, willVerify, quiet, namespace = namespaceOf(context) } = flags
  const options = { from, salvage, did, each, lazy, willVerify }
  const announced = async (source: Source): Promise<T> => {
    context.out.progress()
    if (!lazy && !flags.limit) expectManyPages()
    if (!quiet) await announce(context, source)
    return work(source)
  }
  if (location === '-') {
    const snapshot = await openSnapshot(context.shell.stdin(), { ...options, name: STDIN })
    return announced(snapshot).finally(() => snapshot.close?.())
  }
  const clock = clockFor(context, location)
  return withSource(
    location,
    { ...options, namespace, tenant, clock, onRead: (name) => context.out.progress(`Reading ${name}`, true) },
    announced,
  )
}

export async function announce({ out }: Context, source: Source): Promise<void> {
  const { name, notes = [], faults = [] } = source
  for (const note of notes) out.note(`${name}: ${note}`)
  if (faults.length === 0) return
  // Not before: asking a lazy CAR for its size walks its whole tree.
  const { size = 0 } = source
  out.note(`${name} is damaged (${counted(faults.length, 'fault')}); salvaged ${counted(size, 'record')}`)
  const lines = [
    ...(await openGaps(source)).map((gap) => `lost: ${describeGap(gap)}`),
    ...faults
      .filter(({ kind }) => kind !== 'missing' && kind !== 'hash')
      .map(({ place, message }) => `${place}: ${message}`),
  ]
  const shown = out.isForPerson ? lines.slice(0, 20) : lines
  for (const line of shown) out.note(`  ${line}`)
  if (shown.length < lines.length) out.note(`  and ${lines.length - shown.length} more, which verify lists`)
}
