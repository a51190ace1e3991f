import { RepobaseError } from '../../base/errors.js'
import { inert } from '../../base/wording.js'
import type { LiveEntry } from '../../repo/entry.js'
import { recordJson } from './rows.js'

export function nameToJson(name: string): string {
  return inert(JSON.stringify(name))
}

/** A record's JSON, for a format that has no place for raw bytes. */
export function exactJson({ key, bytes }: LiveEntry, kind: string): string {
  return recordJson(bytes, (reason) => cannotHold(kind, key, reason))
}

export function cannotHold(kind: string, key: string, reason: string): never {
  throw new RepobaseError(
    'invalid_record',
    `the ${kind} format cannot hold ${key}, because ${reason}; export as car or ndjson`,
  )
}
