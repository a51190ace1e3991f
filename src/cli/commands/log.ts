import { isoTime } from '../../base/time.js'
import { log, type LoggedChange } from '../../repo/history/log.js'
import { RECORD_FORMS, recordIn } from '../flags/arguments.js'
import { describeCommand } from '../flags/help.js'
import { wholeNumber } from '../flags/values.js'
import type { Layout } from '../output/layout.js'
import { describeCounts } from '../runtime/changes.js'
import type { Define } from '../runtime/context.js'
import { keyIn } from '../runtime/query.js'
import { readHistory } from '../runtime/stores.js'

type Row = Omit<LoggedChange, 'at'> & { at: string }

const layout = (ofRecord: boolean): Layout<Row> => ({
  columns: [
    'id',
    'at',
    'command',
    'created',
    'updated',
    'deleted',
    'undone',
    ...(ofRecord ? (['oldCid', 'newCid'] as const) : []),
  ],
  table: (screen) => [
    { title: 'id', text: (row) => row.id },
    { title: 'when', text: (row) => screen.when(row.at), tone: 'faint' },
    {
      title: 'effect',
      text: (row) => effectOf(row, ofRecord),
    },
    { title: 'new cid', text: (row) => row.newCid, tone: 'faint', optional: true },
    { title: 'command', text: (row) => row.command, tone: (row) => (row.undone ? 'faint' : 'name') },
  ],
  empty: 'No history; it lasts 30 days, or until compact.',
})

function effectOf(row: Row, ofRecord: boolean): string {
  const { oldCid, newCid } = row
  if (row.undone) return 'undone'
  if (!ofRecord) return describeCounts(row)
  if (oldCid === newCid) return 'unchanged'
  if (!newCid) return 'deleted'
  return oldCid ? 'updated' : 'created'
}

export const define: Define = (command, context) => {
  describeCommand(command, 'list change sets, newest first', ['log', 'log app.bsky.actor.profile self'])
    .argument('[record...]', `only those that wrote this record: ${RECORD_FORMS}`)
    .option('--limit <n>', 'at most this many; 0 for all', wholeNumber)
    .action(async (words: string[], { limit }: { limit?: number }) => {
      const record = words.length > 0 ? recordIn(words) : undefined
      const { out } = context
      const listing = out.listing(layout(record !== undefined), out.rowsFor(limit))
      await readHistory(context, async (view) => {
        let left = limit || Infinity
        for await (const change of log(view, record && (await keyIn(view, record)))) {
          left--
          if (!listing.add([{ ...change, at: isoTime(change.at) }]) || left === 0) break
        }
      })
      listing.end()
    })
}
