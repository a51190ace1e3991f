import { Tally } from '../../inspect/count/tally.js'
import { countRecords } from '../../repo/query/query.js'
import { type FilterFlags, filterOptions } from '../flags/filters.js'
import { describeCommand } from '../flags/help.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { once, wholeNumber } from '../flags/values.js'
import { countsLayout } from '../output/bars.js'
import { showCount } from '../output/records.js'
import type { Define } from '../runtime/context.js'
import { noteWhyEmpty, readQuery } from '../runtime/query.js'

type Flags = FilterFlags & SourceFlags & { by?: string; limit?: number }

export const define: Define = (command, context) => {
  describeCommand(command, 'count records, by date or by any field', [
    'count app.bsky.feed.post --by month',
    'count app.bsky.feed.post --by langs --since 2024-01-01',
    'count --by collection --db alice.car',
  ])
    .argument('[collection]')
    .option('--by <what>', 'year, month, day, weekday or hour (in UTC), collection, or a PATH', once)
    .option('--limit <n>', 'with --by, only the first rows; 0 for all', wholeNumber)
  sourceOptions(filterOptions(command)).action(async (collection: string | undefined, flags: Flags) => {
    const { out } = context
    const { by, limit, ...filters } = flags
    await readQuery(context, collection, filters, async (source, query) => {
      if (by === undefined) {
        const count = await countRecords(source, query)
        showCount(out, count)
        return count > 0
      }
      const tally = new Tally({ ...query, by })
      await tally.add(source)
      const rows = tally.rows({ fill: out.isForPerson }).slice(0, limit || undefined)
      // A series of times that was cut short would lack the latest.
      const most = tally.period ? Infinity : out.rowsFor(limit)
      out.all(countsLayout(by, rows.slice(0, most)), rows, most)
      if (tally.path && rows.length === 1 && rows[0].value === null) {
        await noteWhyEmpty(context, source, { collection: query.collection, where: [tally.path] })
      }
      return rows.length > 0
    })
  })
}
