import { nextUndo } from '../../repo/history/target.js'
import { undo, undoIf, type UndoSummary } from '../../repo/history/undo.js'
import { type ChangeFlags, changeOptions } from '../flags/changes.js'
import { describeCommand } from '../flags/help.js'
import { describeCounts, runChange, showCounts } from '../runtime/changes.js'
import type { Define } from '../runtime/context.js'
import { writeRepo } from '../runtime/stores.js'

const deed = (preview: UndoSummary): string => `undo "${preview.undid.command}" (${describeCounts(preview)})`

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'take back the last change set',
    ['undo', 'undo --dry-run'],
    'Run it again to go further back. It asks before undoing an import, pull or merge.',
  )
  changeOptions(command).action(async (flags: ChangeFlags) => {
    const summary = await writeRepo(context, flags, async (repo) => {
      if (flags.dryRun) context.out.note(`Next to undo: ${(await repo.read(nextUndo)).command}`)
      const unasked = flags.dryRun ? undefined : await undoIf(repo, ({ kind }) => kind === 'edit')
      return unasked ?? runChange(context, flags, { deed, counts: true }, (run) => undo(repo, run))
    })
    if (!summary) return
    const { id, command } = summary.undid
    if (!context.out.chosen && !context.out.isForPerson) context.out.note(`Undid "${command}".`)
    showCounts(context, summary, `Undid "${command}"`, { id, command })
  })
}
