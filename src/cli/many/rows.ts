import { cellsOf } from '../output/columns.js'
import type { Layout } from '../output/layout.js'

export type WithDid<Row> = Row & { did: string | null }

/** The same rows, led by the DID of their repo. */
export function withDid<Row>(layout: Layout<Row>): Layout<WithDid<Row>> {
  return {
    ...layout,
    columns: ['did', ...layout.columns],
    table: (screen) => [{ title: 'did', text: (row) => row.did, tone: 'faint' }, ...cellsOf(screen, layout)],
    // A key alone is no place among many repos.
    next: undefined,
  }
}
