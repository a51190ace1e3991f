import { isObject } from '../../atproto/value/encode.js'
import { RepobaseError } from '../../base/errors.js'
import { rawCid } from '../../repo/blobs/content.js'
import { type BlobUse, listBlobs } from '../../repo/blobs/references.js'
import { isMimeType, UNKNOWN_TYPE } from '../../repo/blobs/store.js'
import type { RepoBase } from '../../repo/repo-base.js'
import { parseBody, xrpcUrl } from '../http.js'
import type { Remote } from '../remote.js'
import { type BlobFailure, type BlobTransfer, transferEach } from './transfer.js'

const AT_ONCE = 4
const NOT_HELD = 'the store does not hold it'
const NOT_NAMED = 'the store holds it, but no record here names it; pull first'

export type Upload = Pick<BlobUse, 'cid' | 'mimeType' | 'records'>

/** One that fails stops no other. */
export async function uploadBlobs(
  repo: RepoBase,
  remote: Remote,
  blobs: readonly Upload[],
): Promise<BlobFailure[]> {
  const pace = { atOnce: AT_ONCE, verb: 'Uploading' }
  const errors = await transferEach(remote.network, blobs, pace, (blob, onHeaders) =>
    upload(repo, remote, blob, onHeaders),
  )
  return errors.map(([{ cid, records }, { message }]) => ({ cid, records, reason: message }))
}

async function upload(
  repo: RepoBase,
  remote: Remote,
  { cid, mimeType }: Upload,
  onHeaders: (headers: Headers) => void,
): Promise<void> {
  const session = await remote.logIn()
  const url = xrpcUrl(remote.server, 'repo.uploadBlob')
  return repo.read(async (view) => {
    const blobs = await view.blobs()
    const held = (await blobs.find([cid])).at(0)
    if (!held) throw new RepobaseError('not_found', NOT_HELD)
    const content = {
      'content-type': isMimeType(mimeType) ? mimeType : UNKNOWN_TYPE,
      'content-length': String(held.size),
    }
    const { headers, body } = await session.authorized((login) =>
      remote.network.request(url, {
        method: 'POST',
        headers: { ...login, ...content },
        upload: () => blobs.read(held),
      }),
    )
    onHeaders(headers)
    const { blob } = parseBody(body)
    const received = isObject(blob) && isObject(blob.ref) ? blob.ref.$link : undefined
    if (received !== rawCid(cid)) throw new RepobaseError('network', 'the server did not confirm its CID')
  })
}

/** Uploads what the server's records name and it lacks. It gets no blob that our own records do not name. */
export async function pushMissingBlobs(
  repo: RepoBase,
  remote: Remote,
  dryRun = false,
): Promise<BlobTransfer> {
  const missing = await listMissingBlobs(remote)
  const uploads = (await listBlobs(repo)).filter(({ cid, held }) => held && missing.has(cid))
  for (const { cid } of uploads) missing.delete(cid)
  const refused = dryRun ? [] : await uploadBlobs(repo, remote, uploads)
  const held = await repo.read(async (view) => (await view.blobs()).all())
  const lacking = [...missing].map(([cid, key]) => {
    return { cid, records: [key], reason: held.has(cid) ? NOT_NAMED : NOT_HELD }
  })
  return { transferred: uploads.length - refused.length, failed: [...refused, ...lacking] }
}

/** Each CID with the key of one record that names it. */
export async function listMissingBlobs(remote: Remote): Promise<Map<string, string>> {
  const { network, server } = remote
  const session = await remote.logIn()
  const missing = new Map<string, string>()
  for (let position = {}; ;) {
    const url = xrpcUrl(server, 'repo.listMissingBlobs', { limit: '1000', ...position })
    const { body } = await network.retrying(() =>
      session.authorized((headers) => network.request(url, { headers, redirect: 'manual' })),
    )
    const { blobs, cursor } = parseBody(body)
    if (!Array.isArray(blobs)) {
      throw new RepobaseError('network', `${url.host} did not list its missing blobs`)
    }
    const known = missing.size
    for (const { cid, recordUri } of blobs.filter(isObject)) {
      missing.set(String(cid), String(recordUri).replace(/^at:\/\/[^/]+\//, ''))
    }
    if (typeof cursor !== 'string' || missing.size === known) return missing
    position = { cursor }
  }
}
