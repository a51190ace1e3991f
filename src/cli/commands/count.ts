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
        const rows = tally.rows({ fill: out.isForPerson }).slice(0, limit || undefined)
        // A series of times that was cut short would lack the latest.
        const most = tally.period ? Infinity : out.rowsFor(limit)
        out.all(countsLayout(by, rows.slice(0, most)), rows, most)
        if (tally.path && rows.length === 1 && rows[0].value === null) {
          await noteWhyNoValue(context, source, query.collection, tally.path)
        }
        return rows.length > 0
      })
    },
  )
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
