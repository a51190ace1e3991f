import { toBase64 } from '../../atproto/value/decode.js'
import { inert } from '../../base/wording.js'
import { JsonText, type Row } from '../../formats/json/rows.js'
import { columnsOf } from '../../formats/sqlite/tables.js'
import type { SqlQuery } from '../../inspect/sql/query.js'
import type { SqlRow, SqlValue } from '../../inspect/sql/values.js'
import { type Cell, cellText, type Layout } from './layout.js'
import type { Output } from './output.js'

export function showSqlRows(out: Output, query: SqlQuery): void {
  const listing = out.listing(layoutOf(query.columns))
  for (const page of query.pages()) {
    if (!listing.add(page.map((row) => printable(row, query)))) break
  }
  listing.end()
}

/** In a table of `select * from records`, these would leave the record no room. */
const DETAIL = ['did', 'uri', 'cid']

function layoutOf(columns: string[]): Layout<Row> {
  const isWholeTable = columns.join() === columnsOf('records').join()
  const cellOf = (name: string): Cell<Row> => ({
    title: inert(name),
    text: (row) => cellText(row[name]),
    ungrouped: true,
    optional: isWholeTable && DETAIL.includes(name),
  })
  return { columns, table: () => columns.map(cellOf), empty: 'No rows.' }
}

function printable(row: SqlRow, { columns, recordColumns }: SqlQuery): Row {
  const printed: Row = row
  for (const column of columns) {
    const value = row[column]
    printed[column] = recordColumns.includes(column) && isRecordJson(value) ? asJson(value) : forJson(value)
  }
  return printed
}

/** A UNION can put any value in the column. */
function isRecordJson(value: SqlValue): value is string {
  if (typeof value !== 'string' || !value.startsWith('{') || inert(value) !== value) return false
  try {
    JSON.parse(value)
    return true
  } catch {
    return false
  }
}

/** What `JSON.stringify` would refuse or lose is spelled out. SQLite writes infinity the same way. */
function forJson(value: SqlValue): unknown {
  if (value instanceof Uint8Array) return { $bytes: toBase64(value) }
  if (typeof value === 'bigint') return asJson(String(value))
  if (value === Infinity || value === -Infinity) return asJson(value > 0 ? '9e999' : '-9e999')
  return value
}

function asJson(text: string): JsonText {
  return new JsonText(Buffer.from(text))
}
