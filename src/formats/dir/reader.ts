import { existsSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { isDid } from '../../atproto/syntax.js'
import { isObject } from '../../atproto/value/encode.js'
import { at, refuse } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { counted } from '../../base/wording.js'
import { type Input, readFile } from '../files/input.js'
import { readJson } from '../json/text.js'
import type { ReadOptions, Snapshot } from '../snapshot.js'
import { Collector } from '../unsigned/collector.js'
import { readRow } from '../unsigned/row.js'
import { Mentions } from '../unsigned/mentions.js'
import { COMMIT_FILE, mayHoldRecords, readName } from './names.js'

/** How macOS starts the `._` files that it leaves beside others on foreign disks. */
const APPLE_DOUBLE = '00051607'

export async function read({ path }: Input, { did }: ReadOptions): Promise<Snapshot> {
  return readFolder(path!, did)
}

/** Reads `collection/rkey.json` files. Whatever else is in the folder is passed over, with a note. */
export function readFolder(folder: string, did?: string): Snapshot {
  const commitFile = join(folder, COMMIT_FILE)
  const commit = existsSync(commitFile) ? readJson(readFile(commitFile), commitFile) : undefined
  const collector = new Collector(folder, { did: isObject(commit) && isDid(commit.did) ? commit.did : did })
  try {
    const strays = new Mentions()
    let records = 0
    for (const { segments, isFile } of itemsOf(folder)) {
      const inner = segments.join('/')
      if (isFile && readRecordFile(folder, segments, collector)) records++
      else if (inner !== COMMIT_FILE) strays.add(inner)
    }
    if (!commit && records === 0) {
      refuse(`${folder} holds no records: there is no collection/rkey.json in it`, 'no_record_files')
    }
    if (strays.count > 0) {
      collector.notes.push(`passed over ${counted(strays.count, 'stray file')}: ${strays.firstFew()}`)
    }
    return collector.finish('dir')
  } catch (error) {
    collector.close()
    throw error
  }
}

/** The files, and the folders that cannot hold records. */
function* itemsOf(folder: string, parent: string[] = []): Generator<{ segments: string[]; isFile: boolean }> {
  for (const item of readdirSync(join(folder, ...parent), { withFileTypes: true })) {
    const segments = [...parent, item.name]
    const target = item.isSymbolicLink()
      ? statSync(join(folder, ...segments), { throwIfNoEntry: false })
      : item
    if (target?.isDirectory() && mayHoldRecords(segments)) yield* itemsOf(folder, segments)
    else yield { segments, isFile: target?.isFile() ?? false }
  }
}

/** False if the file is something else. */
function readRecordFile(folder: string, segments: string[], collector: Collector): boolean {
  const name = readName(segments)
  if (!name) return false
  const path = join(folder, ...segments)
  const bytes = readFile(path, LIMITS.recordJsonBytes)
  if (bytes.toString('hex', 0, 4) === APPLE_DOUBLE) return false
  const [collection, rkey] = name
  const record = readJson(bytes, path)
  const row = at(path, () => readRow({ collection, rkey, record }))
  const place = segments.join('/')
  collector.forAccount(undefined, place, (account) => collector.add(account, place, row))
  return true
}
