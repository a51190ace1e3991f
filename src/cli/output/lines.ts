import { entryLines } from '../../formats/json/lines.js'
import type { LineFormat } from '../../formats/json/plain-lines.js'
import { recordRow } from '../../formats/json/rows.js'
import type { LiveEntry } from '../../repo/entry.js'
import { collectionPrefix } from '../../repo/keys.js'
import { compileFilters } from '../../repo/query/filter.js'
import { type Query, queryRecords } from '../../repo/query/query.js'
import type { Source } from '../../repo/source.js'
import { rowWriter } from './formats.js'
import type { Output } from './output.js'
import { recordsLayout } from './records.js'

/** Prints whole records as `Output.pages` would, and for a long listing twice as fast. Tells whether there were any. */
export async function printLines(
  out: Output,
  format: LineFormat,
  source: Source,
  query: Query,
): Promise<boolean> {
  const writeRow = rowWriter(format, recordsLayout(undefined))
  const linesOf = (pages: AsyncIterable<LiveEntry[]>): AsyncIterable<Uint8Array> =>
    entryLines(pages, { format, write: (line, entry) => writeRow(line, recordRow(entry)) })
  const { collection, after, reverse, limit } = query
  const prefix = collection === undefined ? '' : collectionPrefix(collection)
  const wantsAll = !after && !reverse && !limit && !compileFilters(query)
  const lines =
    wantsAll && source.lines
      ? source.lines({ format, prefix, linesOf })
      : linesOf(queryRecords(source, query))
  let found = false
  for await (const piece of lines) {
    found ||= piece.length > 0
    out.write(piece)
  }
  return found
}
