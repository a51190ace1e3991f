import { decodeRecord, type Json } from '../../atproto/value/decode.js'
import { grouped, inert } from '../../base/wording.js'
import { fieldChanges } from '../../inspect/field-diff.js'
import type { Difference } from '../../repo/change.js'
import { cidOfEntry, cidOrNull, isLive } from '../../repo/entry.js'
import type { RecalledDifference } from '../../repo/history/review.js'
import { type RecordId, splitKey } from '../../repo/keys.js'
import type { Format } from './formats.js'
import type { Layout, Listing } from './layout.js'
import type { Output } from './output.js'
import { idCells, preview } from './records.js'
import type { Screen, Tone } from './screen.js'

export type DifferenceRow = RecordId & {
  action: Difference['action']
  oldCid: string | null
  newCid: string | null
  /** A field lacks `old` or `new` where that side lacks it. Null if history no longer has a side. */
  changes?: { path: string; old?: Json; new?: Json }[] | null
  /** For a table alone. */
  text?: string
}

const MARKS: Record<Difference['action'], [string, Tone]> = {
  create: ['+', 'good'],
  update: ['~', 'changed'],
  delete: ['-', 'bad'],
  missing: ['?', 'faint'],
}

/** How much of a changed value a terminal gets. */
const LONGEST_VALUE = 1000
/** How many differences a question shows first. */
const SAMPLE = 5

export const DIFFERENCES: Layout<DifferenceRow> = {
  columns: ['action', 'collection', 'rkey', 'oldCid', 'newCid'],
  table: () => [
    { title: 'action', text: (row) => row.action, tone: (row) => MARKS[row.action][1] },
    ...idCells(),
    { title: 'record', text: (row) => row.text, sparse: true },
  ],
}

/** The row for a format: JSON has the changed fields, and a table the record's text. */
export function differenceRow(difference: RecalledDifference, format: Format): DifferenceRow {
  const { action, key, before, after, forgotten } = difference
  const { collection, rkey } = splitKey(key)!
  const oldCid = cidOrNull(forgotten?.before ?? cidOfEntry(before))
  const newCid = cidOrNull(forgotten?.after ?? cidOfEntry(after))
  const row: DifferenceRow = { action, collection, rkey, oldCid, newCid }
  if (format === 'table') row.text = textOf(difference)
  if (format !== 'json' && format !== 'ndjson') return row
  row.changes = forgotten
    ? null
    : fieldChanges(difference).map(({ path, before, after }) => ({ path, old: before, new: after }))
  return row
}

/** What the record says, or said before it was deleted; failing that, its CID. */
function textOf({ action, before, after, forgotten }: RecalledDifference): string {
  const side = action === 'create' || action === 'update' ? 'after' : 'before'
  const entry = { before, after }[side]
  return isLive(entry) ? preview(decodeRecord(entry.bytes)) : (forgotten?.[side] ?? '')
}

/** Rows for a program. A person gets a line for each record, and for an update one for each field. */
export function showDifferences(out: Output, most = out.screenful): Listing<RecalledDifference> {
  if (!out.isForPerson) {
    const rows = out.listing(DIFFERENCES)
    return {
      add: (page) => rows.add(page.map((difference) => differenceRow(difference, out.format))),
      end: () => rows.end(),
    }
  }
  const advice = most === out.screenful ? ' For all, pipe the output or add --format table.' : ''
  return firstOf(out, most, advice, (difference) => out.write(describe(out.screen, difference)))
}

/** The first few differences, to go before a question. They stay out of output that goes to a program. */
export function showSample(out: Output): Listing<RecalledDifference> {
  if (out.isForPerson) return showDifferences(out, SAMPLE)
  return firstOf(out, SAMPLE, '', (difference) =>
    out.note(`${titleOf(difference)}  ${textOf(difference).slice(0, 100).toWellFormed()}`),
  )
}

function firstOf<Item>(out: Output, most: number, advice: string, show: (item: Item) => void): Listing<Item> {
  let count = 0
  return {
    add(page) {
      page.slice(0, Math.max(0, most - count)).forEach(show)
      count += page.length
      return true
    },
    end() {
      if (count > most) out.note(`… and ${grouped(count - most)} more.${advice}`)
    },
  }
}

function titleOf({ action, key }: Difference): string {
  return inert(`${MARKS[action][0]} ${key}${action === 'missing' ? ' (missing)' : ''}`)
}

function describe(screen: Screen, difference: RecalledDifference): string {
  const title = titleOf(difference)
  const painted = screen.paint(MARKS[difference.action][1], title)
  if (difference.action === 'update' || difference.forgotten) {
    return [painted, ...describeFields(screen, difference), ''].join('\n')
  }
  const room = screen.width - screen.measure(title) - 2
  const gist = room > 8 ? screen.fit(inert(textOf(difference).slice(0, 4 * room)), room) : ''
  return `${painted}  ${screen.paint('faint', gist)}\n`
}

function describeFields(screen: Screen, difference: RecalledDifference): string[] {
  const line = (mark: '-' | '+', text: string): string =>
    screen.paint(mark === '-' ? 'bad' : 'good', inert(`    ${mark} ${text}`))
  const { forgotten } = difference
  const lines = forgotten?.before ? [line('-', forgotten.before)] : []
  for (const { path, before, after } of fieldChanges(difference)) {
    if (before !== undefined) lines.push(line('-', `${path}: ${valueText(before)}`))
    if (after !== undefined) lines.push(line('+', `${path}: ${valueText(after)}`))
  }
  return forgotten?.after ? [...lines, line('+', forgotten.after)] : lines
}

function valueText(value: Json): string {
  const text = JSON.stringify(value)
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE).toWellFormed()}…` : text
}
