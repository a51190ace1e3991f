import { statSync } from 'node:fs'
import { hasCode, refuse, RepobaseError } from '../base/errors.js'
import type { Kv } from '../kv/kv.js'
import { isPostgresUrl, openKv, type OpenOptions } from '../kv/open.js'
import { RepoBase } from '../repo/repo-base.js'
import type { Source } from '../repo/source.js'
import { quoted } from '../base/wording.js'
import { type Input, type Origin, withInput } from './files/input.js'
import { nameMistake } from './files/mistakes.js'
import type { ReadOptions, Snapshot } from './snapshot.js'
import { FORMATS, type Kind, kindOfName, KINDS } from './table.js'

export interface SnapshotOptions extends ReadOptions {
  /** Told from the content unless given. */
  from?: Kind
  /** For messages. */
  name?: string
}

/** Reads a snapshot from a file, a folder, bytes or a stream, and changes nothing in it. */
export function openSnapshot(origin: Origin, options: SnapshotOptions = {}): Promise<Snapshot> {
  const { name = typeof origin === 'string' ? origin : 'the snapshot' } = options
  return withInput(origin, name, async (input) => {
    const kind = options.from ?? kindOfInput(input)
    const { claims, needs, reader, json } = kind ? FORMATS[kind] : {}
    if (needs && !claims?.(input)) refuse(`${name} is not ${needs}`)
    if (reader && !(json && looksLikeJson(input, options))) return (await reader()).read(input, options)
    if (!kind && !looksLikeJson(input, options)) throw notASnapshot(input)
    const { readJsonSnapshot } = await import('./json/reader.js')
    return readJsonSnapshot(input, { ...options, from: kind }, FORMATS)
  })
}

function kindOfInput(input: Input): Kind | undefined {
  const claimed = KINDS.find((kind) => FORMATS[kind].claims?.(input))
  if (claimed || input.path === undefined || input.start.length > 0) return claimed
  // Only its name tells an export of no records from a failed download.
  const named = kindOfName(input.path)
  return KINDS.find((kind) => kind === named && FORMATS[kind].mayBeEmpty)
}

function looksLikeJson({ start }: Input, { salvage }: ReadOptions): boolean {
  if (nameMistake(start)) return false
  const text = start.toString()
  // A capture may start in the middle of a line.
  return /^\s*([[{]|$)/.test(text) || (salvage === true && /^\P{Cc}*\r?\n\{"/u.test(text))
}

function notASnapshot({ name, start }: Input): RepobaseError {
  const cause =
    nameMistake(start) ??
    `it starts with ${quoted(start.toString('utf8', 0, 12))}, as no SQLite file, CAR, frame or JSON does`
  return new RepobaseError('not_a_store', `${name} is not a store or a snapshot: ${cause}`)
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

/** For work on whatever a source holds, which must then be of the account that was chosen, if any was. */
export function checkChosen({ name, head, missingCommit }: Source, did: string | undefined): void {
  if (!did || did === head.did || missingCommit) return
  throw new RepobaseError('conflict', `${name} belongs to ${head.did ?? 'no account'}, not to ${did}`)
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
