import { lstatSync, mkdirSync, statSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { join } from 'node:path'
import { hasCode, refuse } from '../../base/errors.js'
import { isoTime } from '../../base/time.js'
import { digestBytes, fileTypeOf, rawCid } from '../../repo/blobs/content.js'
import type { HeldBlob, HeldBlobs } from '../../repo/blobs/held.js'
import { type BlobUse, listBlobs } from '../../repo/blobs/references.js'
import type { LiveEntry } from '../../repo/entry.js'
import { splitKey } from '../../repo/keys.js'
import { recordTime } from '../../repo/query/dates.js'
import { asSource, type Source, type SourceOrRepo } from '../../repo/source.js'
import { clearAbandonedDrafts, replaceWithDraft } from '../files/draft.js'
import { withInput } from '../files/input.js'
import type { BlobFile, FolderOptions } from './blob-file.js'

export interface ExportBlobsOptions extends FolderOptions {
  /** Names each file by its first record's date and rkey, with an extension, in place of its CID. */
  names?: boolean
}

/** Writes the blobs that records name into a folder, each file whole or not at all. Has a row for each. */
export function exportBlobs(
  from: SourceOrRepo,
  folder: string,
  options: ExportBlobsOptions = {},
): Promise<BlobFile[]> {
  return asSource(from, async (source) => {
    const blobs = await source.blobs?.()
    if (!blobs) refuse(`${source.name} is a snapshot, and only a store holds blobs`)
    if (statSync(folder, { throwIfNoEntry: false })?.isDirectory() === false) {
      refuse(`${folder} is not a folder`)
    }
    mkdirSync(folder, { recursive: true })
    clearAbandonedDrafts(folder)

    const held = await blobs.all()
    const uses = await listBlobs(source)
    const rows: BlobFile[] = []
    for (const use of uses) {
      options.onProgress?.(rows.length, uses.length)
      const { cid, records } = use
      const blob = held.get(cid)
      if (!blob) {
        rows.push({ status: 'missing', cid, file: null, records })
        continue
      }
      const file = options.names ? await readableName(source, folder, use, blobs.unchecked(blob)) : cid
      const { status, reason } = await writeFile(join(folder, file), blobs, blob)
      rows.push({ status, cid, file: status === 'damaged' ? null : file, records, reason })
    }
    return rows
  })
}

async function writeFile(
  path: string,
  blobs: HeldBlobs,
  blob: HeldBlob,
): Promise<Pick<BlobFile, 'status' | 'reason'>> {
  if (await holds(path, blob.cid)) return { status: 'present' }
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) refuse(`${path} is a folder`)
  try {
    await replaceWithDraft(path, async (draft) => {
      const file = await open(draft, 'wx')
      try {
        for await (const chunk of blobs.read(blob)) await file.appendFile(chunk)
        await file.sync()
      } finally {
        await file.close()
      }
    })
    return { status: 'written' }
  } catch (error) {
    if (!hasCode(error, 'damaged')) throw error
    return { status: 'damaged', reason: 'the stored bytes do not match its CID' }
  }
}

async function holds(path: string, cid: string): Promise<boolean> {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isFile()) return false
  const found = await withInput(path, path, (input) => digestBytes(input.chunks()))
  return found.cid === rawCid(cid)
}

/** A name that is free or already has these bytes. Any other file may be somebody's only copy. */
async function readableName(
  source: Source,
  folder: string,
  { cid, mimeType, records: [key] }: BlobUse,
  chunks: AsyncIterable<Buffer>,
): Promise<string> {
  const [record] = await source.get([key])
  const time = recordTime(record as LiveEntry, source.now ?? Date.now())
  const date = time === undefined ? 'undated' : isoTime(time).slice(0, 10)
  const stem = `${date}_${splitKey(key)!.rkey.slice(0, 100)}`.replace(/[^\w-]/g, '_')
  const declared = /^(?:image|video|audio)\/([a-z\d]{2,4})$/.exec(mimeType)?.[1]
  const extension = (await fileTypeOf(chunks))?.ext ?? declared ?? 'bin'
  for (let number = 1; ; number++) {
    const name = number === 1 ? `${stem}.${extension}` : `${stem}-${number}.${extension}`
    const path = join(folder, name)
    if (!lstatSync(path, { throwIfNoEntry: false }) || (await holds(path, cid))) return name
  }
}
