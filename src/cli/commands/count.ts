import { Tally } from '../../inspect/count/tally.js'
import { compileFilters, type Filters } from '../../repo/query/filter.js'
import { countRecords } from '../../repo/query/query.js'
import { filterOptions } from '../flags/filters.js'
import { describeCommand } from '../flags/help.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { once, wholeNumber } from '../flags/values.js'
import { countsLayout } from '../output/bars.js'
import { showCount } from '../output/records.js'
import type { Define } from '../runtime/context.js'
import { readRepo } from '../runtime/sources.js'

type Flags = Filters & SourceFlags & { by?: string; limit?: number }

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
    const query = { ...filters, collection }
    if (by === undefined) {
      compileFilters(query)
      return showCount(out, await readRepo(context, filters, (source) => countRecords(source, query)))
    }
    const tally = new Tally({ ...query, by })
    await readRepo(context, filters, (source) => tally.add(source))
    const rows = tally.rows({ fill: out.isForPerson }).slice(0, limit || undefined)
    // A series of times that was cut short would lack the latest.
    const most = tally.period ? Infinity : out.rowsFor(limit)
    out.all(countsLayout(by, rows.slice(0, most)), rows, most)
  })
}
