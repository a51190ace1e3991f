import type { Fault } from '../../atproto/fault.js'
import type { Lexicons } from '../../atproto/lexicon/lexicons.js'
import { collectionProblem, rkeyProblem } from '../../atproto/syntax.js'
import { decodeRecord, needsCloserLook, toJson } from '../../atproto/value/decode.js'
import { examine } from '../../atproto/value/encode.js'
import { FieldPath } from '../../atproto/value/fields.js'
import { firstFew } from '../../base/wording.js'
import type { LiveEntry, RepoEntry } from '../../repo/entry.js'
import { splitKey } from '../../repo/keys.js'
import type { Audit } from '../../repo/source.js'

export interface RecordChecks {
  lexicons?: Lexicons
  /** Also applies the built-in schemas, and takes a collection that has no schema for a fault. */
  strict?: boolean
}

const TYPE = new FieldPath(['$type'])
const DELETED = new FieldPath(['$deleted'])

/** Adds what is wrong with the records to `audit`, and returns how many there were. */
export async function checkRecords(
  pages: AsyncIterable<RepoEntry[]> | Iterable<RepoEntry[]>,
  { lexicons, strict }: RecordChecks,
  audit: Audit,
): Promise<number> {
  const mistyped: string[] = []
  const lookalikes: string[] = []
  const schemaless = new Set<string>()
  const report = (kind: Fault['kind'], place: string, message: string | undefined): void => {
    if (message) audit.problems.push({ kind, place, message })
  }

  const check = ({ key, bytes }: LiveEntry): void => {
    const { collection, rkey } = splitKey(key)!
    report('path', key, collectionProblem(collection))
    report('path', key, rkeyProblem(rkey))
    if (needsCloserLook(bytes)) {
      const json = toJson(bytes)
      if (typeof json !== 'string') return report('record', key, json.reason)
      for (const problem of examine(JSON.parse(json)).invalid) report('record', key, problem)
    }
    if (TYPE.values(bytes)[0] !== collection) mistyped.push(key)
    if (DELETED.values(bytes)[0] === true) lookalikes.push(key)
    if (lexicons?.has(collection)) {
      for (const problem of lexicons.problems(collection, rkey, decodeRecord(bytes))) {
        report('schema', key, problem)
      }
    } else if (lexicons) schemaless.add(collection)
  }
  let count = 0
  for await (const page of pages) {
    count += page.length
    for (const entry of page) check(entry as LiveEntry)
  }

  if (strict) {
    for (const collection of schemaless) report('schema', collection, 'no lexicon has a schema for it')
  }

  const remarks: [string[], string][] = [
    [mistyped, '$type is not the collection in'],
    [lookalikes, '"$deleted":true, which a StateBase takes for a tombstone, is in the live record'],
    [strict ? [] : [...schemaless], 'no lexicon was given for'],
  ]
  for (const [names, remark] of remarks) {
    if (names.length > 0) audit.notes.push(`${remark} ${firstFew(names)}`)
  }
  return count
}
