import { digestAt, digestOf, parseCid } from '../atproto/cid.js'
import { type Commit, readCommit } from '../atproto/commit.js'
import { decodeRecord, needsCloserLook, toJson } from '../atproto/value/decode.js'
import { examine } from '../atproto/value/encode.js'
import { describeGap, type Fault } from '../atproto/fault.js'
import { FieldPath } from '../atproto/value/fields.js'
import { type PublicKeySource, readPublicKey, signatureProblem } from '../atproto/signing-keys.js'
import type { Lexicons } from '../atproto/lexicon/lexicons.js'
import { MstBuilder } from '../atproto/mst/builder.js'
import { collectionProblem, rkeyProblem } from '../atproto/syntax.js'
import { isLive, type LiveEntry, NONE } from '../repo/entry.js'
import { openGaps } from '../repo/upstream/gaps.js'
import { splitKey } from '../repo/keys.js'
import { type Readable, reading, type Source } from '../repo/source.js'
import { RepoView } from '../repo/view.js'
import { counted, firstFew } from '../base/wording.js'
import { CarSource, DamagedCar } from '../formats/car/source.js'
import { type SourceOptions, withSource } from '../formats/open.js'
import { isSnapshot } from '../formats/snapshot.js'

export interface VerifyOptions {
  /** A `did:key`, or the account's DID document. Without it the signature is `unchecked`. */
  key?: PublicKeySource
  lexicons?: Lexicons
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
  target: string | Readable,
  options: VerifyOptions & SourceOptions = {},
): Promise<Verdict> {
  const work = (source: Source): Promise<Verdict> => verifySource(source, options)
  return typeof target === 'string'
    ? withSource(target, { ...options, salvage: true }, work).catch(verdictOnRefusal)
    : reading(target, work)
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
  if (isSnapshot(source)) {
    verdict.problems = [...source.faults]
    verdict.notes = [...source.notes, ...(source instanceof CarSource ? extrasOf(source) : [])]
  }
  await checkRecords(source, options, verdict)
  if (source instanceof RepoView) await checkStore(source, commit, verdict)
  await checkSignature(commit, options, verdict)
  return { ...verdict, ok: verdict.problems.length === 0 }
}

function extrasOf({ car, content }: CarSource): string[] {
  const unreachable =
    car.size - car.repeated - content.used.reduce((sum, used) => sum + used, 0) + car.foreign
  return [
    ...(car.repeated > 0
      ? [`the file has ${counted(car.repeated, 'extra copy', 'extra copies')} of repeated blocks`]
      : []),
    ...(unreachable > 0 ? [`the file has ${counted(unreachable, 'unreachable block')}`] : []),
  ]
}

const TYPE = new FieldPath(['$type'])
const DELETED = new FieldPath(['$deleted'])

async function checkRecords(source: Source, { lexicons }: VerifyOptions, verdict: Verdict): Promise<void> {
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
  for await (const page of source.pages({ only: 'records' })) {
    verdict.records += page.length
    for (const entry of page) check(entry as LiveEntry)
  }

  const remarks: [string[], string][] = [
    [mistyped, '$type is not the collection in'],
    [lookalikes, '"$deleted":true, which a StateBase takes for a tombstone, is in the live record'],
    [[...schemaless], 'no lexicon was given for'],
  ]
  for (const [names, remark] of remarks) {
    if (names.length > 0) verdict.notes.push(`${remark} ${firstFew(names)}`)
  }
}

/** With each pending edit taken back, a store must give the root of the commit that it imported. */
async function checkStore(view: RepoView, commit: Commit | undefined, verdict: Verdict): Promise<void> {
  for (const gap of await openGaps(view)) {
    verdict.problems.push({
      kind: 'missing',
      place: describeGap(gap),
      message: 'lost in a salvage; a backup can fill the gap',
    })
  }
  for (const message of await view.kv.check()) {
    verdict.problems.push({ kind: 'store', place: view.name, message })
  }
  if (!commit) return
  if (!view.head.synced || commit.rev !== view.head.rev) {
    return void verdict.notes.push(
      'the records were not compared with the last commit, as a salvage, merge or push came after it',
    )
  }
  const tree = new MstBuilder()
  let edits = 0
  for await (const page of view.pages()) {
    for (const entry of page) {
      const { base } = entry.facts
      const own = isLive(entry) ? digestOf(entry.bytes) : undefined
      const upstream = base === null ? own : base === NONE ? undefined : digestAt(parseCid(base)!, 0)
      if (upstream !== undefined) tree.add(entry.key, upstream)
      if (upstream !== own) edits++
    }
  }
  if (tree.finish() !== commit.data) {
    verdict.problems.push({
      kind: 'store',
      place: commit.data,
      message: 'the records no longer give the root of the imported commit; import it again',
    })
  }
  if (edits > 0) {
    verdict.notes.push(`the commit and its signature do not cover ${counted(edits, 'local edit')}`)
  }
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
