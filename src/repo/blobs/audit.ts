import type { Fault } from '../../atproto/fault.js'
import { counted, firstFew, grouped } from '../../base/wording.js'
import type { Source } from '../source.js'
import { type BlobUse, namedBlobs } from './references.js'

type OnProgress = (message: string) => void

/** Hashes every blob that a store holds. */
async function findDamaged(source: Source, onProgress?: OnProgress): Promise<Set<string>> {
  const damaged = new Set<string>()
  const blobs = await source.blobs?.()
  if (!blobs) return damaged
  const held = [...(await blobs.all()).values()]
  for (const [done, blob] of held.entries()) {
    onProgress?.(`Checking: ${grouped(done)} of ${counted(held.length, 'blob')}`)
    if (!(await blobs.isSound(blob))) damaged.add(blob.cid)
  }
  return damaged
}

/** Those that records name, and of which the store has no sound copy. */
export async function lackingBlobs(source: Source, onProgress?: OnProgress): Promise<BlobUse[]> {
  const damaged = await findDamaged(source, onProgress)
  const named = await namedBlobs(source)
  return [...named.values()].filter(({ cid, held }) => !held || damaged.has(cid))
}

export async function damagedBlobs(source: Source): Promise<Fault[]> {
  const damaged = await findDamaged(source)
  if (damaged.size === 0) return []

  const named = await namedBlobs(source)
  return [...damaged].map((cid) => {
    const users = firstFew(named.get(cid)?.records ?? ['no record'])
    return { kind: 'blob', place: cid, message: `the stored bytes do not match the CID; used by ${users}` }
  })
}
