import { digestOf } from '../../atproto/cid.js'
import type { Gap, LostRange } from '../../atproto/fault.js'
import { MstBuilder } from '../../atproto/mst/builder.js'
import { RepobaseError } from '../../base/errors.js'
import { compareKeys } from '../../base/key-order.js'
import type { ChangeSummary } from '../write/change-set.js'
import { cidOfEntry, isLive, newEntry } from '../entry.js'
import { type IntakeOptions, takeIn } from './intake.js'
import type { RepoBase } from '../repo-base.js'
import { asSource, checkSameDid, type Source, type SourceOrRepo } from '../source.js'

/** The gaps of a salvaged snapshot that are still open. Any write to a lost record's key closes its gap. */
export async function openGaps(source: Source): Promise<Gap[]> {
  const gaps = (await source.gaps?.()) ?? []
  const lost = gaps.flatMap((gap) => ('key' in gap ? gap.key : []))
  const held = new Set(lost.length > 0 ? (await source.get(lost)).map((entry) => entry.key) : [])
  return gaps.filter((gap) => !('key' in gap && held.has(gap.key)))
}

export interface FillSummary extends ChangeSummary {
  /** Lost records of which the backup had another version. That version was taken. */
  differing: string[]
  gaps: Gap[]
}

/**
 * Takes from a backup, however old, only what a salvage lost. A lost range closes when the backup's
 * records in it give the CID of the lost subtree; otherwise newer ones may still be missing.
 */
export async function fillGaps(
  repo: RepoBase,
  backup: SourceOrRepo,
  options: IntakeOptions = {},
): Promise<FillSummary> {
  const differing: string[] = []
  let gaps: Gap[] = []
  const summary = await asSource(backup, (source) =>
    repo.change(options, async (set) => {
      checkSameDid(set.head.did, source.head.did, source.name)
      gaps = await openGaps(set)
      if (gaps.length === 0) {
        throw new RepobaseError('usage', 'this repo has no gaps', { reason: 'no_gaps' })
      }
      const records = new Map(gaps.flatMap((gap) => ('key' in gap ? [[gap.key, gap.cid]] : [])))
      const ranges = gaps.filter((gap) => 'after' in gap)
      const trees = new Map<Gap, MstBuilder>()
      // Filled records are not edits: pushing an old version would overwrite a newer one upstream.
      const facts = { edit: 0, seen: source.head.rev, base: null }

      let next = 0
      await takeIn(
        set,
        source,
        { ...options, command: `import ${source.name} --fill-gaps` },
        (key, ours, theirs) => {
          while (next < ranges.length && endsBy(ranges[next], key)) next++
          const range =
            next < ranges.length && compareKeys(ranges[next].after ?? '', key) < 0 ? ranges[next] : undefined
          if (!isLive(theirs) || theirs.expiresAt !== null || !(range || records.has(key))) return ours
          if (range) {
            if (!trees.has(range)) trees.set(range, new MstBuilder())
            trees.get(range)!.add(key, digestOf(theirs.bytes))
          } else if (records.get(key) !== cidOfEntry(theirs)) differing.push(key)
          records.delete(key)
          return ours ?? newEntry(key, theirs.bytes, facts)
        },
      )

      gaps = gaps.filter((gap) =>
        'key' in gap ? records.has(gap.key) : trees.get(gap)?.finish(gap.layer ?? 0) !== gap.cid,
      )
      set.state.upstream = { ...set.head, gaps }
    }),
  )
  return { ...summary, differing, gaps }
}

function endsBy({ before }: LostRange, key: string): boolean {
  return before !== null && compareKeys(before, key) <= 0
}
