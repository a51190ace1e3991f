import { grouped } from '../../base/wording.js'
import type { Change, Counts, Difference } from '../../repo/change.js'
import { cidOfEntry } from '../../repo/entry.js'
import { type RecordId, withId } from '../../repo/keys.js'
import type { ChangeOptions } from '../../repo/write/change-set.js'
import type { ChangeFlags } from '../flags/changes.js'
import { differenceRow, type DifferenceRow, showDifferences, showSample } from '../output/differences.js'
import type { Layout } from '../output/layout.js'
import type { Context } from './context.js'

interface Plan<Summary> {
  /** What the command is about to do, if it must ask first. */
  deed?: (preview: Summary) => string
  /** Its JSON is an object of counts, which a dry run keeps, adding `changes`. */
  counts?: boolean
}

/**
 * Runs a change as the flags say. A dry run, and the preview before a question, come from the same
 * code as the real run. Returns undefined for a dry run, which has then been shown.
 */
export async function runChange<Summary extends Counts & { basis: number }>(
  context: Context,
  { dryRun, yes }: ChangeFlags,
  { deed, counts }: Plan<Summary>,
  run: (options: ChangeOptions) => Promise<Summary>,
): Promise<Summary | undefined> {
  if (dryRun) {
    await showDryRun(context, counts ?? false, run)
    return undefined
  }
  if (yes || !deed) return run({})

  const sample = context.canAsk ? showSample(context.out) : undefined
  const preview = await run({ dryRun: true, onDifferences: (page) => void sample?.add(page) })
  sample?.end()
  if (!context.canAsk || totalOf(preview) > 0) await context.confirm(deed(preview))
  return run({ basis: preview.basis })
}

async function showDryRun(
  { out }: Context,
  hasCounts: boolean,
  run: (options: ChangeOptions) => Promise<Counts>,
): Promise<void> {
  const changes: DifferenceRow[] = []
  const shown = hasCounts && out.format === 'json' ? undefined : showDifferences(out)
  const onDifferences = (page: Difference[]): void => {
    if (shown) shown.add(page)
    else changes.push(...page.map((difference) => differenceRow(difference, 'json')))
  }
  const summary = await run({ dryRun: true, skipBasis: true, onDifferences })
  if (shown) shown.end()
  else out.one(COUNTS, { ...countsIn(summary), dryRun: true, changes })
  out.note(`Dry run: this would have ${describeCounts(summary)}.`)
}

export function totalOf({ created, updated, deleted }: Counts): number {
  return created + updated + deleted
}

export function countsIn({ created, updated, deleted }: Counts): Counts {
  return { created, updated, deleted }
}

export function describeCounts(counts: Counts): string {
  const verbs = COUNTS.columns.filter((verb) => counts[verb] > 0)
  return verbs.map((verb) => `${verb} ${grouped(counts[verb])}`).join(', ') || 'changed nothing'
}

export const COUNTS: Layout<Counts> = { columns: ['created', 'updated', 'deleted'] }

export function showCounts(
  { out }: Context,
  counts: Counts | undefined,
  lead: string,
  more: object = {},
): void {
  if (counts) out.one(COUNTS, { ...countsIn(counts), ...more }, `${lead}: ${describeCounts(counts)}.`)
}

export type WrittenRow = RecordId & { cid: string; version: number | null }

export const WRITTEN: Layout<WrittenRow> = { columns: ['collection', 'rkey', 'cid', 'version'] }

export function writtenRow({ key, after }: Change): WrittenRow {
  return withId(key, { cid: cidOfEntry(after), version: after!.version })
}

export function showWritten({ out }: Context, verb: string, change: Change): void {
  const row = writtenRow(change)
  const { expiresAt } = change.after!
  const expiry = expiresAt === null || !out.isForPerson ? '' : `, expires ${out.screen.when(expiresAt)}`
  out.one(WRITTEN, row, `${verb} ${change.key} (version ${row.version}${expiry})\n${row.cid}`)
}
