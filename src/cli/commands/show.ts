import { diffChangeSet, findChangeSet } from '../../repo/history/review.js'
import { describeCommand } from '../flags/help.js'
import { wholeNumber } from '../flags/values.js'
import { showDifferences } from '../output/differences.js'
import { describeCounts } from '../runtime/changes.js'
import type { Define } from '../runtime/context.js'
import { readHistory } from '../runtime/stores.js'

export const define: Define = (command, context) => {
  describeCommand(command, 'show what one change set did', ['show', 'show 14 --json'])
    .argument('[id]', 'as log numbers it; the latest unless given', wholeNumber)
    .action(async (id: number | undefined) => {
      const { out } = context
      await readHistory(context, async (view) => {
        const change = await findChangeSet(view, id)
        if (out.isForPerson) {
          const state = `${out.screen.when(change.at)}, ${describeCounts(change)}${change.undone ? ', undone' : ''}`
          out.note(`${change.id}: ${change.command} (${state})`)
        }
        const listing = showDifferences(out)
        for await (const page of diffChangeSet(view, change.id)) listing.add(page)
        listing.end()
      })
    })
}
