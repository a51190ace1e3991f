import { parseCid } from '../../atproto/cid.js'
import type { Gap } from '../../atproto/fault.js'
import { isTid } from '../../atproto/tid.js'
import { type Fields, isObject, readBase64 } from '../../atproto/value/encode.js'
import { refuse } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { readInstant } from '../../base/time.js'
import { isKey } from '../../kv/checks.js'
import { type Facts, newEntry, NO_FACTS, NONE } from '../../repo/entry.js'
import { isWritableKey } from '../../repo/keys.js'
import type { JsonShape } from '../json/shape.js'
import { type FileRow, readRow } from '../unsigned/row.js'

/** The rows of `list`, or of an export. */
export const shape: JsonShape = {
  recognises(row) {
    if (typeof row.collection !== 'string' && typeof row.rkey !== 'string') return isGapRow(row)
    // Some events are flat too.
    return !('seq' in row && ('action' in row || 'operation' in row))
  },

  read(row, place, collector) {
    collector.forAccount(row.did, place, (account) => {
      if (isGapRow(row)) return void account.gaps.push(readGap(row.gap as Fields))
      if (row.signedCommit !== undefined) account.statedCommit = readBase64(row.signedCommit)
      const read = readEntry(row)
      if (read) collector.add(account, place, read)
    })
  },
}

function isGapRow(row: Fields): boolean {
  return row.collection === undefined && isObject(row.gap) && typeof row.gap.cid === 'string'
}

/** Undefined for scratch that has lapsed and left nothing. */
function readEntry(row: Fields): FileRow | undefined {
  const facts = readFacts(row)
  const read = readRow(row, facts)
  const { entry } = read
  if (row.expiresAt == null || !entry.bytes) return read
  const expiry = Math.ceil(readInstant(row.expiresAt as string) ?? refuse('"expiresAt" is not a date'))
  const covers = row.covers === true
  if (expiry <= Date.now()) return covers ? { entry: newEntry(entry.key, null, facts) } : undefined
  return { ...read, entry: newEntry(entry.key, entry.bytes, covers ? { ...facts, covers } : facts, expiry) }
}

function readFacts({ edit, seen = null, base = null, undone }: Fields): Facts {
  if (edit === undefined) return NO_FACTS
  if (!isCount(edit, 1e14)) refuse('"edit" is not a time in milliseconds')
  if (seen !== null && !(typeof seen === 'string' && isTid(seen))) refuse('"seen" is not a rev')
  if (base !== null && base !== NONE && !isCid(base)) refuse('"base" is not a CID or "none"')
  return undone === true ? { edit, seen, base, undone } : { edit, seen, base }
}

function readGap({ key, cid, after = null, before = null, layer = null }: Fields): Gap {
  if (!isCid(cid)) refuse('the "cid" of a gap is not a CID')
  if (key !== undefined) {
    if (!isBound(key) || !isWritableKey(key)) refuse('the "key" of a gap is not collection/rkey')
    return { key, cid }
  }
  if ((after !== null && !isBound(after)) || (before !== null && !isBound(before))) {
    refuse('"after" and "before" of a gap must be keys or null')
  }
  if (layer !== null && !isCount(layer, 2 * LIMITS.mstDepth)) refuse('the "layer" of a gap is not a layer')
  return { after, before, cid, layer }
}

function isCount(value: unknown, most: number): value is number {
  return typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= most
}

function isCid(value: unknown): value is string {
  return typeof value === 'string' && parseCid(value) !== undefined
}

function isBound(value: unknown): value is string {
  return typeof value === 'string' && isKey(value)
}
