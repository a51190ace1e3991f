import { type CollectionStats, listCollections } from '../../repo/query/query.js'
import { explain, type SourceFlags, sourceOptions } from '../flags/options.js'
import type { View } from '../output/layout.js'
import type { Define } from '../program.js'
import { readRepo } from '../runtime/sources.js'

const COLLECTIONS: View<CollectionStats> = {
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
  explain(command, 'count the records of each collection', ['collections', 'collections --db alice.car'])
  sourceOptions(command).action(async (flags: SourceFlags) => {
    context.out.all(COLLECTIONS, await readRepo(context, flags, listCollections))
  })
}
