import { JsonText } from '../../formats/json/rows.js'
import type { Screen, Tone } from './screen.js'

/** How the rows of a command are shown. JSON has every field of a row; the other formats have these. */
export interface Layout<Row> {
  /** For TSV and CSV, and for a table unless `table` is given. */
  columns: readonly (keyof Row & string)[]
  /** Stands in for the fields that a row lacks. */
  fallback?: (row: Row, column: string) => unknown
  table?: (screen: Screen) => Cell<Row>[]
  /** Said in place of a table with no rows. */
  empty?: string
  /** How to get the rows that follow this one, after a table that was cut short. */
  next?: (last: Row) => string
}

/** One column of a table for people. */
export interface Cell<Row> {
  title: string
  text: (row: Row) => string | number | null | undefined
  tone?: Tone | ((row: Row) => Tone | undefined)
  /** Shown only where no other cell is cut for it. */
  optional?: boolean
  /** Never cut, as half an address is of no use. */
  whole?: boolean
  /** Its numbers may be years or ids, so their digits are not grouped. */
  ungrouped?: boolean
  /** Shown only where some row has a value. */
  sparse?: boolean
}

/** Takes rows a page at a time. */
export interface Listing<Row> {
  /** False once no more rows are wanted. */
  add(rows: readonly Row[]): boolean
  end(): void
}

/** Any value of a row, for a table. */
export function cellText(value: unknown): string | number {
  if (typeof value === 'string' || typeof value === 'number') return value
  if (value instanceof JsonText) return value.text
  return value == null ? '' : JSON.stringify(value)
}
