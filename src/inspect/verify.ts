import { type Commit, readCommit } from '../atproto/commit.js'
import { decodeRecord, needsCloserLook, toJson } from '../atproto/value/decode.js'
import { examine } from '../atproto/value/encode.js'
import type { Fault } from '../atproto/fault.js'
import { FieldPath } from '../atproto/value/fields.js'
import { type PublicKeySource, readPublicKey, signatureProblem } from '../atproto/signing-keys.js'
import { BUILT_IN_LEXICONS, type Lexicons } from '../atproto/lexicon/lexicons.js'
import { collectionProblem, rkeyProblem } from '../atproto/syntax.js'
import type { LiveEntry, RepoEntry } from '../repo/entry.js'
import { splitKey } from '../repo/keys.js'
import { asSource, type Source, type SourceOrRepo } from '../repo/source.js'
import { firstFew } from '../base/wording.js'
import { DamagedCar } from '../formats/car/source.js'
import { type SourceOptions, withSource } from '../formats/open.js'

export interface VerifyOptions {
  /** A `did:key`, or the account's DID document. Without it the signature is `unchecked`. */
  key?: PublicKeySource
  lexicons?: Lexicons
  /** Also applies the built-in schemas, and takes a collection that has no schema for a fault. */
  strict?: boolean
}

export interface Verdict {
  ok: boolean
  signature: 'valid' | 'invalid' | 'unchecked'
  problems: Fault[]
  /** Worth knowing, but no fault. */
  notes: string[]
  records: number
  did: string | null
  rev: string | null
}

/** Finds every fault of a file, a folder or a store. Throws only for what is no repo at all. */
export async function verify(
  target: string | SourceOrRepo,
  options: VerifyOptions & SourceOptions = {},
): Promise<Verdict> {
  const lexicons = options.strict ? (options.lexicons?.withBuiltIn() ?? BUILT_IN_LEXICONS) : options.lexicons
  const work = (source: Source): Promise<Verdict> => verifySource(source, { ...options, lexicons })
  return typeof target === 'string'
    ? withSource(target, { ...options, salvage: true, willVerify: true }, work).catch(verdictOnRefusal)
    : asSource(target, work)
}

/** A CAR without its commit cannot be opened, which is itself the verdict. */
export function verdictOnRefusal(error: unknown): Verdict {
  if (!(error instanceof DamagedCar)) throw error
  return {
    ok: false,
    signature: 'unchecked',
    problems: [...error.faults],
    notes: [],
    records: 0,
    did: null,
    rev: null,
  }
}

async function verifySource(source: Source, options: VerifyOptions): Promise<Verdict> {
  const { did, rev } = source.head
  const verdict: Verdict = {
    ok: false,
    signature: 'unchecked',
    problems: [],
    notes: [],
    records: 0,
    did,
    rev,
  }
  const commit = source.head.commit ? readCommit(source.head.commit) : undefined
  verdict.problems = [...(source.faults ?? [])]
  verdict.notes = [...(source.notes ?? [])]
  const suspects = options.lexicons ? undefined : source.suspects?.()
  const checked = await checkRecords(suspects ?? source.pages({ only: 'records' }), options, verdict)
  verdict.records = suspects ? source.size! : checked
  const audit = await source.audit?.()
  verdict.problems = verdict.problems.concat(audit?.problems ?? [])
  verdict.notes.push(...(audit?.notes ?? []))
  await checkSignature(commit, options, verdict)
  return { ...verdict, ok: verdict.problems.length === 0 }
}

const TYPE = new FieldPath(['$type'])
const DELETED = new FieldPath(['$deleted'])

/** Returns how many there were. */
async function checkRecords(
  pages: AsyncIterable<RepoEntry[]>,
  { lexicons, strict }: VerifyOptions,
  verdict: Verdict,
): Promise<number> {
  const mistyped: string[] = []
  const lookalikes: string[] = []
  const schemaless = new Set<string>()
  const report = (kind: Fault['kind'], place: string, message: string | undefined): void => {
    if (message) verdict.problems.push({ kind, place, message })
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
    if (names.length > 0) verdict.notes.push(`${remark} ${firstFew(names)}`)
  }
  return count
}

async function checkSignature(
  commit: Commit | undefined,
  { key }: VerifyOptions,
  verdict: Verdict,
): Promise<void> {
  if (key === undefined) return
  const publicKey = await readPublicKey(key)
  const account = typeof key === 'object' && 'id' in key ? String(key.id) : commit?.did
  let message: string | undefined
  if (!commit) message = 'a key was given, but there is no signed commit to check'
  else if (account === commit.did) message = await signatureProblem(commit, publicKey)
  else message = `the DID document is that of ${account}, but the commit names ${commit.did}`
  if (commit) verdict.signature = message ? 'invalid' : 'valid'
  if (message) verdict.problems.push({ kind: 'signature', place: commit?.cid ?? 'commit', message })
}
