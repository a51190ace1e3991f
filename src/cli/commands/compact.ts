import { formatMoment, parseMoment } from '../../base/time.js'
import { counted } from '../../base/wording.js'
import { compact, describeDropped } from '../../repo/history/compact.js'
import { type ChangeFlags, changeOptions } from '../flags/changes.js'
import { describeCommand } from '../flags/help.js'
import type { Define } from '../runtime/context.js'
import { writeRepo } from '../runtime/stores.js'

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'drop history and shrink the store',
    ['compact --yes', 'compact --tombstones-before 90d'],
    'Blobs that no record names go too. Afterwards nothing can be undone, and deleted content is nowhere in the file.',
  ).option(
    '--tombstones-before <when>',
    'also drop tombstones older than this date or age, unless they wait for a push',
  )
  changeOptions(command).action(async (flags: ChangeFlags & { tombstonesBefore?: string }) => {
    const { dryRun, yes, tombstonesBefore: when } = flags
    const tombstonesBefore = when === undefined ? undefined : parseMoment(when, context.shell.clock())
    const cutoff = tombstonesBefore === undefined ? '' : ` from before ${formatMoment(tombstonesBefore)}`
    const summary = await writeRepo(context, flags, async (repo) => {
      const preview = yes || dryRun ? undefined : await compact(repo, { tombstonesBefore, dryRun: true })
      if (preview) await context.confirm(`drop ${describeDropped(preview)}${cutoff} for good`)
      context.out.progress('Compacting', true)
      return compact(repo, { tombstonesBefore, dryRun, basis: preview?.basis })
    })
    const { changeSets, tombstones, blobs, keptBlobs } = summary
    context.out.one(
      { columns: ['changeSets', 'tombstones', 'blobs', 'keptBlobs'] },
      { changeSets, tombstones, blobs, keptBlobs },
      `${dryRun ? 'Would drop' : 'Dropped'} ${describeDropped(summary)}${cutoff}.`,
    )
    if (keptBlobs === 0) return
    context.out.note(
      `The store still holds ${counted(keptBlobs, 'unused blob')}, as a lost record may name any. Close the gaps and compact again.`,
    )
  })
}
