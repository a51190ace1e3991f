import { type BlockStore, findBlock, getBlock } from '../../atproto/car/blocks.js'
import type { CommitEvent } from '../../atproto/commit-event.js'
import { type Commit, readCommit } from '../../atproto/commit.js'
import type { Fault } from '../../atproto/fault.js'
import { lossOf } from '../../atproto/mst/walk.js'
import { counted } from '../../base/wording.js'
import type { Audit, SignedTree } from '../../repo/source.js'
import { checkOperations, placeWithKeys } from './operations.js'
import { commitFaults } from './proof.js'
import type { SignatureCheck } from './signature.js'

export interface CommitsAudit extends Audit {
  commits: number
  /** `invalid` if any is. */
  signature: 'valid' | 'invalid' | 'unchecked'
}

/** What ties a commit to the one before. */
type Link = Pick<CommitEvent, 'place' | 'since' | 'prevData'> & {
  rev: string
  cid: string
  data: string
  isSync: boolean
}

/** Checks each of an account's commits in a capture, and notes where they do not follow on from each other. */
export async function checkCommits(
  events: Iterable<CommitEvent>,
  tree: SignedTree | undefined,
  checkSignature?: SignatureCheck,
): Promise<CommitsAudit> {
  const problems: Fault[] = []
  const chain: Link[] = []
  let commits = 0
  let notUndone = 0
  let signature: CommitsAudit['signature'] = 'unchecked'
  for (const event of events) {
    commits++
    const { place, since, prevData, operations, car } = event
    const commit = commitOf(event)
    if ('kind' in commit) {
      problems.push(commit)
      continue
    }
    const faults = [...blockFaults(event), ...commitFaults(commit, place), ...disagreements(event, commit)]
    const message = await checkSignature?.(commit)
    if (message) faults.push({ kind: 'signature', place, message })
    if (checkSignature && signature !== 'invalid') signature = message ? 'invalid' : 'valid'
    const allBlocks = (): BlockStore => tree?.blocks ?? car.blocks
    const ofOperations = operations ? checkOperations(event, commit.data, allBlocks) : []
    for (const fault of faults.concat(ofOperations)) problems.push(fault)

    if (operations && prevData === null && since !== null) notUndone++
    const { cid, data, rev } = commit
    if (rev !== null) chain.push({ place, since, prevData, rev, cid, data, isSync: !operations })
  }
  const notes = breaksIn(chain)
  if (notUndone > 0) {
    notes.push(`${counted(notUndone, 'commit')} had no prevData, so operations may be left out`)
  }
  return { problems, notes, commits, signature }
}

function commitOf({ car, commit: cid, place }: CommitEvent): Commit | Fault {
  const block = getBlock(car.blocks, cid)
  if (!block) return { ...lossOf(findBlock(car.blocks, cid), 'the commit'), kind: 'commit', place }
  return readCommit(block) ?? { kind: 'commit', place, message: `the block ${cid} is not a commit` }
}

function* blockFaults({ car: { blocks, fault }, place }: CommitEvent): Generator<Fault> {
  if (fault) yield { kind: 'file', place, message: `in its blocks, at ${fault.place}: ${fault.message}` }
  for (let number = 0; number < blocks.size; number++) {
    const block = blocks.load(number)
    if (!block.isIntact()) yield { ...lossOf(number, `the block ${block.cid}`), place }
  }
}

function* disagreements(event: CommitEvent, commit: Commit): Generator<Fault> {
  const pairs = [
    ['repo', event.did, commit.did],
    ['rev', event.rev, commit.rev],
    ['first root', event.car.root, commit.cid],
  ]
  for (const [field, stated, signed] of pairs) {
    if (stated === signed) continue
    const message = `the event's ${field} is ${stated ?? 'missing'}, but its commit's is ${signed ?? 'missing'}`
    yield { kind: 'operation', place: placeWithKeys(event), message }
  }
}

/** A capture may repeat commits after a reconnect, so they are taken in order of rev. */
function breaksIn(chain: Link[]): string[] {
  chain.sort((a, b) => Number(a.rev > b.rev) - Number(a.rev < b.rev))
  return chain.flatMap((link, index) => {
    const cause = index > 0 && breakBetween(chain[index - 1], link)
    return cause ? `${link.place} does not follow on from ${chain[index - 1].place}: ${cause}` : []
  })
}

function breakBetween(earlier: Link, { cid, rev, data, since, prevData, isSync }: Link): string | undefined {
  if (cid === earlier.cid) return undefined
  if (rev === earlier.rev) return `they are different commits with the same rev, ${rev}`
  if (isSync) {
    return data === earlier.data ? undefined : 'it is a #sync event, which sets the repo to another tree'
  }
  if (since !== null && since !== earlier.rev) return `it comes after rev ${since}, not ${earlier.rev}`
  if (prevData !== null && prevData !== earlier.data) {
    return `its prevData is ${prevData}, not ${earlier.data}`
  }
  return undefined
}
