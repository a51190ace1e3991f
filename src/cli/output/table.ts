import Table from 'cli-table3'
import { counted } from '../../base/wording.js'
import type { Output } from './output.js'
import type { Screen } from './screen.js'
import type { Cell, Listing, View } from './layout.js'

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

export class TableListing<Row> implements Listing<Row> {
  readonly #out: Output
  readonly #view: View<Row>
  readonly #most: number
  readonly #rows: Row[] = []
  #count = 0
  #last: Row | undefined
  #cut = false

  constructor(out: Output, view: View<Row>, most: number) {
    this.#out = out
    this.#view = view
    this.#most = most
  }

  add(rows: readonly Row[]): boolean {
    for (const row of rows) {
      if ((this.#cut = this.#count === this.#most)) break
      this.#count++
      if (this.#rows.push((this.#last = row)) === ROWS_PER_TABLE) this.#flush()
    }
    return !this.#cut
  }

  end(): void {
    this.#flush()
    const { empty = 'Nothing to show.', next } = this.#view
    if (this.#count === 0) this.#out.note(empty)
    if (!this.#cut) return
    const advice = next ? `\nNext: ${next(this.#last!)}` : ''
    this.#out.note(
      `Stopped after ${counted(this.#count, 'row')}. For all, pipe the output or add --format table.${advice}`,
    )
  }

  #flush(): void {
    const { screen } = this.#out
    if (this.#rows.length > 0) this.#out.write(draw(screen, screen.cellsOf(this.#view), this.#rows.splice(0)))
  }
}

function draw<Row>(screen: Screen, cells: Cell<Row>[], rows: Row[]): string {
  let columns = cells.map((cell) => {
    const texts = rows.map((row) => screen.textOf(cell, row))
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
