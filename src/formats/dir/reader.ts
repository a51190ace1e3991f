import { existsSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { isObject } from '../../atproto/value/encode.js'
import { isDid } from '../../atproto/syntax.js'
import { at, refuse } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { counted, firstFew } from '../../base/wording.js'
import { COMMIT_FILE, mayHoldRecords, readName } from './names.js'
import { type Input, readFile } from '../files/input.js'
import { readRow } from '../json/read-rows.js'
import { readJson } from '../json/text.js'
import { type Placed, type ReadOptions, type Snapshot, unsignedSnapshot } from '../snapshot.js'

/** How macOS starts the `._` files that it leaves beside others on foreign disks. */
const APPLE_DOUBLE = '00051607'

export async function read({ path }: Input, { did }: ReadOptions): Promise<Snapshot> {
  return readFolder(path!, did)
}

/** Reads `collection/rkey.json` files. Whatever else is in the folder is passed over, with a note. */
export function readFolder(folder: string, did: string | null = null): Snapshot {
  const placed: Placed[] = []
  const strays: string[] = []

  const visit = (segments: string[]): void => {
    for (const item of readdirSync(join(folder, ...segments), { withFileTypes: true })) {
      const inner = [...segments, item.name]
      const path = join(folder, ...inner)
      const target = item.isSymbolicLink() ? statSync(path, { throwIfNoEntry: false }) : item
      const name = target?.isFile() ? readName(inner) : undefined
      const bytes = name && readFile(path, LIMITS.recordJsonBytes)
      if (target?.isDirectory() && mayHoldRecords(inner)) visit(inner)
      else if (bytes && bytes.toString('hex', 0, 4) !== APPLE_DOUBLE) {
        const record = readJson(bytes, path)
        placed.push({
          entry: at(path, () => readRow({ collection: name[0], rkey: name[1], record })).entry,
          place: () => path,
        })
      } else if (inner.join('/') !== COMMIT_FILE) strays.push(inner.join('/'))
    }
  }
  visit([])

  const commitFile = join(folder, COMMIT_FILE)
  const commit = existsSync(commitFile) ? readJson(readFile(commitFile), commitFile) : undefined
  if (!commit && placed.length === 0) {
    refuse(`${folder} holds no records: there is no collection/rkey.json in it`)
  }
  const notes =
    strays.length > 0 ? [`passed over ${counted(strays.length, 'stray file')}: ${firstFew(strays)}`] : []
  return unsignedSnapshot(
    folder,
    'dir',
    isObject(commit) && isDid(commit.did) ? commit.did : did,
    placed,
    notes,
  )
}
