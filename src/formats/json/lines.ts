import type { Block } from '../../atproto/car/blocks.js'
import { CID_BYTES } from '../../atproto/cid.js'
import { ByteWriter } from '../../atproto/value/byte-writer.js'
import { inParallel } from '../../base/in-parallel.js'
import { prepareThread } from '../../base/second-thread.js'
import type { RepoEntry } from '../../repo/entry.js'
import { type LineFormat, type PackedPage, PLAIN_LINES } from './plain-lines.js'

export interface LineStyle<Entry> {
  format: LineFormat
  /** Writes any entry, without the end of its line. Plain records get the same text by a faster way. */
  write(out: ByteWriter, entry: Entry): void
  /** What `write` puts after the `record` of an entry that does not expire, if anything. */
  tailOf?(entry: Entry): string
}

// A second thread is started at the first of these parts, and is ready by the second.
const LONG = 8
const SHARED = 20
const PART_BYTES = 2 ** 18

/** A line for each entry, a page at a time and in order. The caller may keep what it is given. */
export async function* entryLines<Entry extends RepoEntry>(
  pages: AsyncIterable<Entry[]>,
  style: LineStyle<Entry>,
): AsyncGenerator<Buffer> {
  const waiting: Entry[][] = []
  async function* packed(): AsyncGenerator<PackedPage | undefined> {
    let count = 0
    for await (const page of pages) {
      for (const part of inParts(page)) {
        if (++count === LONG) prepareThread()
        waiting.push(part)
        yield pack(part, style)
      }
    }
  }
  for await (const lines of inParallel(PLAIN_LINES, style.format, packed(), SHARED)) {
    const page = waiting.shift()!
    yield lines ? Buffer.from(lines.buffer) : linesOneByOne(page, style)
  }
}

/** Several are under way at once and each is copied, so a page of large records is cut up. */
function* inParts<Entry extends RepoEntry>(page: Entry[]): Generator<Entry[]> {
  let start = 0
  let bytes = 0
  for (let index = 0; index < page.length; index++) {
    bytes += page[index].bytes?.length ?? 0
    if (bytes < PART_BYTES && index < page.length - 1) continue
    yield page.slice(start, index + 1)
    start = index + 1
    bytes = 0
  }
}

function linesOneByOne<Entry>(page: Entry[], style: LineStyle<Entry>): Buffer {
  const out = new ByteWriter()
  for (const entry of page) {
    style.write(out, entry)
    out.latin1('\n')
  }
  return out.view()
}

/** Lines of printable ASCII without a quote or a backslash. */
const PLAIN_KEYS = /^[\n !#-[\]-~]*$/

/** Undefined unless all are records that last, under plain keys. An entry of a CAR has its `block`. */
function pack<Entry extends RepoEntry & { block?: Block }>(
  page: Entry[],
  style: LineStyle<Entry>,
): PackedPage | undefined {
  const hasCids = page.every((entry) => entry.block !== undefined)
  const ends = new Int32Array(page.length)
  let size = 0
  for (let index = 0; index < page.length; index++) {
    const { key, bytes, expiresAt } = page[index]
    if (bytes === null || expiresAt !== null || key.includes('\n')) return undefined
    size += hasCids ? CID_BYTES + bytes.length : bytes.length
    ends[index] = size
  }
  const keys = `${page.map((entry) => entry.key).join('\n')}\n`
  if (!PLAIN_KEYS.test(keys)) return undefined

  const records = Buffer.allocUnsafeSlow(size)
  let at = 0
  for (let index = 0; index < page.length; at = ends[index++]) {
    const entry = page[index]
    records.set(hasCids ? entry.block!.withCid() : entry.bytes!, at)
  }
  const tails = style.tailOf && page.map((entry) => style.tailOf!(entry))
  return { keys, records, ends, hasCids, tails }
}
