import { recordRow } from '../../formats/json/rows.js'
import type { LiveEntry } from '../../repo/entry.js'
import type { NamedSource } from '../../repo/many/outcomes.js'
import { countRecords, type ListRange, type Query, queryRecords } from '../../repo/query/query.js'
import { NO_HEAD, type Source } from '../../repo/source.js'
import type { FilterFlags } from '../flags/filters.js'
import type { SourceFlags } from '../flags/source.js'
import { fieldRows } from '../output/fields.js'
import type { Layout } from '../output/layout.js'
import { metaRow, recordsLayout, showCount } from '../output/records.js'
import type { Context } from '../runtime/context.js'
import { askEach, forRepo, readQueryOfAll } from './read.js'
import { withDid } from './rows.js'

type Flags = FilterFlags & ListRange & SourceFlags & { count?: boolean; meta?: boolean }

/** The rows of one repo. All have the same layout. */
type RowsOf<Row> = (source: Pick<Source, 'head'>) => { layout: Layout<Row>; rowOf: (entry: LiveEntry) => Row }

/** One listing of all the repos in turn, so the limit and the count are of the whole. */
export function listAll(
  context: Context,
  name: string | undefined,
  flags: Flags,
  fields: string[] | undefined,
): Promise<void> {
  const { meta, reverse, limit } = flags
  return readQueryOfAll(context, name, flags, async (found, filters) => {
    const { collection } = filters
    const repos = reverse ? found.toReversed() : found
    const query = { ...filters, reverse, limit }
    if (flags.count) return printCount(context, repos, query)
    if (fields) {
      return printRows(context, repos, query, (source) =>
        fieldRows(source, collection, fields, meta, ['did']),
      )
    }
    const rows = { layout: recordsLayout(collection, meta), rowOf: meta ? metaRow : recordRow }
    return printRows(context, repos, query, () => rows)
  })
}

async function printCount(context: Context, repos: NamedSource[], query: Query): Promise<boolean> {
  let count = 0
  await askEach(context, repos, async (source) => {
    count += await countRecords(source, forRepo(source, query))
  })
  showCount(context.out, Math.min(count, query.limit || Infinity))
  return count > 0
}

async function printRows<Row extends object>(
  context: Context,
  repos: NamedSource[],
  query: Query,
  rowsOf: RowsOf<Row>,
): Promise<boolean> {
  const { out } = context
  const listing = out.listing(withDid(rowsOf({ head: NO_HEAD }).layout), out.rowsFor(query.limit))
  let count = 0
  let wantsMore = true

  function* whileWanted(): Generator<NamedSource> {
    for (const repo of repos) if (wantsMore) yield repo
  }

  await askEach(context, whileWanted(), async (source) => {
    if (!wantsMore) return
    const { rowOf } = rowsOf(source)
    const { did } = source.head
    const limit = query.limit && query.limit - count
    for await (const page of queryRecords(source, { ...forRepo(source, query), limit })) {
      count += page.length
      wantsMore = listing.add(page.map((entry) => ({ did, ...rowOf(entry) }))) && count !== query.limit
      if (!wantsMore) return
    }
  })
  listing.end()
  return count > 0
}
