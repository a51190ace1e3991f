import { readdirSync, realpathSync, statSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { dirname, extname, resolve } from 'node:path'
import { messageOf, RepobaseError, systemCode } from '../base/errors.js'
import { asSource, type Source, type SourceOrRepo } from '../repo/source.js'
import { clearAbandonedDrafts, replaceWithDraft } from './files/draft.js'
import { checkReplaceable, writeFolder } from './dir/writer.js'
import { WRITABLE_KINDS, type WritableKind } from './snapshot.js'
import { type ExportSummary, Writer, type WriterOptions } from './writers.js'

export interface ExportOptions extends WriterOptions {
  /** Told from the file's extension unless given; NDJSON for a stream. */
  as?: WritableKind
  /** Replaces an existing file, or the folder of an earlier export. */
  force?: boolean
}

/** Takes each piece in turn. It may keep them, and a promise that it returns is awaited. */
export type Sink = (piece: Buffer | string) => unknown

const EXTENSIONS: Partial<Record<string, WritableKind>> = {
  '.car': 'car',
  '.ndjson': 'ndjson',
  '.jsonl': 'ndjson',
  '.json': 'snapshot',
}

/** Writes one consistent state of a source. A file or folder appears under its name only when whole. */
export function exportSource(
  from: SourceOrRepo,
  target: string | Sink,
  options: ExportOptions = {},
): Promise<ExportSummary> {
  return asSource(from, async (source) => {
    const writer = new Writer(source, options)
    const kind = options.as ?? (typeof target === 'string' ? kindOf(target) : 'ndjson')
    if (options.signer && kind !== 'car') {
      throw new RepobaseError('usage', 'only a CAR is signed', { reason: 'unknown_format' })
    }
    if (typeof target === 'string') await toDisk(writer, kind, target, options.force ?? false)
    else if (kind === 'dir') throw new RepobaseError('usage', 'a folder cannot be written to a stream')
    else {
      // A stream cannot be taken back, so first see that the format can hold every record.
      if (kind === 'snapshot' || kind === 'statebase') {
        await drain(new Writer(source, options)[kind](), () => undefined)
      }
      await drain(writer[kind](), target)
    }
    return writer.summary
  })
}

function kindOf(path: string): WritableKind {
  const isFolder = /[\\/]$/.test(path) || statSync(path, { throwIfNoEntry: false })?.isDirectory()
  const kind = isFolder ? 'dir' : EXTENSIONS[extname(path).toLowerCase()]
  if (kind) return kind
  throw new RepobaseError(
    'usage',
    `the name ${path} does not tell the format, which is one of ${WRITABLE_KINDS.join(', ')}`,
    { reason: 'unknown_format' },
  )
}

async function drain(pieces: AsyncIterable<Buffer | string>, sink: Sink): Promise<void> {
  for await (const piece of pieces) await sink(piece)
}

async function toDisk(writer: Writer, kind: WritableKind, name: string, force: boolean): Promise<void> {
  const stats = statSync(name, { throwIfNoEntry: false })
  // A pipe or a device is written to; a rename would put a file in its place.
  if (stats && !stats.isFile() && !stats.isDirectory() && kind !== 'dir') {
    return writeFile(name, writer[kind](), false)
  }

  const path = stats ? realpathSync(name) : resolve(name)
  const check = (): Promise<void> => checkTarget(name, kind, force, writer.source)
  try {
    clearAbandonedDrafts(dirname(path))
    await check()
    await replaceWithDraft(path, async (draft) => {
      await (kind === 'dir' ? writeFolder(draft, writer, path) : writeFile(draft, writer[kind](), true))
      // The target may have changed meanwhile.
      await check()
    })
  } catch (error) {
    if (!/^E[A-Z]+$/.test(systemCode(error))) throw error
    throw new RepobaseError('io', `cannot write ${name}: ${messageOf(error).split(',')[0]}`, { cause: error })
  }
}

async function checkTarget(name: string, kind: WritableKind, force: boolean, source: Source): Promise<void> {
  const stats = statSync(name, { throwIfNoEntry: false })
  if (!stats) return
  const refuse = (cause: string): never => {
    throw new RepobaseError('usage', `${name} ${cause}`)
  }
  if (stats.isDirectory() !== (kind === 'dir')) {
    refuse(`exists and is ${kind === 'dir' ? 'not ' : ''}a folder`)
  }
  if (kind === 'dir' && readdirSync(name).length === 0) return
  if (!force) throw new RepobaseError('usage', `${name} exists`, { reason: 'target_exists' })
  if (kind === 'dir') await checkReplaceable(name, source)
}

async function writeFile(
  path: string,
  pieces: AsyncIterable<Buffer | string>,
  isDraft: boolean,
): Promise<void> {
  const file = await open(path, isDraft ? 'wx' : 'w')
  try {
    await drain(pieces, (piece) => file.appendFile(piece))
    if (isDraft) await file.datasync()
  } finally {
    await file.close()
  }
}
