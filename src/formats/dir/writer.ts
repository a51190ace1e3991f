import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { dirname, join, posix } from 'node:path'
import { digestOf } from '../../atproto/cid.js'
import { MstBuilder } from '../../atproto/mst/builder.js'
import { encodeRecord, type Fields, isObject } from '../../atproto/value/encode.js'
import { RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { splitKey, writableKey } from '../../repo/keys.js'
import type { Source } from '../../repo/source.js'
import { firstFew } from '../../base/wording.js'
import { copyAccess } from '../files/draft.js'
import { COMMIT_FILE, EXTENSION, FileNamer, readName } from './names.js'
import { readFolder } from './reader.js'
import { readFile } from '../files/input.js'
import { readJson } from '../json/text.js'
import { indentJson } from '../json/rows.js'
import type { ExportPass } from '../export-pass.js'
import { exactJson } from '../json/exact.js'

/** Writes a file for each record, and lists them in the commit file. Each keeps the mode that it has in `old`. */
export async function writeTo(folder: string, pass: ExportPass, old: string): Promise<void> {
  mkdirSync(folder)
  const files: string[] = []
  const collections = new FileNamer()
  let current = { collection: '', segments: [''], rkeys: collections }
  let made = ''
  for await (const page of pass.records()) {
    for (const entry of page) {
      const { collection, rkey } = splitKey(entry.key)!
      if (collection !== current.collection) {
        current = { collection, segments: collections.segments(collection), rkeys: new FileNamer() }
      }
      const file = [...current.segments, ...current.rkeys.segments(rkey)].join('/') + EXTENSION
      const path = join(folder, file)
      if (dirname(path) !== made) {
        made = dirname(path)
        mkdirSync(made, { recursive: true })
      }
      writeFileSync(path, `${indentJson(exactJson(entry, 'dir'))}\n`, { flag: 'wx' })
      files.push(file)
    }
  }
  const commit = { did: pass.source.head.did, files }
  writeFileSync(join(folder, COMMIT_FILE), `${JSON.stringify(commit, null, 2)}\n`)
  if (!existsSync(old)) return
  for (const item of [COMMIT_FILE, ...files, ...foldersOf(files)]) {
    copyAccess(join(old, item), join(folder, item))
  }
}

/** Replacing a folder deletes it, so this refuses one that holds anything which no export wrote. */
export async function checkReplaceable(folder: string, source: Source): Promise<void> {
  const refuse = (what: string): never => {
    throw new RepobaseError(
      'usage',
      `${folder} holds more than an export, so it is not replaced: ${what}\nname another folder, or move that away`,
    )
  }
  const commit = readCommitFile(folder) ?? refuse(firstFew(readdirSync(folder)))
  const listed = Array.isArray(commit.files) ? new Set(commit.files.map(String)) : undefined
  const listedFolders = foldersOf(listed ?? [])
  const foreign: string[] = []
  const unknown: string[] = []
  for (const [path, kind] of leavesOf(folder)) {
    if (kind === 'file' && (path === COMMIT_FILE || listed?.has(path))) continue
    if (kind === 'empty' && listedFolders.has(path)) continue
    const key = kind === 'file' ? unlessRefused(() => keyOf(path)) : undefined
    if (key === undefined) {
      foreign.push(path)
      continue
    }
    const entry = (await source.get([key])).at(0)
    // Without a list, as goat and release 1 leave a folder, a file of a known key is an earlier state of it.
    const isCovered = listed
      ? entry?.bytes && entry.expiresAt === null && holds(join(folder, path), entry.bytes)
      : entry?.expiresAt === null
    if (!isCovered) unknown.push(path)
  }
  if (foreign.length > 0 || (unknown.length > 0 && !(await givesRoot(folder, commit)))) {
    refuse(firstFew([...foreign, ...unknown].sort()))
  }
}

function readCommitFile(folder: string): Fields | undefined {
  const path = join(folder, COMMIT_FILE)
  const commit = unlessRefused(() => readJson(readFile(path), path))
  return isObject(commit) && 'did' in commit ? commit : undefined
}

/** Every path in a folder that has nothing below it. Links are not followed. */
function* leavesOf(folder: string, inner = ''): Generator<[path: string, kind: 'file' | 'empty' | 'other']> {
  const items = readdirSync(join(folder, inner), { withFileTypes: true })
  if (items.length === 0) yield [inner, 'empty']
  for (const item of items) {
    const path = posix.join(inner, item.name)
    if (item.isDirectory()) yield* leavesOf(folder, path)
    else yield [path, item.isFile() ? 'file' : 'other']
  }
}

function foldersOf(files: Iterable<string>): Set<string> {
  const folders = new Set<string>()
  for (const file of files) {
    for (let end = file.indexOf('/'); end > 0; end = file.indexOf('/', end + 1)) {
      folders.add(file.slice(0, end))
    }
  }
  return folders
}

function keyOf(path: string): string | undefined {
  const name = readName(path.split('/'))
  return name && writableKey(...name)
}

function holds(path: string, record: Buffer): boolean {
  const bytes = unlessRefused(() => encodeRecord(readJson(readFile(path, LIMITS.recordJsonBytes), path)))
  return bytes?.equals(record) ?? false
}

/** goat's commit file has the MST root, which proves that the records are exactly those that it unpacked. */
async function givesRoot(folder: string, { data }: Fields): Promise<boolean> {
  const snapshot = data === undefined ? undefined : unlessRefused(() => readFolder(folder))
  if (!snapshot) return false
  const tree = new MstBuilder()
  for await (const page of snapshot.pages()) {
    for (const { key, bytes } of page) tree.add(key, digestOf(bytes!))
  }
  snapshot.close?.()
  return JSON.stringify(data).includes(tree.finish())
}

function unlessRefused<T>(read: () => T): T | undefined {
  try {
    return read()
  } catch (error) {
    if (error instanceof RepobaseError) return undefined
    throw error
  }
}
