import { readPublicKey } from '../atproto/signing-keys.js'
import type { FoundSource } from '../formats/find-sources.js'
import { attempt, type Outcome, type Watching } from '../repo/many/outcomes.js'
import type { Source } from '../repo/source.js'
import { checkBlobFiles } from './checks/blob-files.js'
import { openingToVerify, type Verdict, verdictOnRefusal, verify, type VerifyOptions } from './verify.js'

export interface VerifyEachOptions extends VerifyOptions, Watching<Verdict> {
  /** Where the PDS of a data folder keeps its blobs, if that is not `blocks` or `blobs` inside it. */
  blobFolder?: string
}

/** One verdict for each source. An outcome has an error only where there is no repo to judge. */
export async function verifyEach(
  sources: Iterable<FoundSource>,
  options: VerifyEachOptions = {},
): Promise<Outcome<Verdict>[]> {
  // A bad key is no fault of any repo.
  if (options.key !== undefined) await readPublicKey(options.key)
  const outcomes: Outcome<Verdict>[] = []
  for (const found of sources) {
    const subject = { name: found.name, did: found.hosted?.did ?? null }
    const outcome = await attempt(subject, () => settledVerdict(found, options))
    outcome.did = outcome.result?.did ?? outcome.did
    outcomes.push(outcome)
    options.onOutcome?.(outcome)
  }
  return outcomes
}

/** A running PDS deletes a blob just after its last record, so a loss counts only if a second look finds it too. */
async function settledVerdict(found: FoundSource, options: VerifyEachOptions): Promise<Verdict> {
  const first = await verdictOn(found, options)
  const lost = new Set(first.problems.filter(({ kind }) => kind === 'blob').map(({ place }) => place))
  if (!found.hosted || lost.size === 0) return first
  const second = await verdictOn(found, options)
  const problems = second.problems.filter(({ kind, place }) => kind !== 'blob' || lost.has(place))
  return { ...second, problems, ok: problems.length === 0 }
}

function verdictOn(found: FoundSource, options: VerifyEachOptions): Promise<Verdict> {
  const judge = async (source: Source): Promise<Verdict> => {
    const verdict = await verify(source, options)
    if (!found.hosted || options.record !== undefined) return verdict
    const { did, blobFolder } = found.hosted
    const blobs = await checkBlobFiles(source, did, options.blobFolder ?? blobFolder)
    const problems = verdict.problems.concat(blobs.problems)
    if (verdict.did !== did) {
      problems.push({ kind: 'commit', place: did, message: `its folder holds the repo of ${verdict.did}` })
    }
    return { ...verdict, problems, notes: verdict.notes.concat(blobs.notes), ok: problems.length === 0 }
  }
  return found.read(judge, openingToVerify(options)).catch((error) => verdictOnRefusal(error, options))
}
