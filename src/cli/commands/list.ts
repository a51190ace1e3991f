import { PAGE } from '../../base/limits.js'
import { recordRow } from '../../formats/json/rows.js'
import { checkFields } from '../../repo/query/fields.js'
import { countRecords, type ListRange, queryRecords } from '../../repo/query/query.js'
import { type FilterFlags, filterOptions, pagingOptions } from '../flags/filters.js'
import { describeCommand } from '../flags/help.js'
import { type AllFlag, allReposOption } from '../flags/many.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { fieldRows } from '../output/fields.js'
import { metaRow, recordsLayout, showCount } from '../output/records.js'
import type { Define } from '../runtime/context.js'
import { readQuery } from '../runtime/query.js'

type Flags = FilterFlags &
  ListRange &
  SourceFlags &
  AllFlag & { fields?: string; count?: boolean; meta?: boolean }

export const define: Define = (command, context) => {
  describeCommand(command, 'list records, in key order', [
    "list app.bsky.feed.post --where 'langs=ja' --since 2024-01-01",
    'list app.bsky.feed.like --fields subject.uri,createdAt --format csv',
    'list post --grep coffee -i --fields @url,text',
    'list --db alice.car --count',
  ]).argument('[collection]', 'its name, or the last segment of it')
  pagingOptions(filterOptions(command))
    .option(
      '--fields <paths>',
      'show these instead of the record, like text,reply.root.uri; also @uri, @url, @cid and @created',
    )
    .option('--meta', 'add the version, and the times of update and expiry')
    .option('--count', 'print only how many there are')
  sourceOptions(allReposOption(command, ['after'])).action(
    async (collection: string | undefined, flags: Flags) => {
      const { out } = context
      const fields = flags.fields?.split(',').map((field) => field.trim())
      if (flags.allRepos) return (await import('../many/list.js')).listAll(context, collection, flags, fields)
      const most = out.rowsFor(flags.limit)
      await readQuery(context, collection, flags, async (source, query) => {
        if (flags.count) {
          const count = await countRecords(source, query)
          showCount(out, count)
          return count > 0
        }
        const { format } = out
        const mayBeLong = !flags.limit || flags.limit > PAGE.entries
        if (mayBeLong && !fields && !flags.meta && (format === 'ndjson' || format === 'tsv')) {
          return (await import('../output/lines.js')).printLines(out, format, source, query)
        }
        const pages = queryRecords(source, query)
        if (fields) {
          await checkFields(source, query.collection, fields)
          const { layout, rowOf } = fieldRows(source, query.collection, fields, flags.meta)
          return out.pages(layout, pages, rowOf, most)
        }
        const layout = recordsLayout(query.collection, flags.meta)
        return out.pages(layout, pages, flags.meta ? metaRow : recordRow, most)
      })
    },
  )
}
