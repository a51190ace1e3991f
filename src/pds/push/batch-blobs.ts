import { blobsOf } from '../../atproto/value/blobs.js'
import { RepobaseError } from '../../base/errors.js'
import { firstFew } from '../../base/wording.js'
import type { RepoBase } from '../../repo/repo-base.js'
import { describeFailure } from '../blobs/transfer.js'
import { listMissingBlobs, type Upload, uploadBlobs } from '../blobs/upload.js'
import type { Remote } from '../remote.js'
import type { Group } from './batches.js'

/** Uploads each blob just before the first batch that needs it, as a PDS soon forgets an unused upload. */
export class BatchBlobs {
  readonly #repo: RepoBase
  readonly #remote: Remote
  readonly #due = new Set<string>()
  readonly #uploaded = new Set<string>()
  readonly #reconsidered = new Set<string>()

  constructor(repo: RepoBase, remote: Remote) {
    this.#repo = repo
    this.#remote = remote
  }

  expect(cids: readonly string[]): void {
    for (const cid of cids) if (!this.#uploaded.has(cid)) this.#due.add(cid)
  }

  async uploadFor(edits: Group): Promise<void> {
    if (this.#due.size === 0) return
    const blobs = blobsNamedBy(edits).filter(({ cid }) => this.#due.has(cid))
    const failed = await uploadBlobs(this.#repo, this.#remote, blobs)
    if (failed.length > 0) {
      const keys = failed.flatMap(({ records }) => records)
      throw new RepobaseError('network', `could not upload ${firstFew(failed.map(describeFailure))}`, {
        keys,
      })
    }
    for (const { cid } of blobs) {
      this.#due.delete(cid)
      this.#uploaded.add(cid)
    }
  }

  /**
   * For a batch that was refused for want of a blob: an upload may have lapsed during a wait, or the
   * server may name a blob that it never got. Tells whether another try can do better.
   */
  async reconsider(edits: Group): Promise<boolean> {
    const cids = blobsNamedBy(edits).flatMap(({ cid }) => (this.#reconsidered.has(cid) ? [] : cid))
    for (const cid of cids) this.#reconsidered.add(cid)
    const held = await this.#repo.read(async (view) => (await view.blobs()).find(cids))
    if (held.length === 0) return false
    const missing = await listMissingBlobs(this.#remote)
    const wanted = held.filter(({ cid }) => missing.has(cid) || this.#uploaded.has(cid))
    for (const { cid } of wanted) this.#due.add(cid)
    return wanted.length > 0
  }
}

export function blobsNamedBy(edits: Group): Upload[] {
  const blobs = new Map<string, Upload>()
  for (const { entry } of edits) {
    for (const { cid, mimeType } of entry.bytes ? blobsOf(entry.bytes) : []) {
      const blob = blobs.get(cid) ?? { cid, mimeType, records: [] }
      if (blob.records.at(-1) !== entry.key) blob.records.push(entry.key)
      blobs.set(cid, blob)
    }
  }
  return [...blobs.values()]
}
