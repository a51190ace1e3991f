import { decodeRecord } from '../../atproto/value/decode.js'
import { type LiveEntry, type RepoEntry, tombstoneTime } from '../../repo/entry.js'
import { lastVersions } from '../../repo/history/replaced.js'
import { collectionPrefix, type RecordId, withId } from '../../repo/keys.js'
import { keyOfNamed } from '../../repo/query/names.js'
import { type ListRange, queryTombstones } from '../../repo/query/query.js'
import { pagingOptions } from '../flags/filters.js'
import { describeCommand } from '../flags/help.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import type { Layout } from '../output/layout.js'
import { afterHint, idCells, optionalTime, preview } from '../output/records.js'
import type { Define } from '../runtime/context.js'
import { readQuery } from '../runtime/query.js'

type Row = RecordId & { version: number | null; deletedAt: string | null }

const layout = (collection: string | undefined, texts?: Map<string, LiveEntry>): Layout<Row> => ({
  columns: ['collection', 'rkey', 'version', 'deletedAt'],
  table: (screen) => [
    ...idCells(collection),
    { title: 'version', text: (row) => row.version, optional: true },
    { title: 'deleted', text: (row) => screen.when(row.deletedAt), tone: 'faint' },
    {
      title: 'record',
      text: (row) => {
        const last = texts?.get(keyOfNamed(row))
        return last && preview(decodeRecord(last.bytes))
      },
      sparse: true,
    },
  ],
  empty: 'No tombstones.',
  next: afterHint,
})

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'list what was deleted',
    ['tombstones app.bsky.feed.like'],
    'A terminal also shows what each record said, while history has it.',
  ).argument('[collection]', 'its name, or the last segment of it')
  sourceOptions(pagingOptions(command)).action(
    async (name: string | undefined, flags: ListRange & SourceFlags) => {
      const { out } = context
      await readQuery(context, name, flags, async (source, range) => {
        const prefix = range.collection === undefined ? '' : collectionPrefix(range.collection)
        const texts = out.isForPerson
          ? await lastVersions(source, (key) => key.startsWith(prefix))
          : undefined
        const pages = queryTombstones(source, range)
        return out.pages(layout(range.collection, texts), pages, rowOf, out.rowsFor(flags.limit))
      })
    },
  )
}

function rowOf(entry: RepoEntry): Row {
  const deletedAt = optionalTime(tombstoneTime(entry) ?? entry.updatedAt)
  return withId(entry.key, { version: entry.version, deletedAt })
}
