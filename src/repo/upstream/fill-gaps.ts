import { cidOf, digestOf } from '../../atproto/cid.js'
import type { Gap, LostRange } from '../../atproto/fault.js'
import { MstBuilder } from '../../atproto/mst/builder.js'
import { RepobaseError } from '../../base/errors.js'
import { compareKeys } from '../../base/key-order.js'
import { copyBlobs } from '../blobs/upkeep.js'
import { isLasting, isLive, newEntry } from '../entry.js'
import type { RepoBase } from '../repo-base.js'
import { SortedEntries } from '../sorted-entries.js'
import { asSource, checkSameDid, type Source, type SourceOrRepo } from '../source.js'
import { closesGap, openGaps } from './gaps.js'
import { applyRule, beneathScratch, type IntakeOptions, type IntakeSummary } from './intake.js'

export interface FillSummary extends IntakeSummary {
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
  const replacedScratch: string[] = []
  let found!: Found
  const summary = await asSource(backup, (source) =>
    repo.change(options, async (set) => {
      checkSameDid(set.head.did, source.head.did, source.name)
      const gaps = await openGaps(set)
      if (gaps.length === 0) throw new RepobaseError('usage', 'this repo has no gaps', { reason: 'no_gaps' })
      found = await search(source, gaps)

      // Filled records are not edits: pushing an old version would overwrite a newer one upstream.
      const facts = { edit: 0, seen: source.head.rev, base: null }
      const keys = [...found.records.keys()].sort(compareKeys)
      const { get, pages } = new SortedEntries(keys, (_, key) =>
        newEntry(key, found.records.get(key)!, facts),
      )
      const filling = { name: source.name, kind: source.kind, head: source.head, get, pages }
      const pass = { ...options, command: `import ${source.name} --fill-gaps` }
      const rule = beneathScratch(
        (_, ours, theirs) => (closesGap(ours, set.head) ? ours : theirs),
        replacedScratch,
      )
      await applyRule(set, filling, pass, rule)
      await set.setGaps(found.left)
      await copyBlobs(set, source, options.onNotice)
    }),
  )
  return { ...summary, replacedScratch, differing: found.differing, gaps: found.left }
}

interface Found {
  records: Map<string, Buffer>
  differing: string[]
  left: Gap[]
}

/** A lost record is known by its CID, so the backup may hold it under any key. */
async function search(backup: Source, gaps: Gap[]): Promise<Found> {
  const lost = gaps.filter((gap) => 'key' in gap)
  const wanted = new Set(lost.map(({ cid }) => cid))
  const lostKeys = new Set(lost.map(({ key }) => key))
  const byCid = new Map<string, Buffer>()
  const records = new Map<string, Buffer>()
  const trees = new Map(gaps.filter((gap) => 'after' in gap).map((range) => [range, new MstBuilder()]))
  const ranges = [...trees.keys()]

  let next = 0
  for await (const page of backup.pages({ only: 'records' })) {
    for (const { key, bytes } of page.filter(isLive).filter(isLasting)) {
      while (next < ranges.length && endsBy(ranges[next], key)) next++
      const range = ranges.at(next)
      const isInRange = range !== undefined && compareKeys(range.after ?? '', key) < 0
      if (isInRange) trees.get(range)!.add(key, digestOf(bytes))
      if (isInRange || lostKeys.has(key)) records.set(key, Buffer.from(bytes))
      const cid = wanted.size > 0 ? cidOf(bytes) : ''
      if (wanted.delete(cid)) byCid.set(cid, Buffer.from(bytes))
    }
  }

  const differing = lost.filter(({ key, cid }) => !byCid.has(cid) && records.has(key)).map(({ key }) => key)
  for (const { key, cid } of lost) if (byCid.has(cid)) records.set(key, byCid.get(cid)!)
  const isFilled = (gap: Gap): boolean =>
    'key' in gap ? records.has(gap.key) : trees.get(gap)!.finish(gap.layer ?? 0) === gap.cid
  return { records, differing, left: gaps.filter((gap) => !isFilled(gap)) }
}

function endsBy({ before }: LostRange, key: string): boolean {
  return before !== null && compareKeys(before, key) <= 0
}
