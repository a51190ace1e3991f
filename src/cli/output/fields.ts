import { needsCloserLook } from '../../atproto/value/decode.js'
import { recordRow, type Row } from '../../formats/json/rows.js'
import type { LiveEntry } from '../../repo/entry.js'
import { type RecordId, splitKey } from '../../repo/keys.js'
import { fieldPicker } from '../../repo/query/fields.js'
import type { Source } from '../../repo/source.js'
import { cellText, type Layout } from './layout.js'
import { afterHint, idCells, metaOf } from './records.js'

type FieldRow = Row & RecordId

/** These belong to the row. `record` and `raw` would make it look like a whole record to import. */
const TAKEN = ['collection', 'rkey', 'record', 'raw', 'deleted', '__proto__']

const isAddress = (field: string): boolean => field === '@uri' || field === '@url'

/** The rows of `list --fields`. `leading` are the columns that the caller adds. */
export function fieldRows(
  source: Pick<Source, 'head' | 'now'>,
  collection: string | undefined,
  fields: readonly string[],
  meta = false,
  leading: readonly string[] = [],
): { layout: Layout<FieldRow>; rowOf: (entry: LiveEntry) => FieldRow } {
  const extra = meta ? ['version', 'updatedAt', 'expiresAt'] : []
  const names = fields.map((field) =>
    [...TAKEN, ...leading, ...extra].includes(field) ? `record.${field}` : field,
  )
  const pick = fieldPicker(source, fields)
  return {
    layout: {
      columns: ['collection', 'rkey', ...names, ...extra],
      table: () => [
        // An address has the key in it.
        ...idCells<FieldRow>(collection).map((cell) => ({ ...cell, optional: names.some(isAddress) })),
        ...[...names, ...extra].map((title) => ({
          title,
          text: (row: FieldRow) => cellText(row[title]),
          whole: isAddress(title),
          ungrouped: true,
        })),
      ],
      empty: 'No records.',
      next: afterHint,
    },
    rowOf(entry) {
      const row: FieldRow = splitKey(entry.key)!
      const values = pick(entry)
      names.forEach((name, index) => (row[name] = values[index]))
      if (values.includes(null) && needsCloserLook(entry.bytes)) row.reason ??= recordRow(entry).reason
      return meta ? Object.assign(row, metaOf(entry)) : row
    },
  }
}
