import { decodeRecord } from '../../atproto/value/decode.js'
import { examine, type Fields, isObject } from '../../atproto/value/encode.js'
import { BUILT_IN_LEXICONS, type Lexicons } from '../../atproto/lexicon/lexicons.js'
import { collectionProblem, rkeyProblem } from '../../atproto/syntax.js'
import { RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { grouped, quoted } from '../../base/wording.js'
import { isTombstone, type RecordId } from '../keys.js'

export interface Checks {
  /** Check as a PDS does, schemas included, and fill in a missing `$type`. False stores whatever can be stored exactly. */
  validate?: boolean
  /** Schemas to apply besides the built-in ones. */
  lexicons?: Lexicons
}

const MOST_REASONS = 20

/** Every reason to refuse a record, and whether it could be stored all the same. */
export function recordProblems(
  id: RecordId,
  record: unknown,
  { validate = true, lexicons, schemas = true }: Checks & { schemas?: boolean },
): { bytes: Buffer; reasons: string[]; storable: boolean } {
  const lacksType = validate && isObject(record) && record.$type === undefined
  const typed = lacksType ? { ...record, $type: id.collection } : record
  const { bytes, unstorable, invalid } = examine(typed)
  if (isTombstone(record)) unstorable.push('"$deleted":true is the mark of a tombstone (use delete)')
  const storable = unstorable.length === 0
  if (!validate) return { bytes, reasons: unstorable, storable }

  const misfits = storable && schemas ? schemaProblems(id, bytes, lexicons) : []
  return {
    bytes,
    reasons: [...protocolProblems(id, typed, bytes), ...invalid, ...misfits, ...unstorable],
    storable,
  }
}

function schemaProblems({ collection, rkey }: RecordId, bytes: Buffer, own: Lexicons | undefined): string[] {
  const lexicons = own?.withBuiltIn() ?? BUILT_IN_LEXICONS
  // The schema sees the record as it will be read back, with bytes in their JSON form.
  return lexicons.has(collection) ? lexicons.problems(collection, rkey, decodeRecord(bytes)) : []
}

/** What a PDS refuses whatever the schema, apart from the data model. */
function protocolProblems({ collection, rkey }: RecordId, record: unknown, bytes: Buffer): string[] {
  const problems = [collectionProblem(collection), rkeyProblem(rkey)]
  if (isObject(record)) problems.push(typeProblem(collection, record))
  if (bytes.length > LIMITS.recordBytes) {
    problems.push(`it has ${grouped(bytes.length)} bytes, and a PDS takes ${grouped(LIMITS.recordBytes)}`)
  }
  return problems.filter((problem) => problem !== undefined)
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
