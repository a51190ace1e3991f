// A PDS deletes a blob with its last reference. While history can bring the record back, so must the store its blob.

import { blobsOf } from '../../atproto/value/blobs.js'
import { type ErrorCode, hasCode, RepobaseError } from '../../base/errors.js'
import { counted, firstFew } from '../../base/wording.js'
import { prolongBlobs } from '../../repo/blobs/held.js'
import { namedBlobs } from '../../repo/blobs/references.js'
import { RECORD_TYPE } from '../../repo/entry.js'
import { readExpiringReplaced } from '../../repo/history/history.js'
import type { RepoBase } from '../../repo/repo-base.js'
import type { RepoView } from '../../repo/view.js'
import type { Remote } from '../remote.js'
import { downloadBlobs, LOST, type WantedBlob } from './download.js'
import { describeFailure } from './transfer.js'

/** Those of the blobs that a record in history names, each to expire with the last such record. */
export async function restorableBlobs(view: RepoView, cids: readonly string[]): Promise<WantedBlob[]> {
  const unfound = new Set(cids)
  const found: WantedBlob[] = []
  if (unfound.size === 0) return found
  for await (const { rows, expiresAt } of readExpiringReplaced(view.kv)) {
    for (const { key, before } of rows) {
      if (before?.contentType !== RECORD_TYPE) continue
      for (const { cid, size } of blobsOf(before.value)) {
        if (unfound.delete(cid)) found.push({ cid, size, records: [key], expiresAt })
      }
    }
    if (unfound.size === 0) break
  }
  return found
}

/** Throws unless each blob that history can still use is in the store, or the server has already lost it. */
export async function saveBlobs(repo: RepoBase, remote: Remote, cids: readonly string[]): Promise<void> {
  if (cids.length === 0) return
  const held: WantedBlob[] = []
  const lacking: WantedBlob[] = []
  await repo.read(async (view) => {
    const blobs = await view.blobs()
    for (const wanted of await restorableBlobs(view, cids)) {
      const copy = (await blobs.find([wanted.cid])).at(0)
      if (copy && (await blobs.isSound(copy))) held.push(wanted)
      else lacking.push(wanted)
    }
  })
  if (held.length > 0) {
    await repo.change({}, async (set) => {
      for (const { cid, expiresAt } of held) await prolongBlobs(set.writer!, [cid], expiresAt)
    })
  }

  const failures = await downloadBlobs(repo, remote, lacking, 'Saving').catch((error: unknown) => {
    throw hasCode(error, 'network', 'io', 'denied') ? unsaved(error.code, 'the blobs', error.message) : error
  })
  await keepNamed(repo, cids)
  for (const { cid, records } of failures.filter(({ reason }) => reason === LOST)) {
    remote.network.options.onNotice?.(`The server has already lost the blob ${cid} of ${records[0]}.`)
  }
  const causes = failures.filter(({ reason }) => reason !== LOST).map(describeFailure)
  if (causes.length > 0) throw unsaved('network', counted(causes.length, 'blob'), firstFew(causes))
}

/** Scratch may name a blob that the server drops, and so may an edit that was made during the push. */
async function keepNamed(repo: RepoBase, cids: readonly string[]): Promise<void> {
  await repo.change({}, async (set) => {
    const named = await namedBlobs(set)
    const kept = cids.filter((cid) => named.has(cid))
    await prolongBlobs(set.writer!, kept)
  })
}

function unsaved(code: ErrorCode, blobs: string, cause: string): RepobaseError {
  const message = `could not save ${blobs} that the PDS would delete: ${cause}`
  return new RepobaseError(code, message, { reason: 'unsaved_blobs' })
}
