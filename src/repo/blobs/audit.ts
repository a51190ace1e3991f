import type { Fault } from '../../atproto/fault.js'
import { firstFew } from '../../base/wording.js'
import type { Source } from '../source.js'
import { namedBlobs } from './references.js'

/** Hashes every blob that a store holds. */
export async function damagedBlobs(source: Source): Promise<Fault[]> {
  const blobs = await source.blobs?.()
  if (!blobs) return []
  const damaged: string[] = []
  for (const blob of (await blobs.all()).values()) {
    if (!(await blobs.isSound(blob))) damaged.push(blob.cid)
  }
  if (damaged.length === 0) return []

  const named = await namedBlobs(source)
  return damaged.map((cid) => {
    const users = firstFew(named.get(cid)?.records ?? ['no record'])
    return { kind: 'blob', place: cid, message: `the stored bytes do not match the CID; used by ${users}` }
  })
}
