import { cidOf, parseCid } from './cid.js'
import { decodeLoosely, type JsonObject, toBase64 } from './value/decode.js'
import { encodeRecord, isObject, readBase64 } from './value/encode.js'
import { isDid } from './syntax.js'
import { isTid } from './tid.js'

export interface Commit {
  cid: string
  did: string
  version: number
  /** The root of the MST. */
  data: string
  /** Null in version 2. */
  rev: string | null
  prev: string | null
  signature: Buffer | undefined
  bytes: Buffer
  /** What the signature covers: the fields that are present, less `sig`. */
  unsigned: () => Buffer
}

/** Undefined if the block is something else. */
export function readCommit(bytes: Buffer): Commit | undefined {
  const { sig, ...fields }: JsonObject = decodeLoosely(bytes) ?? {}
  const { did, version, rev } = fields
  const data = linkOf(fields.data)
  if (typeof did !== 'string' || typeof version !== 'number' || data === null) return undefined
  return {
    cid: cidOf(bytes),
    did,
    version,
    data,
    rev: typeof rev === 'string' && rev !== '' ? rev : null,
    prev: linkOf(fields.prev),
    signature: isObject(sig) ? readBase64(sig.$bytes) : undefined,
    bytes,
    unsigned: () => encodeRecord(fields),
  }
}

function linkOf(value: unknown): string | null {
  return isObject(value) && typeof value.$link === 'string' && parseCid(value.$link) ? value.$link : null
}

export function commitProblems({ did, version, rev, signature }: Commit): string[] {
  return [
    version !== 2 && version !== 3 && `its version is ${version}, not 2 or 3`,
    !isDid(did) && `${JSON.stringify(did)} is not a DID`,
    (rev === null ? version === 3 : !isTid(rev)) && 'its rev is missing or not a TID',
    !signature && 'it has no signature',
  ].filter((problem) => problem !== false)
}

export interface Signer {
  sign(data: Uint8Array): Promise<Uint8Array>
}

export async function signCommit(did: string, data: string, rev: string, signer: Signer): Promise<Commit> {
  const fields = { did, version: 3, data: { $link: data }, rev, prev: null }
  const signature = Buffer.from(await signer.sign(encodeRecord(fields)))
  return readCommit(encodeRecord({ ...fields, sig: { $bytes: toBase64(signature) } }))!
}
