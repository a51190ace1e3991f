import { type CollectionStats, listCollections } from '../../repo/query/collections.js'
import { describeCommand } from '../flags/help.js'
import { type AllFlag, allReposOption } from '../flags/many.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import type { Layout } from '../output/layout.js'
import type { Define } from '../runtime/context.js'
import { readRepo } from '../runtime/sources.js'

const COLLECTIONS: Layout<CollectionStats> = {
  columns: ['collection', 'records', 'tombstones', 'bytes'],
  table: (screen) => [
    { title: 'collection', text: (row) => row.collection, tone: 'name' },
    { title: 'records', text: (row) => row.records },
    { title: 'tombstones', text: (row) => row.tombstones },
    { title: 'size', text: (row) => screen.bytes(row.bytes) },
  ],
  empty: 'No collections.',
}

export const define: Define = (command, context) => {
  describeCommand(command, 'count the records of each collection', [
    'collections',
    'collections --db alice.car',
  ])
  sourceOptions(allReposOption(command)).action(async (flags: SourceFlags & AllFlag) => {
    if (flags.allRepos) {
      return (await import('../many/questions.js')).showAllCollections(context, flags, COLLECTIONS)
    }
    context.out.all(COLLECTIONS, await readRepo(context, flags, listCollections))
  })
}
