import { BLOB_MARK, type BlobRef, blobsOf } from '../../atproto/value/blobs.js'
import type { Source } from '../source.js'

export interface BlobUse extends BlobRef {
  /** The keys of the records that refer to it. */
  records: string[]
}

/** Every blob that a record refers to, in the order of first use. */
export async function listBlobs(source: Source): Promise<BlobUse[]> {
  const blobs = new Map<string, BlobUse>()
  for await (const page of source.pages({ only: 'records', containing: BLOB_MARK })) {
    for (const { key, bytes } of page) {
      for (const ref of blobsOf(bytes!)) {
        const blob = blobs.get(ref.cid) ?? { ...ref, records: [] }
        if (blob.records.at(-1) !== key) blob.records.push(key)
        blobs.set(ref.cid, blob)
      }
    }
  }
  return [...blobs.values()]
}
