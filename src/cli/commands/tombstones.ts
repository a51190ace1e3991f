import { deletedAt, type RepoEntry } from '../../repo/entry.js'
import { type RecordId, withId } from '../../repo/keys.js'
import { type ListRange, queryTombstones } from '../../repo/query/query.js'
import { pagingOptions } from '../flags/filters.js'
import { describeCommand } from '../flags/help.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import type { Layout } from '../output/layout.js'
import { afterHint, idCells, optionalTime } from '../output/records.js'
import type { Define } from '../runtime/context.js'
import { readRepo } from '../runtime/sources.js'

type Row = RecordId & { version: number | null; deletedAt: string | null }

const TOMBSTONES: Layout<Row> = {
  columns: ['collection', 'rkey', 'version', 'deletedAt'],
  table: (screen) => [
    ...idCells(),
    { title: 'version', text: (row) => row.version },
    { title: 'deleted', text: (row) => screen.when(row.deletedAt), tone: 'faint' },
  ],
  empty: 'No tombstones.',
  next: afterHint,
}

export const define: Define = (command, context) => {
  describeCommand(command, 'list what was deleted', ['tombstones app.bsky.feed.like']).argument(
    '[collection]',
  )
  sourceOptions(pagingOptions(command)).action(
    async (collection: string | undefined, flags: ListRange & SourceFlags) => {
      const most = flags.limit === undefined ? undefined : Infinity
      await readRepo(context, flags, (source) =>
        context.out.pages(TOMBSTONES, queryTombstones(source, { ...flags, collection }), rowOf, most),
      )
    },
  )
}

function rowOf(entry: RepoEntry): Row {
  return withId(entry.key, { version: entry.version, deletedAt: optionalTime(deletedAt(entry)) })
}
