import { decodeRecord } from '../../atproto/value/decode.js'
import { examine, type Fields, isObject } from '../../atproto/value/encode.js'
import type { Lexicons } from '../../atproto/lexicon/lexicons.js'
import { collectionProblem, rkeyProblem } from '../../atproto/syntax.js'
import { RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { grouped, quoted } from '../../base/wording.js'
import { isTombstone, type RecordId } from '../keys.js'

export interface Checks {
  /** Check as a PDS does, and fill in a missing `$type`. False stores whatever can be stored exactly. */
  validate?: boolean
  lexicons?: Lexicons
}

const MOST_REASONS = 20

/** Every reason to refuse a record, and whether it could be stored all the same. */
export function recordProblems(
  { collection, rkey }: RecordId,
  record: unknown,
  { validate = true, lexicons }: Checks,
): { bytes: Buffer; reasons: string[]; storable: boolean } {
  const typed: unknown =
    validate && isObject(record) && record.$type === undefined ? { ...record, $type: collection } : record
  const { bytes, unstorable, invalid } = examine(typed)
  if (isTombstone(record)) unstorable.push('"$deleted":true is the mark of a tombstone (use delete)')
  const storable = unstorable.length === 0

  const reasons = validate ? [collectionProblem(collection), rkeyProblem(rkey), ...invalid] : []
  if (validate && isObject(typed)) {
    reasons.push(typeProblem(collection, typed))
    if (bytes.length > LIMITS.recordBytes) {
      reasons.push(`it has ${grouped(bytes.length)} bytes, and a PDS takes ${grouped(LIMITS.recordBytes)}`)
    }
    // The schema sees the record as it will be read back, with bytes in their JSON form.
    if (storable && lexicons) reasons.push(...lexicons.problems(collection, rkey, decodeRecord(bytes)))
  }
  return { bytes, reasons: [...reasons.filter((reason) => reason !== undefined), ...unstorable], storable }
}

/** The bytes to store for a record, or an error with every reason to refuse it. */
export function checkRecord(id: RecordId, record: unknown, checks: Checks): Buffer {
  const { bytes, reasons, storable } = recordProblems(id, record, checks)
  if (reasons.length === 0) return bytes
  if (reasons.length > MOST_REASONS) {
    reasons.splice(MOST_REASONS, Infinity, `${grouped(reasons.length - MOST_REASONS)} more`)
  }
  throw new RepobaseError('invalid_record', `${id.collection}/${id.rkey} is refused: ${reasons.join('; ')}`, {
    reason: storable ? 'pds_rules' : undefined,
  })
}

function typeProblem(collection: string, { $type }: Fields): string | undefined {
  if (typeof $type !== 'string' || $type === collection) return undefined
  return `its $type is ${quoted($type)} (make it ${quoted(collection)}, or leave it out)`
}
