import type { Counts } from '../../repo/change.js'
import { nextUndo, undo } from '../../repo/undo.js'
import { describeCounts, runChange, showCounts } from '../changes.js'
import { type ChangeFlags, changeOptions, explain } from '../options.js'
import type { Define } from '../program.js'
import { writeRepo } from '../stores.js'

export const define: Define = (command, context) => {
  explain(
    command,
    'take back the last change set',
    ['undo', 'undo --dry-run'],
    'Run it again to go further back. It asks before undoing an import, pull or merge.',
  )
  changeOptions(command).action(async (flags: ChangeFlags) => {
    const summary = await writeRepo(context, flags, async (repo) => {
      const [{ kind, command }, basis] = await repo.read(
        async (view) => [await nextUndo(view), view.state.changes] as const,
      )
      if (flags.dryRun) context.out.note(`Next to undo: ${command}`)
      const deed = (preview: Counts): string => `undo "${command}" (${describeCounts(preview)})`
      return runChange(context, flags, { deed: kind === 'import' ? deed : undefined, counts: true }, (run) =>
        undo(repo, { basis, ...run }),
      )
    })
    if (!summary) return
    const { id, command } = summary.undid
    if (!context.out.chosen && !context.out.isForPerson) context.out.note(`Undid "${command}".`)
    showCounts(context, summary, `Undid "${command}"`, { id, command })
  })
}
