import type { BlockStore, SharedBlocks } from '../../atproto/car/blocks.js'
import { IndexedBlocks } from '../../atproto/car/indexed-blocks.js'
import { inParallel, type Job } from '../../base/in-parallel.js'
import { PAGE } from '../../base/limits.js'
import type { LineRequest } from '../../repo/source.js'
import { type LineFormat, LineWriter } from '../json/plain-lines.js'
import { TreeEntries } from './entries.js'
import { KeyReader, readRun, type RecordList, type Run } from './record-list.js'
import { MANY_BYTES } from './survey.js'

/** Where blocks are larger than this on average, the lines of a run would seldom fit in a page. */
const SMALL_BLOCK_BYTES = PAGE.bytes / PAGE.entries / 4

/** Gives no lines for a run with an unusual key, an odd record, or more bytes than a page holds. */
export const RUN_LINES: Job<{ format: LineFormat; shared: SharedBlocks }, Run, Uint8Array | undefined> = {
  name: 'run lines',
  start({ format, shared }) {
    const blocks = IndexedBlocks.fromShared(shared)
    const writer = new LineWriter(format)
    const keys = new KeyReader()
    return (run) => (run.collection === null ? undefined : writeRun(run, blocks, keys, writer))
  },
}

function writeRun(run: Run, blocks: BlockStore, keys: KeyReader, writer: LineWriter): Uint8Array | undefined {
  blocks.prefetch?.(run.blocks)
  keys.begin(run)
  writer.clear()
  for (let index = 0; index < run.blocks.length; index++) {
    keys.next()
    writer.begin(keys.bytes, 0)
    if (!writer.finish(blocks.load(run.blocks[index]), true) || writer.size > PAGE.bytes) return undefined
  }
  return writer.lines()
}

/**
 * The lines of the records under a prefix, in key order. Each thread reads the blocks where they lie, so no
 * entry is made and no record is copied. Records that need more care go to `linesOf`.
 */
export async function* treeLines(
  blocks: BlockStore,
  records: RecordList,
  { format, prefix, linesOf }: LineRequest,
): AsyncGenerator<Uint8Array> {
  const entries = new TreeEntries(blocks, null)
  const shared = blocks.share?.()
  if (!shared || shared.byteLength > shared.size * SMALL_BLOCK_BYTES) {
    yield* linesOf(entries.pages(records, { prefix }))
    return
  }
  const runs = records.runs.filter((run) => run.collection === null || run.first.startsWith(prefix))
  const alone = shared.byteLength < MANY_BYTES ? Infinity : 1
  let index = 0
  for await (const lines of inParallel(RUN_LINES, { format, shared }, runs, alone)) {
    const run = runs[index++]
    blocks.checkUnchanged?.()
    if (lines) yield lines
    else yield* linesOf(entries.pagesOf([readRun(run).filter(({ key }) => key.startsWith(prefix))]))
  }
}
