// The bytes of a blob, which pass a chunk at a time and are checked against its CID.

import { createHash } from 'node:crypto'
import { formatCid, parseCid } from '../../atproto/cid.js'
import { RepobaseError } from '../../base/errors.js'
import { checkSize } from '../../base/limits.js'
import { Spool } from '../../base/spool.js'

export const CHUNK_BYTES = 2 ** 20

export type Bytes = AsyncIterable<Uint8Array> | Iterable<Uint8Array>

/** Version 1, raw bytes, SHA-256, 32 bytes of digest. */
const CID_PREFIX = Buffer.from([0x01, 0x55, 0x12, 0x20])

function cidOfHash(digest: Buffer): string {
  return formatCid(Buffer.concat([CID_PREFIX, digest]))
}

/** The CID that a PDS gives the same bytes today. An old reference may name another codec. */
export function rawCid(cid: string): string {
  const binary = parseCid(cid)
  const isSha256 = binary?.length === 36 && binary[2] === 0x12 && binary[3] === 0x20
  return isSha256 ? cidOfHash(binary.subarray(4)) : cid
}

export interface Digested {
  cid: string
  size: number
}

export async function digestBytes(bytes: Bytes, take?: (piece: Uint8Array) => void): Promise<Digested> {
  const hash = createHash('sha256')
  let size = 0
  for await (const piece of bytes) {
    take?.(piece)
    hash.update(piece)
    size += piece.length
  }
  return { cid: cidOfHash(hash.digest()), size }
}

/** Holds back the last chunk until the hash is known, so that wrong bytes never arrive complete. */
export async function* checked(cid: string, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const hash = createHash('sha256')
  let last: Buffer | undefined
  for await (const chunk of chunks) {
    if (last) yield last
    hash.update(chunk)
    last = chunk
  }
  if (cidOfHash(hash.digest()) !== rawCid(cid)) {
    throw new RepobaseError('damaged', `the stored bytes of the blob ${cid} do not match its CID`)
  }
  if (last) yield last
}

export interface BlobContent extends Digested {
  /** Each but the last has `CHUNK_BYTES`. */
  chunks(): AsyncIterable<Buffer> | Iterable<Buffer>
}

/** Takes in all of a stream before `work` starts, so that no transaction waits for a pipe or a server. */
export async function withSpooled<T>(
  bytes: Bytes,
  { name, limit }: { name: string; limit: number },
  work: (content: BlobContent) => Promise<T>,
): Promise<T> {
  const spool = new Spool(CHUNK_BYTES)
  function* chunks(): Generator<Buffer> {
    for (let at = 0; at < spool.size; at += CHUNK_BYTES) {
      yield spool.read(at, Math.min(CHUNK_BYTES, spool.size - at))
    }
  }
  try {
    const digested = await digestBytes(bytes, (piece) => {
      checkSize(name, spool.size + piece.length, limit)
      spool.append(piece)
    })
    return await work({ ...digested, chunks })
  } finally {
    spool.close()
  }
}

/** The type that a PDS would tell from the first chunk, if any. */
export async function fileTypeOf(
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
): Promise<{ mime: string; ext: string } | undefined> {
  const { fileTypeFromBuffer } = await import('file-type')
  for await (const first of chunks) return fileTypeFromBuffer(first)
  return undefined
}
