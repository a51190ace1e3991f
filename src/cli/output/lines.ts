import { entryLines } from '../../formats/json/lines.js'
import type { LineFormat } from '../../formats/json/plain-lines.js'
import { recordRow } from '../../formats/json/rows.js'
import type { LiveEntry } from '../../repo/entry.js'
import { rowWriter } from './formats.js'
import type { Output } from './output.js'
import { recordsLayout } from './records.js'

/** Prints whole records as `Output.pages` would, and for a long listing twice as fast. Tells whether there were any. */
export async function printLines(
  out: Output,
  format: LineFormat,
  pages: AsyncIterable<LiveEntry[]>,
): Promise<boolean> {
  const writeRow = rowWriter(format, recordsLayout(undefined))
  const lines = entryLines(pages, { format, write: (line, entry) => writeRow(line, recordRow(entry)) })
  let found = false
  for await (const piece of lines) {
    found ||= piece.length > 0
    out.write(piece)
  }
  return found
}
