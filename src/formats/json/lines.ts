import { ByteWriter } from '../../atproto/value/byte-writer.js'
import { isLive, type RepoEntry } from '../../repo/entry.js'
import { packRecords, workOnPages } from '../threads/packed-pages.js'
import { type LineFormat, PLAIN_LINES, type PlainPage } from './plain-lines.js'

export interface LineStyle<Entry> {
  format: LineFormat
  /** Writes any entry, without the end of its line. Plain records get the same text by a faster way. */
  write(out: ByteWriter, entry: Entry): void
  /** What `write` puts after the `record` of an entry that does not expire, if anything. */
  tailOf?(entry: Entry): string
}

/** A line for each entry, a page at a time and in order. The caller may keep what it is given. */
export async function* entryLines<Entry extends RepoEntry>(
  pages: AsyncIterable<Entry[]>,
  style: LineStyle<Entry>,
): AsyncGenerator<Buffer> {
  const pack = (part: Entry[]): PlainPage | undefined => packIfPlain(part, style)
  for await (const [part, lines] of workOnPages(pages, pack, PLAIN_LINES, style.format)) {
    yield lines ? Buffer.from(lines.buffer) : linesOneByOne(part, style)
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

/** Printable ASCII without a quote or a backslash, and the NUL that ends each key. */
const PLAIN_KEYS = /^[\0 !#-[\]-~]*$/

/** Undefined unless all are records that last, under plain keys. */
function packIfPlain<Entry extends RepoEntry>(part: Entry[], style: LineStyle<Entry>): PlainPage | undefined {
  const records = (part as RepoEntry[]).filter(isLive)
  if (records.length < part.length || records.some((entry) => entry.expiresAt !== null)) return undefined
  const packed = packRecords(records)
  if (!PLAIN_KEYS.test(packed.keys)) return undefined
  return { ...packed, tails: style.tailOf && part.map((entry) => style.tailOf!(entry)) }
}
