import { statSync } from 'node:fs'
import { parseCid } from '../../atproto/cid.js'
import type { Fault } from '../../atproto/fault.js'
import { isDid } from '../../atproto/syntax.js'
import { counted, firstFew, grouped } from '../../base/wording.js'
import { blobPaths } from '../../formats/pds/data-folder.js'
import { type BlobUse, listBlobs } from '../../repo/blobs/references.js'
import type { Audit, Source } from '../../repo/source.js'

/** Looks for the file of each blob that a record names, and at its size. It reads none of them. */
export async function checkBlobFiles(
  source: Source,
  did: string,
  folder: string | undefined,
): Promise<Audit> {
  const blobs = await listBlobs(source)
  if (folder === undefined) {
    const note = `no blob folder was found, so ${counted(blobs.length, 'blob')} went unchecked`
    return { problems: [], notes: blobs.length > 0 ? [note] : [] }
  }
  const problems: Fault[] = []
  for (const blob of blobs) {
    const flaw = flawOf(blob, did, folder)
    const message = `the blob of ${firstFew(blob.records)} ${flaw}`
    if (flaw) problems.push({ kind: 'blob', place: blob.cid, message })
  }
  return { problems, notes: [] }
}

function flawOf({ cid, size }: BlobUse, did: string, folder: string): string | undefined {
  // Both become part of a path.
  const paths = isDid(did) && parseCid(cid) ? blobPaths(folder, did, cid) : []
  const file = paths.map((path) => statSync(path, { throwIfNoEntry: false })).find((stats) => stats?.isFile())
  if (!file) return `is not in ${folder}`
  if (size !== null && file.size !== size) return `has ${counted(file.size, 'byte')}, not ${grouped(size)}`
  return undefined
}
