import { RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { quoted } from '../../base/wording.js'
import type { RepoBase } from '../repo-base.js'
import { asSource, type SourceOrRepo } from '../source.js'
import { type BlobContent, type Bytes, fileTypeOf, withSpooled } from './content.js'
import { prolongBlobs, writeBlob } from './held.js'

/** What a record holds to name a blob. */
export interface BlobReference {
  $type: 'blob'
  ref: { $link: string }
  mimeType: string
  size: number
}

export interface PutBlobOptions {
  /** In place of the type that the content tells. */
  mimeType?: string
  /** For messages. */
  name?: string
}

export const UNKNOWN_TYPE = 'application/octet-stream'

export function isMimeType(text: string): boolean {
  return /^[\w.+-]{1,127}\/[\w.+-]{1,127}$/.test(text)
}

export function checkMimeType(mimeType: string): string {
  if (isMimeType(mimeType)) return mimeType.toLowerCase()
  throw new RepobaseError('usage', `${quoted(mimeType)} is not a media type, like image/png`)
}

export async function putBlob(
  repo: RepoBase,
  bytes: Uint8Array | Bytes,
  { mimeType, name = 'the blob' }: PutBlobOptions = {},
): Promise<BlobReference> {
  const given = mimeType === undefined ? undefined : checkMimeType(mimeType)
  const stream = bytes instanceof Uint8Array ? [bytes] : bytes
  return withSpooled(stream, { name, limit: LIMITS.blobBytes }, async (content) => {
    if (content.size === 0) throw new RepobaseError('invalid_input', `${name} is empty`)
    const type = given ?? (await fileTypeOf(content.chunks()))?.mime ?? UNKNOWN_TYPE
    await storeBlob(repo, content)
    return { $type: 'blob', ref: { $link: content.cid }, mimeType: type, size: content.size }
  })
}

/** Replaces a damaged copy, and never shortens the life of a sound one. */
export async function storeBlob(
  repo: RepoBase,
  content: BlobContent,
  expiresAt: number | null = null,
): Promise<void> {
  await repo.change({}, async (set) => {
    set.establish()
    const blobs = await set.blobs()
    const held = (await blobs.find([content.cid])).at(0)
    if (held && (await blobs.isSound(held))) await prolongBlobs(set.writer!, [content.cid], expiresAt)
    else await writeBlob(set.writer!, content, expiresAt)
  })
}

/** Gives `write` the bytes in order. If they are wrong, it throws `damaged` before the last of them. */
export function readBlob(
  from: SourceOrRepo,
  cid: string,
  write: (chunk: Buffer) => void | Promise<void>,
): Promise<void> {
  return asSource(from, async (source) => {
    const blobs = await source.blobs?.()
    const held = (await blobs?.find([cid]))?.at(0)
    if (!blobs || !held) {
      throw new RepobaseError('not_found', `${source.name} does not hold the blob ${cid}`, {
        reason: 'blob_not_held',
      })
    }
    for await (const chunk of blobs.read(held)) await write(chunk)
  })
}
