import {
  existsSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs'
import { open } from 'node:fs/promises'
import { basename, dirname, extname, join, resolve } from 'node:path'
import { messageOf, RepobaseError, systemCode } from '../errors.js'
import type { LiveEntry } from '../repo/entry.js'
import { splitKey } from '../repo/keys.js'
import { type Readable, reading } from '../repo/source.js'
import { COMMIT_FILE, EXTENSION, Namer } from './folder-names.js'
import { indentJson } from './rows.js'
import type { WritableKind } from './snapshot.js'
import { exactJson, type ExportSummary, Writer, type WriterOptions } from './writers.js'

export interface ExportOptions extends WriterOptions {
  /** Told from the file's extension unless given; NDJSON for a stream. */
  as?: WritableKind
  /** Replaces an existing file, or the folder of an earlier export. */
  force?: boolean
}

/** Takes each piece in turn. A Buffer is valid only until the call, or its promise, ends. */
export type Sink = (piece: Buffer | string) => unknown

const EXTENSIONS: Partial<Record<string, WritableKind>> = {
  '.car': 'car',
  '.ndjson': 'ndjson',
  '.jsonl': 'ndjson',
  '.json': 'snapshot',
}

/** Writes one consistent state of a source. A file or folder appears under its name only when whole. */
export function exportSource(
  from: Readable,
  target: string | Sink,
  options: ExportOptions = {},
): Promise<ExportSummary> {
  return reading(from, async (source) => {
    const writer = new Writer(source, options)
    const kind = options.as ?? (typeof target === 'string' ? kindOf(target) : 'ndjson')
    if (options.signer && kind !== 'car') {
      throw new RepobaseError('usage', 'only a CAR is signed; add --as car')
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
    `the name ${path} does not tell the format; add --as car, ndjson, snapshot, statebase or dir`,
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
  checkTarget(name, kind, force)
  const draft = join(dirname(path), `.${basename(path).slice(0, 60)}.${process.pid}-${Date.now()}.tmp`)
  try {
    await (kind === 'dir' ? writeFolder(draft, writer) : writeFile(draft, writer[kind](), true))
    checkTarget(name, kind, force)
    if (kind === 'dir' && existsSync(path)) renameSync(path, `${draft}.old`)
    renameSync(draft, path)
    rmSync(`${draft}.old`, { recursive: true, force: true })
  } catch (error) {
    if (existsSync(draft)) rmSync(draft, { recursive: true })
    if (!/^E[A-Z]+$/.test(systemCode(error))) throw error
    throw new RepobaseError('io', `cannot write ${name}: ${messageOf(error).split(',')[0]}`, { cause: error })
  }
}

function checkTarget(name: string, kind: WritableKind, force: boolean): void {
  const stats = statSync(name, { throwIfNoEntry: false })
  if (!stats) return
  const refuse = (cause: string): never => {
    throw new RepobaseError('usage', `${name} ${cause}`)
  }
  if (stats.isDirectory() !== (kind === 'dir')) {
    refuse(`exists and is ${kind === 'dir' ? 'not ' : ''}a folder`)
  }
  const items = kind === 'dir' ? readdirSync(name, { withFileTypes: true }) : undefined
  if (items?.length === 0) return
  if (!force) refuse('exists; --force replaces it')
  // Replacing a folder deletes it, so it must hold an export and nothing else, such as a .git.
  const foreign = items?.some(
    (item) => item.name !== COMMIT_FILE && (!item.isDirectory() || item.name.startsWith('.')),
  )
  if (foreign || (items && !existsSync(join(name, COMMIT_FILE)))) {
    refuse('holds more than an export, so it is not replaced; name another folder')
  }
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

async function writeFolder(folder: string, writer: Writer): Promise<void> {
  mkdirSync(folder)
  writeFileSync(join(folder, COMMIT_FILE), `${JSON.stringify({ did: writer.source.head.did }, null, 2)}\n`)
  const collections = new Namer()
  let current = { collection: '', path: '', rkeys: collections }
  let made = ''
  for await (const page of writer.pages()) {
    for (const entry of page) {
      const { collection, rkey } = splitKey(entry.key)!
      if (collection !== current.collection) {
        current = { collection, path: join(folder, ...collections.segments(collection)), rkeys: new Namer() }
      }
      const path = join(current.path, ...current.rkeys.segments(rkey)) + EXTENSION
      if (dirname(path) !== made) mkdirSync((made = dirname(path)), { recursive: true })
      writeFileSync(path, `${indentJson(exactJson(entry as LiveEntry, 'dir'))}\n`, { flag: 'wx' })
    }
  }
}
