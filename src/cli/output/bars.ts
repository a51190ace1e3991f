import { grouped, inert } from '../../base/wording.js'
import type { CountRow } from '../../inspect/count/tally.js'
import type { Cell, Layout } from './layout.js'
import type { Screen } from './screen.js'

const EIGHTHS = ['', '▏', '▎', '▍', '▌', '▋', '▊', '▉']
/** The padding of three cells, and the rules between them. */
const FRAME = 8
/** What the bars keep beside long values. */
const SHORTEST_BAR = 8

/** Counts, with a bar for each in a table. `title` names the values. */
export function countsLayout(title: string, rows: readonly CountRow[]): Layout<CountRow> {
  return {
    columns: ['value', 'count'],
    table: (screen) => barCells(screen, title, rows),
    empty: 'No records.',
  }
}

function barCells(screen: Screen, title: string, rows: readonly CountRow[]): Cell<CountRow>[] {
  const most = rows.reduce((most, { count }) => Math.max(most, count), 0)
  const room = screen.width - FRAME - Math.max('count'.length, grouped(most).length)
  const longest = rows.reduce(
    (width, row) => Math.max(width, screen.measure(labelOf(row))),
    screen.measure(title),
  )
  const labelWidth = Math.min(longest, room - SHORTEST_BAR)
  return [
    {
      title: screen.fit(title, labelWidth),
      text: (row) => screen.fit(labelOf(row), labelWidth),
      tone: ({ value }) => (value === null ? 'faint' : undefined),
    },
    { title: 'count', text: (row) => row.count },
    { title: '', text: (row) => bar(row.count / most, room - labelWidth), tone: 'name' },
  ]
}

function labelOf({ value }: CountRow): string {
  if (value === '') return '""'
  return value === null ? '(none)' : inert(String(value).slice(0, 1000))
}

/** Any share above nothing shows. */
function bar(share: number, width: number): string {
  const eighths = Math.ceil(share * width * 8)
  return '█'.repeat(eighths >> 3) + EIGHTHS[eighths & 7]
}
