// `count`, `collections`, `info` and `sql` of many repos.

import { countBy, type CountRow, Tally } from '../../inspect/count/tally.js'
import { type Info, infoOf } from '../../inspect/info.js'
import type { SqlQuery } from '../../inspect/sql/query.js'
import { type CollectionStats, listCollections } from '../../repo/query/collections.js'
import { countRecords, type Query } from '../../repo/query/query.js'
import type { Source } from '../../repo/source.js'
import type { FilterFlags } from '../flags/filters.js'
import type { AllFlag } from '../flags/many.js'
import type { SourceFlags } from '../flags/source.js'
import { cellText, type Layout } from '../output/layout.js'
import type { Context } from '../runtime/context.js'
import { type RepoRow, repoRow } from './failures.js'
import { askEach, forRepo, noteWhyAllEmpty, readEach, readQueryOfAll } from './read.js'
import { withAllRepos, withRepos } from './repos.js'
import { withDid, type WithDid } from './rows.js'

type CountFlags = FilterFlags & SourceFlags & { by?: string; limit?: number }
type Counted = Partial<CountRow>

/** Each repo is counted by itself, so the limit is of its rows. */
export function countAll(context: Context, name: string | undefined, flags: CountFlags): Promise<void> {
  const { out } = context
  const { by, limit } = flags
  // A mistake in it is no failure of any repo.
  if (by !== undefined) new Tally({ by })
  const layout: Layout<Counted> = {
    columns: by === undefined ? ['count'] : ['value', 'count'],
    table: () => [
      ...(by === undefined ? [] : [{ title: by, text: (row: Counted) => cellText(row.value ?? '(none)') }]),
      { title: 'count', text: (row) => row.count },
    ],
    empty: 'No records.',
  }
  return readQueryOfAll(context, name, flags, async (repos, query) => {
    const rows: WithDid<Counted>[] = []
    await askEach(context, repos, async (source) => {
      const counts = await countsOf(source, forRepo(source, query), by)
      for (const row of counts.slice(0, limit || undefined)) rows.push({ did: source.head.did, ...row })
    })
    out.all(withDid(layout), rows, out.rowsFor(limit))
    return rows.some(({ count }) => count)
  })
}

async function countsOf(source: Source, query: Query, by: string | undefined): Promise<Counted[]> {
  if (by === undefined) return [{ count: await countRecords(source, query) }]
  return countBy(source, { ...query, by })
}

export function showAllCollections(
  context: Context,
  flags: SourceFlags,
  layout: Layout<CollectionStats>,
): Promise<void> {
  return withAllRepos(context, flags, async (repos) => {
    const rows: WithDid<CollectionStats>[] = []
    await askEach(context, repos, async (source) => {
      for (const row of await listCollections(source)) rows.push({ did: source.head.did, ...row })
    })
    context.out.all(withDid(layout), rows)
  })
}

export function addAllRepos(context: Context, flags: SourceFlags, query: SqlQuery): Promise<void> {
  return withAllRepos(context, flags, async (repos) => {
    await askEach(context, repos, (source) => query.add(source))
    for (const collection of query.collections) await noteWhyAllEmpty(context, repos, { collection })
  })
}

export async function showInfoOfMany(
  context: Context,
  locations: string[],
  flags: SourceFlags & AllFlag,
  { columns }: Layout<Info>,
): Promise<void> {
  const outcomes = await withRepos(context, locations, flags, (repos) => readEach(context, repos, infoOf))
  const layout: Layout<RepoRow<Info>> = {
    columns: ['name', ...columns],
    table: (screen) => [
      { title: 'name', text: (row) => row.name, tone: 'name' },
      { title: 'did', text: ({ name, did }) => (did === name ? null : did), optional: true },
      { title: 'rev', text: (row) => row.rev, tone: 'faint', optional: true },
      { title: 'records', text: (row) => row.records },
      { title: 'size', text: ({ bytes }) => (bytes === undefined ? null : screen.bytes(bytes)) },
      { title: 'proven', text: ({ error, proven }) => (error ? 'unreadable' : proven ? 'yes' : 'no') },
    ],
    empty: 'No repos.',
  }
  const rows = outcomes.map((outcome) => repoRow(outcome, (info) => info))
  context.out.all(layout, rows)
}
