import { deletedAt, type RepoEntry } from '../../repo/entry.js'
import { type RecordId, withId } from '../../repo/keys.js'
import { type Listing, queryTombstones } from '../../repo/query/query.js'
import { explain, pagingOptions, type SourceFlags, sourceOptions } from '../flags/options.js'
import { afterHint, idCells, optionalTime } from '../output/records.js'
import type { View } from '../output/layout.js'
import type { Define } from '../program.js'
import { readRepo } from '../runtime/sources.js'

type Row = RecordId & { version: number | null; deletedAt: string | null }

const TOMBSTONES: View<Row> = {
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
  explain(command, 'list what was deleted', ['tombstones app.bsky.feed.like']).argument('[collection]')
  sourceOptions(pagingOptions(command)).action(
    async (collection: string | undefined, flags: Listing & SourceFlags) => {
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
