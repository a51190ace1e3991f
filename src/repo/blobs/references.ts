import { BLOB_MARK, type BlobRef, blobsOf } from '../../atproto/value/blobs.js'
import { asSource, type Source, type SourceOrRepo } from '../source.js'

export interface BlobUse extends BlobRef {
  /** The keys of the records that refer to it. */
  records: string[]
  /** Whether its bytes are here. Only a store holds any. */
  held: boolean
}

/** Every blob that a record refers to, in the order of first use; with `missing`, only those not held. */
export function listBlobs(from: SourceOrRepo, { missing = false } = {}): Promise<BlobUse[]> {
  return asSource(from, async (source) => {
    const blobs = [...(await namedBlobs(source)).values()]
    return missing ? blobs.filter(({ held }) => !held) : blobs
  })
}

export async function namedBlobs(source: Source): Promise<Map<string, BlobUse>> {
  const store = await source.blobs?.()
  const held = await store?.all()
  const blobs = new Map<string, BlobUse>()
  for await (const page of source.pages({ only: 'records', containing: BLOB_MARK })) {
    for (const { key, bytes } of page) {
      for (const ref of blobsOf(bytes!)) {
        const blob = blobs.get(ref.cid) ?? { ...ref, records: [], held: held?.has(ref.cid) ?? false }
        if (blob.records.at(-1) !== key) blob.records.push(key)
        blobs.set(ref.cid, blob)
      }
    }
  }
  return blobs
}
