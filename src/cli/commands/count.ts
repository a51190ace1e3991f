import { Tally } from '../../inspect/count/tally.js'
import { whyEmpty } from '../../repo/query/misses.js'
import { countRecords } from '../../repo/query/query.js'
import type { Source } from '../../repo/source.js'
import { type FilterFlags, filterOptions } from '../flags/filters.js'
import { describeCommand } from '../flags/help.js'
import { type AllFlag, allReposOption } from '../flags/many.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { once, wholeNumber } from '../flags/values.js'
import { countsLayout } from '../output/bars.js'
import type { Output } from '../output/output.js'
import { showCount } from '../output/records.js'
import type { Context, Define } from '../runtime/context.js'
import { readQuery } from '../runtime/query.js'

type Flags = FilterFlags & SourceFlags & AllFlag & { by?: string; limit?: number }

export const define: Define = (command, context) => {
  describeCommand(command, 'count records, by date or by any field', [
    'count app.bsky.feed.post --by month',
    'count app.bsky.feed.post --by langs --since 2024-01-01',
    'count --by collection --db alice.car',
  ])
    .argument('[collection]', 'its name, or the last segment of it')
    .option('--by <what>', 'year, month, day, weekday or hour (in UTC), collection, or a PATH', once)
    .option('--limit <n>', 'with --by, only the first rows; 0 for all', wholeNumber)
  sourceOptions(allReposOption(filterOptions(command))).action(
    async (collection: string | undefined, flags: Flags) => {
      if (flags.allRepos) return (await import('../many/questions.js')).countAll(context, collection, flags)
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
        showTally(out, tally, by, limit)
        if (tally.path && tally.size === 0 && tally.lacking > 0) {
          await noteWhyNoValue(context, source, query.collection, tally.path)
        }
        return tally.size + tally.lacking > 0
      })
    },
  )
}

function showTally(out: Output, tally: Tally, title: string, limit: number | undefined): void {
  if (!out.isForPerson) return out.all(countsLayout(title, []), tally.rows({ limit: limit || Infinity }))
  // A series of times that was cut short would lack the latest.
  const most = tally.period ? Infinity : out.rowsFor(limit)
  // The row past the last tells the table that it was cut short.
  const rows = [...tally.rows({ fill: true, limit: limit || most + 1 })]
  out.all(countsLayout(title, rows.slice(0, most)), rows, most)
}

async function noteWhyNoValue(
  { out }: Context,
  source: Source,
  collection: string | undefined,
  path: string,
): Promise<void> {
  const [cause] = await whyEmpty(source, { collection, where: [path] })
  const advice = `none of these has a plain value at ${path}; if it is an object, name a field in it`
  out.note(`Note: ${cause ?? advice}`)
}
