// What import, merge and compact do so that a store holds the blobs that its records name.

import type { Source } from '../source.js'
import { openGaps } from '../upstream/gaps.js'
import type { ChangeSet } from '../write/change-set.js'
import { removeBlobsExcept, writeBlob } from './held.js'
import { namedBlobs } from './references.js'

/** Takes from another store the blobs that our records name and we lack. A damaged one is left there. */
export async function copyBlobs(
  set: ChangeSet,
  source: Source,
  onNotice?: (message: string) => void,
): Promise<void> {
  const theirs = await source.blobs?.()
  const offered = await theirs?.all()
  if (!set.writer || !theirs || !offered?.size) return
  for (const { cid, held } of (await namedBlobs(set)).values()) {
    const blob = offered.get(cid)
    if (held || !blob) continue
    if (await theirs.isSound(blob)) await writeBlob(set.writer, { ...blob, chunks: () => theirs.read(blob) })
    else onNotice?.(`the blob ${cid} is damaged in ${source.name}, and was left out`)
  }
}

/** Counts the blobs that no record names, and removes them. A record lost in a gap may name any. */
export async function dropUnnamedBlobs(set: ChangeSet): Promise<number> {
  if ((await openGaps(set)).length > 0) return 0
  const blobs = await set.blobs()
  const held = await blobs.all()
  const named = held.size > 0 ? await namedBlobs(set) : new Set()
  const kept = new Set([...held.keys()].filter((cid) => named.has(cid)))
  if (set.writer) await removeBlobsExcept(set.writer, kept)
  return held.size - kept.size
}
