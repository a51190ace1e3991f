import { isDid } from '../../atproto/syntax.js'
import { encodeRecord, type Fields, readBase64 } from '../../atproto/value/encode.js'
import { refuse } from '../../base/errors.js'
import { checkSize, LIMITS } from '../../base/limits.js'
import { type Facts, newEntry, NO_FACTS, type RepoEntry } from '../../repo/entry.js'
import { writableKey } from '../../repo/keys.js'

/** A record or a tombstone, as any unsigned format gives it. */
export interface FileRow {
  entry: RepoEntry
  /** The CID that the file states. */
  cid?: unknown
  /** When an event happened, in microseconds. */
  time?: number
}

/** From `collection`, `rkey`, one of `record`, `raw` and `deleted`, and perhaps `cid`. */
export function readRow(
  { collection, rkey, record, raw, deleted, cid }: Fields,
  facts: Facts = NO_FACTS,
): FileRow {
  const key = writableKey(collection as string, rkey as string)
  const contents = Number(record !== undefined) + Number(raw !== undefined) + Number(deleted === true)
  if (contents !== 1) refuse(`${key} needs exactly one of "record", "raw" and "deleted":true`)
  if (deleted === true) return { entry: newEntry(key, null, facts) }
  const bytes = raw === undefined ? encodeRecord(record) : (readBase64(raw) ?? refuse('"raw" is not base64'))
  checkSize(key, bytes.length, LIMITS.blockBytes)
  return { entry: newEntry(key, bytes, facts), cid }
}

export function checkDid(did: unknown): string {
  return isDid(did) ? did : refuse(`${JSON.stringify(did)} is not a DID`)
}
