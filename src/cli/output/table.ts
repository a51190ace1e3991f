import Table from 'cli-table3'
import { counted } from '../../base/wording.js'
import { cellsOf, type Column, excessOf, fitColumns, textOf } from './columns.js'
import type { Layout, Listing } from './layout.js'
import type { Screen } from './screen.js'

/** cli-table3 takes quadratic time, so a long listing is a series of tables. */
const ROWS_PER_TABLE = 200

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
      this.#out.write(draw(screen, this.#layout, this.#rows.splice(0)))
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

function draw<Row>(screen: Screen, layout: Layout<Row>, rows: Row[]): string {
  const columns = fitColumns(screen, layout, rows)
  if (columns.length > 1 && excessOf(screen, columns) > 0) return drawStacked(screen, columns, rows)
  const table = new Table({
    head: columns.map(({ cell, width }) => screen.chalk.bold(screen.fit(cell.title, width))),
    colAligns: columns.map(({ cell, texts }) =>
      isNumeric(cell.text(rows[firstFilled(texts)])) ? 'right' : 'left',
    ),
    chars: { ...RULES, middle: screen.paint('faint', '│') },
    style: { head: [], border: [], compact: true },
  })
  rows.forEach((row, index) => {
    table.push(
      columns.map(({ cell: { tone }, texts, width }) =>
        screen.paint(typeof tone === 'function' ? tone(row) : tone, screen.fit(texts[index], width)),
      ),
    )
  })
  const [head, rule, ...body] = table.toString().split('\n')
  const lines = [head, screen.paint('faint', rule.slice(0, screen.width)), ...body]
  return `${lines.map((line) => line.trimEnd()).join('\n')}\n`
}

/** For columns that cannot stand side by side: a line for each cell, and a blank one between rows. */
function drawStacked<Row>(screen: Screen, columns: Column<Row>[], rows: Row[]): string {
  const blocks = rows.map((_, index) =>
    columns.map(({ cell, texts }) => {
      const line = cell.whole ? texts[index] : screen.fit(`${cell.title}: ${texts[index]}`, screen.width)
      return `${line}\n`
    }),
  )
  return blocks.map((lines) => `${lines.join('')}\n`).join('')
}

function firstFilled(texts: string[]): number {
  return Math.max(0, texts.findIndex(Boolean))
}

function isNumeric(text: unknown): boolean {
  return typeof text === 'number' || (typeof text === 'string' && /^[\d.]+ [kMG]?B$/.test(text))
}
