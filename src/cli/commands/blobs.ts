import { type BlobUse, listBlobs } from '../../repo/blobs/references.js'
import { describeCommand } from '../flags/help.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import type { Layout } from '../output/layout.js'
import type { Define } from '../runtime/context.js'
import { readSource, SOURCE_OR_DB } from '../runtime/sources.js'

const BLOBS: Layout<BlobUse> = {
  columns: ['cid', 'mimeType', 'size', 'legacy', 'records', 'held'],
  table: (screen) => [
    { title: 'cid', text: (blob) => blob.cid, tone: 'name', whole: true },
    { title: 'type', text: (blob) => blob.mimeType },
    { title: 'size', text: (blob) => (blob.legacy ? 'legacy' : screen.bytes(blob.size)) },
    { title: 'held', text: (blob) => (blob.held ? 'yes' : null), tone: 'good', sparse: true },
    {
      title: 'used by',
      text: ({ records }) => (records.length > 1 ? `${records.length}: ` : '') + records.join(', '),
    },
  ],
  empty: 'No record refers to a blob.',
}

export const define: Define = (command, context) => {
  describeCommand(command, 'list the blobs that records refer to, with those records', [
    'blobs --missing',
    'blobs alice.car --format csv',
  ])
    .argument('[source]', SOURCE_OR_DB)
    .option('--missing', 'only those that the store does not hold')
  sourceOptions(command).action(
    async (source: string | undefined, flags: SourceFlags & { missing?: boolean }) => {
      const blobs = await readSource(context, source, flags, (from) => listBlobs(from, flags))
      context.out.all(flags.missing ? { ...BLOBS, empty: 'No blob is missing.' } : BLOBS, blobs)
    },
  )
}
