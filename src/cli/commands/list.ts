import { PAGE } from '../../base/limits.js'
import { recordRow } from '../../formats/json/rows.js'
import { compileFilters } from '../../repo/query/filter.js'
import { countRecords, type Query, queryRecords } from '../../repo/query/query.js'
import { filterOptions, pagingOptions } from '../flags/filters.js'
import { describeCommand } from '../flags/help.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { fieldRows } from '../output/fields.js'
import { metaRow, recordsLayout, showCount } from '../output/records.js'
import type { Define } from '../runtime/context.js'
import { readRepo } from '../runtime/sources.js'

type Flags = Query & SourceFlags & { fields?: string; count?: boolean; meta?: boolean }

export const define: Define = (command, context) => {
  describeCommand(command, 'list records, in key order', [
    "list app.bsky.feed.post --where 'langs=ja' --since 2024-01-01",
    'list app.bsky.feed.like --fields subject.uri,createdAt --format csv',
    'list --db alice.car --count',
  ]).argument('[collection]')
  pagingOptions(filterOptions(command))
    .option('--fields <paths>', 'show these fields instead of the record, like text,reply.root.uri')
    .option('--meta', 'add the version, and the times of update and expiry')
    .option('--count', 'print only how many there are')
  sourceOptions(command).action(async (collection: string | undefined, flags: Flags) => {
    const { out } = context
    const query = { ...flags, collection }
    compileFilters(query)
    const fields = flags.fields?.split(',').map((field) => field.trim())
    const most = out.rowsFor(flags.limit)
    await readRepo(context, flags, async (source) => {
      if (flags.count) return showCount(out, await countRecords(source, query))
      const pages = queryRecords(source, query)
      const { format } = out
      const mayBeLong = !flags.limit || flags.limit > PAGE.entries
      if (mayBeLong && !fields && !flags.meta && (format === 'ndjson' || format === 'tsv')) {
        return (await import('../output/lines.js')).printLines(out, format, pages)
      }
      if (!fields) {
        return out.pages(recordsLayout(collection, flags.meta), pages, flags.meta ? metaRow : recordRow, most)
      }
      const { layout, rowOf } = fieldRows(source, fields, flags.meta)
      return out.pages(layout, pages, rowOf, most)
    })
  })
}
