import { counted } from '../../base/wording.js'
import { diffPending } from '../../repo/history/review.js'
import { openGaps } from '../../repo/upstream/gaps.js'
import { describeCommand } from '../flags/help.js'
import { differenceRow, DIFFERENCES } from '../output/differences.js'
import type { Define } from '../runtime/context.js'
import { readRepo } from '../runtime/sources.js'

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'list the local edits since the last snapshot',
    ['status'],
    'These are what push would send; diff shows them field by field.',
  ).action(async () => {
    const { out } = context
    await readRepo(context, {}, async (source) => {
      const listing = out.listing({ ...DIFFERENCES, empty: 'No local edits.' })
      let edits = 0
      let scratch = 0
      for await (const page of diffPending(source, { onScratch: () => scratch++ })) {
        edits += page.length
        listing.add(page.map((edit) => differenceRow(edit, out.format)))
      }
      listing.end()
      const { rev } = source.head
      const gaps = (await openGaps(source)).length
      if (out.isForPerson && edits > 0) {
        out.note(`${counted(edits, 'local edit')}${rev ? ` since rev ${rev}` : ''}.`)
      }
      if (scratch > 0) out.note(`Left out ${counted(scratch, 'record')} with a TTL; such records stay local.`)
      if (gaps > 0) out.note(`A salvage left ${counted(gaps, 'gap')}, which verify lists.`)
    })
  })
}
