import Table from 'cli-table3'
import { counted, grouped, inert } from '../../base/wording.js'
import { JsonText } from '../../formats/json/rows.js'
import type { Cell, Layout, Listing } from './layout.js'
import type { Screen } from './screen.js'

/** cli-table3 takes quadratic time, so a long listing is a series of tables. */
const ROWS_PER_TABLE = 200
/** A cell's padding and the rule beside it. */
const GAP = 3
/** What free text must keep before an optional column gets room. */
const COMFORTABLE = 60
/** And what it keeps before other columns are cut. */
const LEAST_TEXT = 16

// There is no frame: terminals disagree on the width of some emoji, and a right edge would show it.
const RULES = Object.fromEntries(
  ['top', 'bottom', 'left', 'right'].flatMap((side) =>
    [side, `${side}-mid`, `${side}-left`, `${side}-right`].map((name) => [name, '']),
  ),
)

/** Where a table and the notes about it go. */
interface Printer {
  screen: Screen
  write(text: string): void
  note(message: string): void
}

export class TableListing<Row> implements Listing<Row> {
  readonly #out: Printer
  readonly #layout: Layout<Row>
  readonly #most: number
  readonly #rows: Row[] = []
  #count = 0
  #last: Row | undefined
  #cut = false

  constructor(out: Printer, layout: Layout<Row>, most: number) {
    this.#out = out
    this.#layout = layout
    this.#most = most
  }

  add(rows: readonly Row[]): boolean {
    for (const row of rows) {
      this.#cut = this.#count === this.#most
      if (this.#cut) break
      this.#count++
      this.#last = row
      this.#rows.push(row)
      if (this.#rows.length === ROWS_PER_TABLE) this.#flush()
    }
    return !this.#cut
  }

  end(): void {
    this.#flush()
    const { empty = 'Nothing to show.', next } = this.#layout
    if (this.#count === 0) this.#out.note(empty)
    if (!this.#cut) return
    const advice = next ? `\nNext: ${next(this.#last!)}` : ''
    this.#out.note(
      `Stopped after ${counted(this.#count, 'row')}. For all, pipe the output or add --format table.${advice}`,
    )
  }

  #flush(): void {
    const { screen } = this.#out
    if (this.#rows.length > 0) {
      this.#out.write(draw(screen, cellsOf(screen, this.#layout), this.#rows.splice(0)))
    }
  }
}

/** One row, with a line for each of its fields. */
export function drawFields<Row>(screen: Screen, layout: Layout<Row>, row: Row): string {
  const cells = cellsOf(screen, layout).filter((cell) => textOf(screen, cell, row) !== '')
  const width = Math.max(...cells.map(({ title }) => title.length))
  return cells
    .map((cell) => `${screen.paint('faint', cell.title.padEnd(width))}  ${textOf(screen, cell, row)}\n`)
    .join('')
}

function cellsOf<Row>(screen: Screen, layout: Layout<Row>): Cell<Row>[] {
  return (
    layout.table?.(screen) ??
    layout.columns.map((name) => ({ title: inert(name), text: (row) => plain(row[name]) }))
  )
}

function plain(value: unknown): string | number {
  if (typeof value === 'string' || typeof value === 'number') return value
  if (value instanceof JsonText) return value.text
  return value == null ? '' : JSON.stringify(value)
}

/** A cell as inert text on one line. */
function textOf<Row>(screen: Screen, cell: Cell<Row>, row: Row): string {
  const text = cell.text(row) ?? ''
  return typeof text === 'number' ? grouped(text) : inert(text.slice(0, 4 * screen.width).toWellFormed())
}

function draw<Row>(screen: Screen, cells: Cell<Row>[], rows: Row[]): string {
  let columns = cells.map((cell) => {
    const texts = rows.map((row) => textOf(screen, cell, row))
    return { cell, texts, width: Math.max(...[cell.title, ...texts].map((text) => screen.measure(text))) }
  })
  columns = columns.filter(({ cell, texts }) => !(cell.optional || cell.sparse) || texts.some(Boolean))
  const total = (cap: number): number =>
    columns.reduce((sum, { width }) => sum + Math.min(width, cap) + GAP, -1)
  if (total(COMFORTABLE) > screen.width) columns = columns.filter(({ cell }) => !cell.optional)
  // The last column is free text and gives way first, so that keys stay whole. Then the widest do.
  const last = columns[columns.length - 1]
  last.width = Math.min(last.width, Math.max(LEAST_TEXT, last.width - (total(Infinity) - screen.width)))
  let cap = screen.width
  while (cap > 2 && total(cap) > screen.width) cap--

  const table = new Table({
    head: columns.map(({ cell, width }) => screen.chalk.bold(screen.fit(cell.title, Math.min(width, cap)))),
    colAligns: columns.map(({ cell }) => (isNumeric(cell.text(rows[0])) ? 'right' : 'left')),
    chars: { ...RULES, middle: screen.paint('faint', '│') },
    style: { head: [], border: [], compact: true },
  })
  rows.forEach((row, index) => {
    table.push(
      columns.map(({ cell: { tone }, texts, width }) =>
        screen.paint(
          typeof tone === 'function' ? tone(row) : tone,
          screen.fit(texts[index], Math.min(width, cap)),
        ),
      ),
    )
  })
  const [head, rule, ...lines] = table.toString().split('\n')
  return `${[head, screen.paint('faint', rule.slice(0, screen.width)), ...lines].map((line) => line.trimEnd()).join('\n')}\n`
}

function isNumeric(text: unknown): boolean {
  return typeof text === 'number' || (typeof text === 'string' && /^[\d.]+ [kMG]?B$/.test(text))
}
