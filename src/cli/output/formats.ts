import { JsonText, type Row, rowToJson, valueToJson } from '../../snapshot/rows.js'
import { inert } from '../../wording.js'
import type { View } from './view.js'

export const FORMATS = ['table', 'tsv', 'csv', 'json', 'ndjson'] as const
export type Format = (typeof FORMATS)[number]

/** The text of a listing in a format for programs. */
export interface Layout<R> {
  header: string
  line: (row: R) => string
}

export function layoutOf<R extends object>(
  format: Exclude<Format, 'table'>,
  { columns, fallback }: View<R>,
): Layout<R> {
  if (format === 'json' || format === 'ndjson') return { header: '', line: (row) => rowToJson(row as Row) }
  const [cell, separator] = format === 'tsv' ? [tsvCell, '\t'] : [csvCell, ',']
  return {
    header: format === 'csv' ? `${columns.map(csvCell).join(',')}\n` : '',
    line: (row) => columns.map((column) => cell(row[column] ?? fallback?.(row, column))).join(separator),
  }
}

/** Text has its backslashes and control characters escaped. JSON has none of the latter, and stays as it is. */
function tsvCell(value: unknown): string {
  if (typeof value !== 'string') return value == null ? '' : valueToJson(value)
  return /^[ -[\]-~]*$/.test(value) ? value : inert(value.replaceAll('\\', '\\\\'))
}

function csvCell(value: unknown): string {
  if (value == null) return ''
  const isText = typeof value === 'string'
  let text = isText
    ? value.replace(/[^\n]+/g, inert)
    : value instanceof JsonText
      ? value.text
      : valueToJson(value)
  // A spreadsheet would run text that starts like a formula.
  if (isText && /^\s*[=+\-@]/.test(text)) text = `'${text}`
  if (/[",;\n]/.test(text)) text = `"${text.replaceAll('"', '""')}"`
  return text
}
