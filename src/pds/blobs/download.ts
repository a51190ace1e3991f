import type { RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { lackingBlobs } from '../../repo/blobs/audit.js'
import { rawCid, withSpooled } from '../../repo/blobs/content.js'
import type { BlobUse } from '../../repo/blobs/references.js'
import { storeBlob } from '../../repo/blobs/store.js'
import type { RepoBase } from '../../repo/repo-base.js'
import { type Incoming, LostAnswer, Refusal, xrpcUrl } from '../http.js'
import type { Remote } from '../remote.js'
import { type BlobFailure, type BlobTransfer, transferEach } from './transfer.js'

const AT_ONCE = 12

export interface WantedBlob extends Pick<BlobUse, 'cid' | 'size' | 'records'> {
  expiresAt?: number
}

export const LOST = 'the server does not have it'

/** Fetches the blobs that records name and the store lacks, or holds damaged. */
export async function pullBlobs(repo: RepoBase, remote: Remote): Promise<BlobTransfer> {
  const missing = await repo.read((view) => lackingBlobs(view, remote.network.options.onProgress))
  const failed = await downloadBlobs(repo, remote, missing, 'Fetching')
  return { transferred: missing.length - failed.length, failed }
}

/** Each is stored as soon as it is whole and right. One that fails stops no other. */
export async function downloadBlobs(
  repo: RepoBase,
  remote: Remote,
  blobs: readonly WantedBlob[],
  verb: string,
): Promise<BlobFailure[]> {
  const errors = await transferEach(remote.network, blobs, { atOnce: AT_ONCE, verb }, (blob, onHeaders) =>
    download(repo, remote, blob, onHeaders),
  )
  return errors.map(([{ cid, records }, error]) => ({
    cid,
    records,
    reason: saysLost(error) ? LOST : error.message,
  }))
}

/** A bare 404 does not count: a proxy in front of the server may send one for anything. */
function saysLost(error: RepobaseError): boolean {
  if (!(error instanceof Refusal)) return false
  return error.xrpcName === 'NotFound' || /blob ?not ?found/i.test(error.message)
}

function download(
  repo: RepoBase,
  remote: Remote,
  { cid, size, expiresAt }: WantedBlob,
  onHeaders: (headers: Headers) => void,
): Promise<void> {
  const { network, server, account } = remote
  const url = xrpcUrl(server, 'sync.getBlob', { did: account.did, cid })
  const stated = size !== null && size > 0 ? size : LIMITS.unsizedBlobBytes
  const bounds = { name: `what ${url.host} sent`, limit: Math.min(stated, LIMITS.blobBytes) }
  const store = ({ headers, chunks }: Incoming): Promise<void> => {
    onHeaders(headers)
    return withSpooled(chunks, bounds, async (content) => {
      // A transfer can end early without a sign, so wrong bytes are worth another try.
      if (content.cid !== rawCid(cid)) throw new LostAnswer(`${bounds.name} does not match the blob's CID`)
      await storeBlob(repo, { ...content, cid }, expiresAt)
    })
  }
  return remote.read((headers) => network.stream(url, { headers }, store))
}
