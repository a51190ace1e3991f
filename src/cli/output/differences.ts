import { decodeRecord } from '../../atproto/value/decode.js'
import { grouped, inert } from '../../base/wording.js'
import { fieldChanges } from '../../inspect/field-diff.js'
import type { Difference } from '../../repo/change.js'
import { cidOfEntry, cidOrNull, isLive } from '../../repo/entry.js'
import { type RecordId, splitKey } from '../../repo/keys.js'
import type { Layout, Listing } from './layout.js'
import type { Output } from './output.js'
import { idCells, preview } from './records.js'
import type { Screen, Tone } from './screen.js'

export type DifferenceRow = RecordId & {
  action: Difference['action']
  oldCid: string | null
  newCid: string | null
}

const MARKS: Record<Difference['action'], [string, Tone]> = {
  create: ['+', 'good'],
  update: ['~', 'changed'],
  delete: ['-', 'bad'],
  missing: ['?', 'faint'],
}

export const DIFFERENCES: Layout<DifferenceRow> = {
  columns: ['action', 'collection', 'rkey', 'oldCid', 'newCid'],
  table: () => [
    { title: 'action', text: (row) => row.action, tone: (row) => MARKS[row.action][1] },
    ...idCells(),
    { title: 'new cid', text: (row) => row.newCid, tone: 'faint', optional: true },
  ],
}

export function rowOfCids(
  action: Difference['action'],
  key: string,
  before: string,
  after: string,
): DifferenceRow {
  const { collection, rkey } = splitKey(key)!
  return { action, collection, rkey, oldCid: cidOrNull(before), newCid: cidOrNull(after) }
}

export function differenceRow({ action, key, before, after }: Difference): DifferenceRow {
  return rowOfCids(action, key, cidOfEntry(before), cidOfEntry(after))
}

/** Rows for a program. A person gets a line for each record, and for an update one for each field. */
export function showDifferences(out: Output, most = out.screenful): Listing<Difference> {
  if (!out.isForPerson) {
    const rows = out.listing(DIFFERENCES)
    return { add: (page) => rows.add(page.map(differenceRow)), end: () => rows.end() }
  }
  let count = 0
  return {
    add(page) {
      for (const difference of page) if (count++ < most) out.write(describe(out.screen, difference))
      return true
    },
    end() {
      const advice = most === out.screenful ? ' For all, pipe the output or add --format table.' : ''
      if (count > most) out.note(`… and ${grouped(count - most)} more.${advice}`)
    },
  }
}

function describe(screen: Screen, difference: Difference): string {
  const { action, key, before, after } = difference
  const [mark, tone] = MARKS[action]
  const title = inert(`${mark} ${key}${action === 'missing' ? ' (missing)' : ''}`)
  if (action !== 'update') {
    const room = screen.width - screen.measure(title) - 2
    const entry = isLive(after) ? after : before
    const gist =
      room > 8 ? screen.fit(inert(preview(decodeRecord(entry!.bytes!)).slice(0, 4 * room)), room) : ''
    return `${screen.paint(tone, title)}  ${screen.paint('faint', gist)}\n`
  }
  const lines = fieldChanges(difference).flatMap(({ path, before, after }) => [
    ...(before === undefined
      ? []
      : [screen.paint('bad', inert(`    - ${path}: ${JSON.stringify(before).slice(0, 1000)}`))]),
    ...(after === undefined
      ? []
      : [screen.paint('good', inert(`    + ${path}: ${JSON.stringify(after).slice(0, 1000)}`))]),
  ])
  return `${[screen.paint(tone, title), ...lines].join('\n')}\n`
}
