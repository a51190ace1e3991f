import { decodeLoosely, type Json } from '../../atproto/value/decode.js'
import { grouped } from '../../base/wording.js'
import { recordRow, type Row } from '../../formats/json/rows.js'
import type { LiveEntry } from '../../repo/entry.js'
import { type RecordId, splitKey } from '../../repo/keys.js'
import { compileFilters, parsePath } from '../../repo/query/filter.js'
import { countRecords, type Query, queryRecords } from '../../repo/query/query.js'
import { filterOptions, pagingOptions } from '../flags/filters.js'
import { describeCommand } from '../flags/help.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import type { Layout } from '../output/layout.js'
import { afterHint, metaOf, metaRow, recordsLayout } from '../output/records.js'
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
    const projection = flags.fields === undefined ? undefined : project(flags.fields, flags.meta)
    const most = flags.limit === undefined ? undefined : Infinity
    await readRepo(context, flags, async (source) => {
      if (flags.count) {
        const count = await countRecords(source, query)
        return out.one({ columns: ['count'] }, { count }, grouped(count))
      }
      const pages = queryRecords(source, query)
      if (projection) return out.pages(projection.layout, pages, projection.rowOf, most)
      return out.pages(recordsLayout(collection, flags.meta), pages, flags.meta ? metaRow : recordRow, most)
    })
  })
}

function project(
  fields: string,
  meta = false,
): { layout: Layout<Row & RecordId>; rowOf: (entry: LiveEntry) => Row & RecordId } {
  const extra = meta ? ['version', 'updatedAt', 'expiresAt'] : []
  // These names belong to the row. `record` and `raw` would make it look like a whole record to import.
  const taken = ['collection', 'rkey', 'record', 'raw', 'deleted', '__proto__', ...extra]
  const paths = fields
    .split(',')
    .map((field) => field.trim())
    .map((field) => ({ name: taken.includes(field) ? `record.${field}` : field, steps: parsePath(field) }))
  return {
    layout: {
      columns: ['collection', 'rkey', ...paths.map(({ name }) => name), ...extra],
      empty: 'No records.',
      next: afterHint,
    },
    rowOf(entry) {
      const row: Row & RecordId = splitKey(entry.key)!
      const record = decodeLoosely(entry.bytes)
      for (const { name, steps } of paths) row[name] = steps.reduce(pick, record) ?? null
      if (!record) row.reason = recordRow(entry).reason
      return meta ? Object.assign(row, metaOf(entry)) : row
    },
  }
}

/** As in filters, a step passes through an array to each of its elements, unless it is an index. */
function pick(value: Json | undefined, step: string): Json | undefined {
  if (typeof value !== 'object' || value === null) return undefined
  if (!Array.isArray(value)) return Object.hasOwn(value, step) ? value[step] : undefined
  return /^\d+$/.test(step) ? value[+step] : value.flatMap((element) => pick(element, step) ?? [])
}
