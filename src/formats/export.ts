import { readdirSync, realpathSync, statSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { dirname, resolve } from 'node:path'
import { messageOf, RepobaseError, systemCode } from '../base/errors.js'
import { asSource, type SourceOrRepo } from '../repo/source.js'
import { ExportPass, type ExportSummary, type FormatWriter, type PassOptions } from './export-pass.js'
import { clearAbandonedDrafts, replaceWithDraft } from './files/draft.js'
import { type Format, FORMATS, kindOfName, WRITABLE_KINDS, type WritableKind } from './table.js'

export interface ExportOptions extends PassOptions {
  /** Told from the file's extension unless given; NDJSON for a stream. */
  as?: WritableKind
  /** Replaces an existing file, or the folder of an earlier export. */
  force?: boolean
}

/** Takes each piece in turn. It may keep them, and a promise that it returns is awaited. */
export type Sink = (piece: Buffer | string) => unknown

/** One export under way. */
interface Job {
  kind: WritableKind
  format: Format
  writer: FormatWriter
  pass: ExportPass
}

/** Writes one consistent state of a source. A file or folder appears under its name only when whole. */
export function exportSource(
  from: SourceOrRepo,
  target: string | Sink,
  options: ExportOptions = {},
): Promise<ExportSummary> {
  return asSource(from, async (source) => {
    const kind = options.as ?? (typeof target === 'string' ? kindOfTarget(target) : 'ndjson')
    const format = FORMATS[kind]
    if (options.signer && !format.signed) {
      throw new RepobaseError('usage', 'only a CAR is signed', { reason: 'unknown_format' })
    }
    const job = { kind, format, writer: await format.writer!(), pass: new ExportPass(source, options) }
    if (typeof target === 'string') await toDisk(job, target, options.force ?? false)
    else await toStream(job, target)
    return job.pass.summary
  })
}

function kindOfTarget(path: string): WritableKind {
  const isFolder = /[\\/]$/.test(path) || statSync(path, { throwIfNoEntry: false })?.isDirectory()
  const kind = isFolder ? WRITABLE_KINDS.find((kind) => FORMATS[kind].form === 'folder') : kindOfName(path)
  if (kind) return kind
  throw new RepobaseError(
    'usage',
    `the name ${path} does not tell the format, which is one of ${WRITABLE_KINDS.join(', ')}`,
    { reason: 'unknown_format' },
  )
}

async function toStream({ kind, format, writer, pass }: Job, sink: Sink): Promise<void> {
  if (!writer.pieces) {
    const what = format.form === 'folder' ? 'a folder' : `the ${kind} format`
    throw new RepobaseError('usage', `${what} cannot be written to a stream`)
  }
  // A stream cannot be taken back, so first see that the format can hold every record.
  if (format.mayRefuse) await drain(writer.pieces(new ExportPass(pass.source, pass.options)), () => undefined)
  await drain(writer.pieces(pass), sink)
}

async function drain(pieces: AsyncIterable<Buffer | string>, sink: Sink): Promise<void> {
  for await (const piece of pieces) await sink(piece)
}

async function toDisk(job: Job, name: string, force: boolean): Promise<void> {
  const { writer, pass } = job
  const stats = statSync(name, { throwIfNoEntry: false })
  // A pipe or a device is written to; a rename would put a file in its place.
  if (stats && !stats.isFile() && !stats.isDirectory()) return toDevice(job, name)

  const path = stats ? realpathSync(name) : resolve(name)
  try {
    clearAbandonedDrafts(dirname(path))
    await checkTarget(job, name, force)
    await replaceWithDraft(path, async (draft) => {
      await (writer.pieces ? writeDraft(draft, writer.pieces(pass)) : writer.writeTo!(draft, pass, path))
      // The target may have changed meanwhile.
      await checkTarget(job, name, force)
    })
  } catch (error) {
    if (!/^E[A-Z]+$/.test(systemCode(error))) throw error
    throw new RepobaseError('io', `cannot write ${name}: ${messageOf(error).split(',')[0]}`, { cause: error })
  }
}

async function checkTarget({ format, writer, pass }: Job, name: string, force: boolean): Promise<void> {
  const stats = statSync(name, { throwIfNoEntry: false })
  if (!stats) return
  const wantsFolder = format.form === 'folder'
  if (stats.isDirectory() !== wantsFolder) {
    throw new RepobaseError('usage', `${name} exists and is ${wantsFolder ? 'not ' : ''}a folder`)
  }
  if (wantsFolder && readdirSync(name).length === 0) return
  if (!force) throw new RepobaseError('usage', `${name} exists`, { reason: 'target_exists' })
  await writer.checkReplaceable?.(name, pass.source)
}

async function toDevice(job: Job, path: string): Promise<void> {
  if (!job.writer.pieces) throw new RepobaseError('usage', `${path} exists and is not a file or a folder`)
  const file = await open(path, 'w')
  try {
    await toStream(job, (piece) => file.appendFile(piece))
  } finally {
    await file.close()
  }
}

async function writeDraft(path: string, pieces: AsyncIterable<Buffer | string>): Promise<void> {
  const file = await open(path, 'wx')
  try {
    await drain(pieces, (piece) => file.appendFile(piece))
    await file.datasync()
  } finally {
    await file.close()
  }
}
