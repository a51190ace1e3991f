import { statSync } from 'node:fs'
import { bytesInMemory } from '../base/byte-source.js'
import { hasCode, RepobaseError } from '../base/errors.js'
import type { Kv } from '../kv/kv.js'
import { isPostgresUrl, openKv, type OpenOptions } from '../kv/open.js'
import { RepoBase } from '../repo/repo-base.js'
import type { Source } from '../repo/source.js'
import { quoted } from '../base/wording.js'
import { isSqlite, readStart } from './files/descriptor.js'
import { nameMistake, readFile } from './files/input.js'
import type { Snapshot, SnapshotOptions } from './snapshot.js'

// Each reader loads when its kind turns up, which keeps them all out of a command's start.

/** Reads a snapshot from a file, a folder or bytes. Nothing is written. */
export async function openSnapshot(
  input: string | Uint8Array,
  options: SnapshotOptions = {},
): Promise<Snapshot> {
  if (typeof input !== 'string') {
    return parse(
      options.name ?? 'the snapshot',
      Buffer.from(input.buffer, input.byteOffset, input.length),
      options,
    )
  }
  const { name = input, from } = options
  const stats = statSync(input, { throwIfNoEntry: false })
  if (stats?.isDirectory() && (from ?? 'dir') === 'dir') {
    return (await import('./dir/reader.js')).readFolder(input, options.did)
  }
  if (stats?.isFile() && (from ?? 'pds') === 'pds' && isSqlite(input)) {
    const [{ readPdsStore }, { CarSource }] = await Promise.all([
      import('./pds/reader.js'),
      import('./car/source.js'),
    ])
    return CarSource.open(name, 'pds', await readPdsStore(input), options)
  }
  if (
    stats?.isFile() &&
    (from ?? 'car') === 'car' &&
    (await import('../atproto/car/reader.js')).looksLikeCar(readStart(input))
  ) {
    return (await import('./car/open.js')).openCarFile(name, input, options)
  }
  // An export of no records is an empty file, which only its name tells from a failed download.
  const empty = stats?.isFile() && stats.size === 0 && /\.(ndjson|jsonl)$/i.test(input)
  return parse(name, readFile(input), empty ? { ...options, from: from ?? 'ndjson' } : options)
}

async function parse(name: string, bytes: Buffer, options: SnapshotOptions): Promise<Snapshot> {
  const { from } = options
  if (from === 'dir' || from === 'pds') {
    throw new RepobaseError(
      'invalid_input',
      `${name} is not ${from === 'dir' ? 'a folder' : "a PDS's store.sqlite"}`,
    )
  }
  const { looksLikeCar } = await import('../atproto/car/reader.js')
  if (from ? from === 'car' : looksLikeCar(bytes)) {
    return (await import('./car/open.js')).openCar(name, bytesInMemory(bytes), options)
  }
  const mistake = nameMistake(bytes)
  if (from || (!mistake && /^\s*([[{]|$)/.test(bytes.toString('utf8', 0, 4096)))) {
    return (await import('./json/source.js')).readJsonSnapshot(name, bytes, options)
  }
  throw new RepobaseError(
    'not_a_store',
    `${name} is not a store or a snapshot: ${mistake ?? `it starts with ${quoted(bytes.toString('utf8', 0, 12))}, as no SQLite file, CAR or JSON does`}`,
  )
}

export type SourceOptions = SnapshotOptions &
  Pick<OpenOptions, 'namespace' | 'tenant' | 'clock'> & {
    /** Called before a snapshot is read, which can take a while. */
    onRead?: (name: string) => void
  }

/** Gives `work` whatever `location` is: a snapshot, or a consistent view of a store that it only reads. */
export async function withSource<T>(
  location: string,
  options: SourceOptions,
  work: (source: Source) => Promise<T>,
): Promise<T> {
  const kv = options.from && !isPostgresUrl(location) ? undefined : await openStore(location, options)
  if (!kv) {
    options.onRead?.(location)
    const snapshot = await openSnapshot(location, options)
    return work(snapshot).finally(() => snapshot.close?.())
  }
  try {
    return await new RepoBase(kv, { create: false }).read(
      work,
      isPostgresUrl(location) ? 'the Postgres store' : location,
    )
  } finally {
    await kv.close()
  }
}

async function openStore(
  location: string,
  { namespace, tenant, clock }: SourceOptions,
): Promise<Kv | undefined> {
  if (!isPostgresUrl(location) && !statSync(location, { throwIfNoEntry: false })?.size) return undefined
  try {
    return await openKv(location, { namespace, tenant, clock, readOnly: true })
  } catch (error) {
    if (hasCode(error, 'not_a_store') && !isPostgresUrl(location)) return undefined
    throw error
  }
}
