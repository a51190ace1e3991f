import { readCommit } from '../../atproto/commit.js'
import { copyBlobs } from '../blobs/upkeep.js'
import { cidOfEntry, type RepoEntry, sameContent, withoutScratch } from '../entry.js'
import type { RepoBase } from '../repo-base.js'
import { asSource, checkSameDid, type Head, isProven, type Source, type SourceOrRepo } from '../source.js'
import type { ChangeSet } from '../write/change-set.js'
import {
  applyRule,
  beneathScratch,
  type IntakeOptions,
  type IntakeSummary,
  isEmpty,
  jointGaps,
  type Rule,
} from './intake.js'
import { Meeting, type Replica } from './meet.js'
import { provesAbsence, withStatedCommit } from './proof/proof.js'

export interface MergeSummary extends IntakeSummary {
  /** The other replica's records with a TTL, which were left out. */
  scratch: number
  /** The keys at which a pending edit of ours gave way to a later change. */
  outranked: string[]
}

/**
 * Joins another replica of the same DID. Of two edits the later wins, and of two copies of the
 * upstream the one known at the later rev. Only a proven upstream's absence deletes.
 */
export async function merge(
  repo: RepoBase,
  replica: SourceOrRepo,
  options: IntakeOptions = {},
): Promise<MergeSummary> {
  let scratch = 0
  const replacedScratch: string[] = []
  const outranked: string[] = []
  const summary = await asSource(replica, (given) =>
    repo.change(options, async (set) => {
      const source = await withStatedCommit(given)
      checkSameDid(set.head.did, source.head.did, source.name)
      await set.findFloor()
      const [ours, theirs] = await replicasOf(set, source)
      const adoptsFloor = theirs.provesAbsence || (set.head.floor === null && (await isEmpty(set)))
      const floor = (adoptsFloor ? theirs.head.floor : ours.head.floor) ?? null
      const gaps = await jointGaps(set, source, theirs.proven)

      const meeting = new Meeting(ours, theirs, floor)
      const rule: Rule = (key, ourEntry, theirEntry) => {
        if (theirEntry?.expiresAt) scratch++
        const result = meeting.meet(key, ourEntry, withoutScratch(theirEntry))
        if (ourEntry && isLost(ourEntry, result)) outranked.push(key)
        return result
      }
      const pass = { command: `merge ${source.name}`, ...options, bothSides: adoptsFloor }
      await applyRule(set, source, pass, beneathScratch(rule, replacedScratch))
      set.state.upstream = {
        ...set.head,
        ...laterHead(set.head, theirs.head),
        floor,
        behind: [...meeting.behind],
      }
      if (theirs.provesAbsence) (await set.prover()).wasCompared()
      await set.setGaps(gaps)
      await copyBlobs(set, source, options.onNotice)
    }),
  )
  return { ...summary, scratch, replacedScratch, outranked }
}

function isLost(ours: RepoEntry, result: RepoEntry | undefined): boolean {
  const { base } = ours.facts
  return base !== null && !sameContent(ours, result) && base !== cidOfEntry(ours)
}

/** Absence can delete only on the side with the earlier floor. Before it may, the other's root is computed afresh. */
async function replicasOf(set: ChangeSet, source: Source): Promise<[Replica, Replica]> {
  const ourFloor = set.head.floor ?? ''
  const head: Head = source.events ? { did: source.head.did, rev: null, commit: null } : source.head
  const mayLead = (head.rev ?? '') > ourFloor
  const proven = await isProven(source, mayLead)
  const floor = proven ? head.rev : head.floor
  const weLead = ourFloor > (floor ?? '') || (!proven && Boolean(head.behind?.length))
  const theyLead = proven ? mayLead : (floor ?? '') > ourFloor && (await source.provesAbsence?.()) === true
  return [
    { head: set.head, proven: await isProven(set), provesAbsence: weLead && (await provesAbsence(set)) },
    { head: proven ? { ...head, floor, behind: [] } : head, proven, provesAbsence: theyLead },
  ]
}

function laterHead(ours: Head, theirs: Head): Head {
  const [ourCommit, theirCommit] = [ours, theirs].map(
    ({ commit }) => (commit && readCommit(commit)?.rev) ?? '',
  )
  return {
    did: ours.did ?? theirs.did,
    handle: ours.handle ?? theirs.handle,
    rev: (theirs.rev ?? '') > (ours.rev ?? '') ? theirs.rev : ours.rev,
    commit: theirCommit > ourCommit || !ours.commit ? theirs.commit : ours.commit,
  }
}
