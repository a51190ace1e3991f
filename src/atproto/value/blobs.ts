import { parseCid } from '../cid.js'
import { decodeLoosely, type Json } from './decode.js'
import { isObject } from './encode.js'

export interface BlobRef {
  cid: string
  mimeType: string
  /** Null in a legacy reference, `{cid, mimeType}`. */
  size: number | null
  legacy: boolean
}

/** Every record that refers to a blob holds these bytes. */
export const BLOB_MARK = Buffer.from('mimeType')

export function blobsOf(block: Buffer): BlobRef[] {
  return block.includes(BLOB_MARK) ? blobsIn(decodeLoosely(block) ?? null) : []
}

function blobsIn(value: Json): BlobRef[] {
  if (typeof value !== 'object' || value === null) return []
  if (Array.isArray(value)) return value.flatMap(blobsIn)
  const { $type, ref, cid, mimeType, size } = value
  if (typeof mimeType === 'string') {
    if ($type === 'blob' && isObject(ref) && typeof ref.$link === 'string') {
      return [{ cid: ref.$link, mimeType, size: typeof size === 'number' ? size : null, legacy: false }]
    }
    if (typeof cid === 'string' && Object.keys(value).length === 2 && parseCid(cid)) {
      return [{ cid, mimeType, size: null, legacy: true }]
    }
  }
  return Object.values(value).flatMap(blobsIn)
}
