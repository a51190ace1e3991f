import { nextUndo } from '../../repo/history/target.js'
import { undo, undoIf, type UndoSummary } from '../../repo/history/undo.js'
import { type ChangeFlags, changeOptions } from '../flags/changes.js'
import { describeCommand } from '../flags/help.js'
import { wholeNumber } from '../flags/values.js'
import { describeCounts, runChange, showCounts } from '../runtime/changes.js'
import type { Define } from '../runtime/context.js'
import { writeRepo } from '../runtime/stores.js'

const deed = (preview: UndoSummary): string => `undo "${preview.undid.command}" (${describeCounts(preview)})`

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'take back the last change set, or any edit in history',
    ['undo', 'undo 14 --dry-run'],
    'Run it again to go further back. It exits 4 if a later change touched the same records, and asks before undoing an import, pull or merge.',
  ).argument('[id]', 'as log numbers it; the latest that stands unless given', wholeNumber)
  changeOptions(command).action(async (id: number | undefined, flags: ChangeFlags) => {
    const summary = await writeRepo(context, flags, async (repo) => {
      if (flags.dryRun) {
        const next = await repo.read((view) => nextUndo(view, id))
        context.out.note(`Next to undo: ${next.command}`)
      }
      const unasked = flags.dryRun ? undefined : await undoIf(repo, ({ kind }) => kind === 'edit', { id })
      return unasked ?? runChange(context, flags, { deed, counts: true }, (run) => undo(repo, { id, ...run }))
    })
    if (!summary) return
    const { undid } = summary
    showCounts(context, summary, `Undid "${undid.command}"`, { id: undid.id, command: undid.command })
  })
}
