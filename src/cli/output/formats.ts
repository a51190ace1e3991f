import type { ByteWriter } from '../../atproto/value/byte-writer.js'
import { inert } from '../../base/wording.js'
import { JsonText, type Row, writeJson, writeRow } from '../../formats/json/rows.js'
import type { Layout } from './layout.js'

export const FORMATS = ['table', 'tsv', 'csv', 'json', 'ndjson'] as const
export type Format = (typeof FORMATS)[number]

/** Writes one row of a format for programs, without the end of its line. */
export function rowWriter<R extends object>(
  format: Exclude<Format, 'table'>,
  { columns, fallback }: Layout<R>,
): (out: ByteWriter, row: R) => void {
  if (format === 'json' || format === 'ndjson') return (out, row) => writeRow(out, row as Row)
  return (out, row) =>
    columns.forEach((column, index) => {
      const value = row[column] ?? fallback?.(row, column)
      if (index > 0) out.latin1(format === 'tsv' ? '\t' : ',')
      if (value == null) return
      if (format === 'tsv') writeTsvCell(out, value)
      else out.text(csvCell(value))
    })
}

/** A name such as `@uri` is no formula that could do anything, and a program looks for it as it is. */
export function csvHeader(columns: readonly string[]): string {
  const cells = columns.map((name) => (/^@[a-z]+$/.test(name) ? name : csvCell(name)))
  return `${cells.join(',')}\n`
}

/** Text has its backslashes and control characters escaped. JSON has none of the latter, and stays as it is. */
function writeTsvCell(out: ByteWriter, value: unknown): void {
  if (typeof value !== 'string') writeJson(out, value)
  else if (!out.plain(value)) out.text(inert(value.replaceAll('\\', '\\\\')))
}

function csvCell(value: unknown): string {
  const isText = typeof value === 'string'
  let text = isText ? value.replace(/[^\n]+/g, inert) : jsonOf(value)
  // A spreadsheet would run text that starts like a formula.
  if (isText && /^\s*[=+\-@]/.test(text)) text = `'${text}`
  if (/[",;\n]/.test(text)) text = `"${text.replaceAll('"', '""')}"`
  return text
}

function jsonOf(value: unknown): string {
  return value instanceof JsonText ? value.text : inert(JSON.stringify(value))
}
