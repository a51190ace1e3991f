import { readCommit } from '../atproto/commit.js'
import type { Fault } from '../atproto/fault.js'
import { BUILT_IN_LEXICONS } from '../atproto/lexicon/lexicons.js'
import type { PublicKeySource } from '../atproto/signing-keys.js'
import { isDid } from '../atproto/syntax.js'
import { RepobaseError } from '../base/errors.js'
import { counted, quoted } from '../base/wording.js'
import { DamagedCar } from '../formats/car/source.js'
import { type SourceOptions, withSource } from '../formats/open.js'
import type { ReadOptions, Snapshot } from '../formats/snapshot.js'
import { parseRecordPath } from '../repo/keys.js'
import { asSource, type Source, type SourceOrRepo } from '../repo/source.js'
import { checkProof, type Missing, type Proof, setMissingAside } from './checks/proof.js'
import { checkRecords, type RecordChecks } from './checks/records.js'
import { type SignatureCheck, signatureCheck } from './checks/signature.js'

export interface VerifyOptions extends RecordChecks {
  /** A `did:key`, or a document that holds the account's key. Without it the signature is `unchecked`. */
  key?: PublicKeySource
  /** `collection/rkey` or an `at://` URI. Only the path to that record is checked. */
  record?: string
  /** Counts the blocks that are not there, where they would be faults. */
  partial?: boolean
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
  /** With `record`. */
  proof?: Proof['proof']
  /** With `partial`. */
  missing?: Missing
  /** Of a capture of the firehose: how many it holds. */
  commits?: number
}

/** The options, made ready once for all the accounts of a file. */
type Checks = VerifyOptions & { checkSignature?: SignatureCheck }

/** Finds every fault of a file, a folder or a store. Throws only for what is no repo at all. */
export async function verify(
  target: string | SourceOrRepo,
  options: VerifyOptions & SourceOptions = {},
): Promise<Verdict> {
  const checks: Checks = {
    ...options,
    lexicons: options.strict ? (options.lexicons?.withBuiltIn() ?? BUILT_IN_LEXICONS) : options.lexicons,
    checkSignature: options.key === undefined ? undefined : await signatureCheck(options.key),
  }
  const work = (source: Source): Promise<Verdict> => verifySource(source, checks)
  if (typeof target !== 'string') return asSource(target, work)
  const verdict = withSource(target, { ...options, ...openingToVerify(options) }, work)
  return verdict.catch((error) => verdictOnRefusal(error, options))
}

/** How to open a file so that all its faults can be told. A key or a record is that of one account. */
export function openingToVerify({ key, record }: VerifyOptions): ReadOptions {
  const isProof = record !== undefined
  return { salvage: true, willVerify: true, lazy: isProof, each: !isProof && key === undefined }
}

/** A CAR without its commit cannot be opened, which is itself the verdict. */
export function verdictOnRefusal(error: unknown, { record }: VerifyOptions = {}): Verdict {
  if (!(error instanceof DamagedCar)) throw error
  const verdict = { ...emptyVerdict({ did: null, rev: null }), problems: [...error.faults] }
  return record === undefined ? verdict : { ...verdict, proof: 'unproven' }
}

function emptyVerdict({ did, rev }: Pick<Verdict, 'did' | 'rev'>): Verdict {
  return { ok: false, signature: 'unchecked', problems: [], notes: [], records: 0, did, rev }
}

function add(
  verdict: Verdict,
  { problems = [], notes = [] }: { problems?: readonly Fault[]; notes?: readonly string[] } = {},
): void {
  for (const problem of problems) verdict.problems.push(problem)
  for (const note of notes) verdict.notes.push(note)
}

async function verifySource(source: Source, checks: Checks): Promise<Verdict> {
  const verdict = emptyVerdict(source.head)
  if (checks.record !== undefined) await verifyProof(source, checks.record, checks, verdict)
  else {
    add(verdict, { problems: source.faults, notes: source.notes })
    if (source.accounts) await verifyAccounts(source.accounts(), checks, verdict)
    else await verifyRepo(source, checks, verdict)
  }
  return { ...verdict, ok: verdict.problems.length === 0 }
}

async function verifyProof(source: Source, record: string, checks: Checks, verdict: Verdict): Promise<void> {
  const commit = source.head.commit && readCommit(source.head.commit)
  if (!source.tree || !commit) {
    // A CAR that lacks its commit says so when it is read.
    await source.get([])
    throw new RepobaseError(
      'usage',
      `${source.name} holds no signed tree, so it can prove nothing of a record`,
    )
  }
  const { proof, problems, entry } = checkProof(source.tree, commit, record)
  const { did: account, collection } = parseRecordPath(record)
  // Elsewhere this stands for any collection that ends so, of which a proof shows at most one.
  if (proof !== 'present' && !collection.includes('.')) {
    throw new RepobaseError('usage', `a proof needs the collection ${quoted(collection)} in full`)
  }
  if (account !== undefined && !isDid(account)) {
    verdict.notes.push(`the commit is of ${commit.did}, and cannot show that this account is ${account}`)
  }
  verdict.proof = proof
  add(verdict, { problems })
  if (entry) verdict.records = await checkRecords([[entry]], checks, verdict)
  await verifyHead(source, checks, verdict)
}

async function verifyAccounts(accounts: Iterable<Source>, checks: Checks, verdict: Verdict): Promise<void> {
  for (const account of accounts) {
    const { did, problems, notes, records, commits } = await verifySource(account, checks)
    add(verdict, {
      problems: problems.map((problem) => ({ ...problem, place: `${did}, ${problem.place}` })),
      notes: notes.map((note) => `${did}: ${note}`),
    })
    verdict.records += records
    if (commits !== undefined) verdict.commits = (verdict.commits ?? 0) + commits
  }
}

async function verifyRepo(
  source: Source & Pick<Snapshot, 'commits'>,
  checks: Checks,
  verdict: Verdict,
): Promise<void> {
  const suspects = checks.lexicons ? undefined : source.suspects?.()
  const checked = await checkRecords(suspects ?? source.pages({ only: 'records' }), checks, verdict)
  verdict.records = suspects ? source.size! : checked
  add(verdict, await source.audit?.())

  if (source.commits) {
    const { checkCommits } = await import('./checks/commits.js')
    const { commits, signature, ...audit } = await checkCommits(
      source.commits(),
      source.tree,
      checks.checkSignature,
    )
    add(verdict, audit)
    verdict.commits = commits
    verdict.signature = signature
  }
  if (!verdict.commits) await verifyHead(source, checks, verdict)

  if (!checks.partial) return
  const { problems, missing } = await setMissingAside(source, verdict.problems)
  Object.assign(verdict, { problems, missing })
  if (missing.records + missing.subtrees === 0) return
  const subtrees = `${counted(missing.subtrees, 'subtree')} of unknown size`
  verdict.notes.push(`it lacks ${counted(missing.records, 'record')} and ${subtrees}`)
}

async function verifyHead({ head }: Source, { checkSignature }: Checks, verdict: Verdict): Promise<void> {
  if (!checkSignature) return
  const commit = head.commit && readCommit(head.commit)
  const message = commit
    ? await checkSignature(commit)
    : 'a key was given, but there is no signed commit to check'
  if (commit) verdict.signature = message ? 'invalid' : 'valid'
  if (message) verdict.problems.push({ kind: 'signature', place: commit?.cid ?? 'commit', message })
}
