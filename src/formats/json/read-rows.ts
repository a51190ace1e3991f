import { parseCid } from '../../atproto/cid.js'
import { encodeRecord, type Fields, isObject, readBase64 } from '../../atproto/value/encode.js'
import { isDid } from '../../atproto/syntax.js'
import { isTid } from '../../atproto/tid.js'
import { refuse } from '../../base/errors.js'
import { checkSize, LIMITS } from '../../base/limits.js'
import { type Facts, newEntry, NO_FACTS, NONE, type RepoEntry } from '../../repo/entry.js'
import { parseRecordPath, writableKey } from '../../repo/keys.js'
import { readInstant } from '../../base/time.js'

export type RowKind = 'ndjson' | 'listrecords' | 'jetstream'

export function kindOfRow(row: unknown): RowKind | undefined {
  if (!isObject(row)) return undefined
  if (typeof row.collection === 'string' || typeof row.rkey === 'string') return 'ndjson'
  if (Array.isArray(row.records) || (typeof row.uri === 'string' && 'value' in row)) return 'listrecords'
  return typeof row.kind === 'string' && typeof row.did === 'string' ? 'jetstream' : undefined
}

export interface ReadRow {
  entry: RepoEntry
  did?: string
  /** The CID that the row states. */
  cid?: unknown
}

/** A row of `list` or of an NDJSON export. */
export function readRow(row: Fields): ReadRow {
  const { collection, rkey, record, raw, deleted, expiresAt, did, cid } = row
  const key = writableKey(collection as string, rkey as string)
  if (+(record !== undefined) + +(raw !== undefined) + +(deleted === true) !== 1) {
    refuse(`${key} needs exactly one of "record", "raw" and "deleted":true`)
  }
  const bytes =
    deleted === true
      ? null
      : raw === undefined
        ? encodeRecord(record)
        : (readBase64(raw) ?? refuse('"raw" is not base64'))
  checkSize(key, bytes?.length ?? 0, LIMITS.blockBytes)
  const expiry =
    expiresAt == null || !bytes
      ? null
      : Math.ceil(readInstant(expiresAt as string) ?? refuse('"expiresAt" is not a date'))
  return { entry: newEntry(key, bytes, readFacts(row), expiry), did: readDid(did), cid }
}

function readDid(did: unknown): string | undefined {
  return did == null ? undefined : isDid(did) ? did : refuse(`${JSON.stringify(did)} is not a DID`)
}

let lastFacts = NO_FACTS

function readFacts({ edit, seen = null, base = null }: Fields): Facts {
  if (edit === undefined) return NO_FACTS
  if (edit === lastFacts.edit && seen === lastFacts.seen && base === lastFacts.base) return lastFacts
  if (typeof edit !== 'number' || !Number.isSafeInteger(edit) || edit < 0 || edit > 1e14) {
    refuse('"edit" is not a time in milliseconds')
  }
  if (seen !== null && !(typeof seen === 'string' && isTid(seen))) refuse('"seen" is not a rev')
  if (base !== null && !(typeof base === 'string' && (base === NONE || parseCid(base)))) {
    refuse('"base" is not a CID or "none"')
  }
  return (lastFacts = { edit, seen, base })
}

/** An element of a `listRecords` page, or the answer of `getRecord`. */
export function readListed(listed: unknown): ReadRow {
  if (!isObject(listed) || typeof listed.uri !== 'string') refuse('a listed record needs "uri" and "value"')
  const { collection, rkey, did } = parseRecordPath(listed.uri)
  return readRow({
    collection,
    rkey,
    record: listed.value ?? null,
    cid: listed.cid,
    did: isDid(did) ? did : undefined,
  })
}

/** Undefined for an event that is not about a record. */
export function readEvent({ kind, did, commit }: Fields): ReadRow | undefined {
  if (kind !== 'commit') return undefined
  if (!isObject(commit)) refuse('a commit event needs "commit"')
  const { operation, collection, rkey, record, cid } = commit
  if (operation === 'delete') return readRow({ collection, rkey, did, deleted: true })
  if (operation === 'create' || operation === 'update') {
    return readRow({ collection, rkey, did, cid, record: record ?? null })
  }
  refuse(`the operation ${JSON.stringify(operation)} is not create, update or delete`)
}
