import { grouped, inert } from '../../base/wording.js'
import { type Cell, cellText, type Layout } from './layout.js'
import type { Screen } from './screen.js'

/** A cell's padding and the rule beside it. */
const GAP = 3
/** What free text keeps before other columns are cut. */
const LEAST_TEXT = 16

export function cellsOf<Row>(screen: Screen, layout: Layout<Row>): Cell<Row>[] {
  return (
    layout.table?.(screen) ??
    layout.columns.map((name) => ({ title: inert(name), text: (row) => cellText(row[name]) }))
  )
}

/** A cell as inert text on one line. */
export function textOf<Row>(screen: Screen, cell: Cell<Row>, row: Row): string {
  const text = cell.text(row) ?? ''
  if (typeof text === 'number') return cell.ungrouped ? String(text) : grouped(text)
  return inert(text.slice(0, 4 * screen.width).toWellFormed())
}

export interface Column<Row> {
  cell: Cell<Row>
  texts: string[]
  width: number
}

function columnsOf<Row>(screen: Screen, layout: Layout<Row>, rows: Row[]): Column<Row>[] {
  const columns = cellsOf(screen, layout).map((cell) => {
    const texts = rows.map((row) => textOf(screen, cell, row))
    return { cell, texts, width: Math.max(...[cell.title, ...texts].map((text) => screen.measure(text))) }
  })
  return columns.filter(({ cell, texts }) => !(cell.optional || cell.sparse) || texts.some(Boolean))
}

/** By how much the table is wider than the screen. */
export function excessOf<Row>(screen: Screen, columns: Column<Row>[]): number {
  return columns.reduce((sum, { width }) => sum + width + GAP, -1) - screen.width
}

/** Detail is shown only where it costs no text, so a wider window never shows less. */
export function fitColumns<Row>(screen: Screen, layout: Layout<Row>, rows: Row[]): Column<Row>[] {
  const detailed = columnsOf(screen, layout, rows)
  if (excessOf(screen, detailed) <= 0) return detailed
  const needed = detailed.filter(({ cell }) => !cell.optional)
  if (excessOf(screen, needed) <= 0) return needed

  const columns = columnsOf(screen.withoutTimes(), layout, rows).filter(({ cell }) => !cell.optional)
  const cuttable = columns.filter(({ cell }) => !cell.whole)
  const prose = cuttable.filter(({ texts }) =>
    texts.some((text) => text.length > LEAST_TEXT && text.includes(' ')),
  )
  // Free text gives way first, so that keys stay whole. Then the widest columns do.
  let excess = excessOf(screen, columns)
  excess = narrow(prose.length > 0 ? prose : cuttable.slice(-1), excess, LEAST_TEXT)
  narrow(cuttable, excess, cuttable.length < columns.length ? LEAST_TEXT : 2)
  return columns
}

/** Takes `excess` from the widest columns, down to `least`, and returns what is left of it. */
function narrow(columns: { width: number }[], excess: number, least: number): number {
  let left = excess
  for (; left > 0 && columns.length > 0; left--) {
    const widest = columns.reduce((a, b) => (b.width > a.width ? b : a))
    if (widest.width <= least) break
    widest.width--
  }
  return left
}
