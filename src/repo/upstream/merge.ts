import type { ChangeSummary } from '../write/change-set.js'
import { cidOfEntry, newEntry, type RepoEntry, sameContent } from '../entry.js'
import { openGaps } from './gaps.js'
import { type IntakeOptions, takeIn } from './intake.js'
import type { RepoBase } from '../repo-base.js'
import { asSource, checkSameDid, type SourceOrRepo } from '../source.js'

export interface MergeSummary extends ChangeSummary {
  /** The other replica's records with a TTL, which were left out. */
  scratch: number
}

/** Joins another replica of the same DID. The last writer wins each key, and absence deletes nothing. */
export async function merge(
  repo: RepoBase,
  replica: SourceOrRepo,
  options: IntakeOptions = {},
): Promise<MergeSummary> {
  let scratch = 0
  const summary = await asSource(replica, (source) =>
    repo.change(options, async (set) => {
      checkSameDid(set.head.did, source.head.did, source.name)
      await takeIn(set, source, { command: `merge ${source.name}`, ...options }, (key, ours, theirs) => {
        if (theirs!.expiresAt !== null) scratch++
        else if (ours?.expiresAt !== null || isLater(theirs!, ours)) {
          return newEntry(key, theirs!.bytes, theirs!.facts)
        }
        return ours
      })
      const newer = (source.head.rev ?? '') > (set.head.rev ?? '') || !(set.head.rev || set.head.commit)
      const head = newer ? source.head : set.head
      const did = set.head.did ?? source.head.did
      // Only a whole snapshot shows that what a salvage lost is here now.
      const keepsOurs = !newer || (set.head.gaps.length > 0 && source.signed !== 'complete')
      const gaps = keepsOurs ? set.head.gaps : await openGaps(source)
      set.state.upstream = { ...head, did, gaps, synced: set.head.synced && !newer && !set.touched }
    }),
  )
  return { ...summary, scratch }
}

/** A total order by (edit, seen, tombstone, CID, base), so replicas converge whatever the order of merges. */
function isLater(a: RepoEntry, b: RepoEntry): boolean {
  if (a.facts.edit !== b.facts.edit) return a.facts.edit > b.facts.edit
  if (a.facts.seen !== b.facts.seen) return (a.facts.seen ?? '') > (b.facts.seen ?? '')
  if (!sameContent(a, b)) return !a.bytes || (b.bytes !== null && cidOfEntry(a) > cidOfEntry(b))
  return (a.facts.base ?? '') > (b.facts.base ?? '')
}
