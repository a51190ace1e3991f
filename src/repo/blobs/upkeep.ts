// What import, merge, restore and compact do so that a store holds the blobs that its records name.

import { blobsOf } from '../../atproto/value/blobs.js'
import type { Change } from '../change.js'
import type { Source } from '../source.js'
import { openGaps } from '../upstream/gaps.js'
import type { ChangeSet } from '../write/change-set.js'
import { removeBlobsExcept, writeBlob } from './held.js'
import { namedBlobs } from './references.js'

type OnNotice = (message: string) => void

/** Takes from another store the blobs that our records name and we lack. */
export async function copyBlobs(set: ChangeSet, source: Source, onNotice?: OnNotice): Promise<void> {
  const offered = await (await source.blobs?.())?.all()
  if (!set.writer || !offered?.size) return
  await copy(set, source, [...(await namedBlobs(set)).keys()], onNotice)
}

/** As `copyBlobs`, for the records of these changes alone. */
export async function copyBlobsOf(
  set: ChangeSet,
  source: Source,
  changes: readonly Change[],
  onNotice?: OnNotice,
): Promise<void> {
  const refs = changes.flatMap(({ after }) => (after?.bytes ? blobsOf(after.bytes) : []))
  await copy(set, source, [...new Set(refs.map(({ cid }) => cid))], onNotice)
}

/** A damaged one is left there. */
async function copy(set: ChangeSet, source: Source, cids: string[], onNotice?: OnNotice): Promise<void> {
  const theirs = await source.blobs?.()
  if (!set.writer || !theirs) return
  const ours = await set.blobs()
  const held = new Set((await ours.find(cids)).map(({ cid }) => cid))
  for (const blob of await theirs.find(cids.filter((cid) => !held.has(cid)))) {
    if (await theirs.isSound(blob)) await writeBlob(set.writer, { ...blob, chunks: () => theirs.read(blob) })
    else onNotice?.(`the blob ${blob.cid} is damaged in ${source.name}, and was left out`)
  }
}

/** Counts the blobs that no record names, and removes them. A record lost in a gap may name any. */
export async function dropUnnamedBlobs(set: ChangeSet): Promise<{ blobs: number; keptBlobs: number }> {
  const blobs = await set.blobs()
  const held = await blobs.all()
  const named = held.size > 0 ? await namedBlobs(set) : new Set()
  const used = new Set([...held.keys()].filter((cid) => named.has(cid)))
  const unnamed = held.size - used.size
  if ((await openGaps(set)).length > 0) return { blobs: 0, keptBlobs: unnamed }
  if (set.writer) await removeBlobsExcept(set.writer, used)
  return { blobs: unnamed, keptBlobs: 0 }
}
