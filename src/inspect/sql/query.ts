import type Database from 'better-sqlite3'
import { compareKeys } from '../../base/key-order.js'
import { PAGE } from '../../base/limits.js'
import { TableFiller } from '../../formats/sqlite/tables.js'
import { collectionPrefix } from '../../repo/keys.js'
import { asSource, type Source, type SourceOrRepo } from '../../repo/source.js'
import { eachOf, type Sources } from '../sources.js'
import { type Need, needsOf } from './needs.js'
import { explained, openTables, prepareQuery } from './statement.js'
import type { SqlParameters, SqlRow, SqlValue } from './values.js'

/** A query with a limit is tried as its table grows. At this rate, all the trials cost little more than the last. */
const TRIAL_GROWTH = 8

/** One query over any number of sources: `add` each in turn, read `pages`, then `close`. */
export class SqlQuery {
  /** The names of the result's columns. A name that is taken gets `:1`, `:2` and so on. */
  readonly columns: string[]
  /** Those of them that are the `record` column as it is. */
  readonly recordColumns: string[]
  readonly #needs: Need[]
  readonly #db: Database.Database
  readonly #statement: Database.Statement

  /** A mistake throws at once, before any source is read. */
  constructor(query: string, parameters: SqlParameters = {}) {
    this.#needs = needsOf(query, parameters)
    this.#db = openTables()
    this.#statement = prepareQuery(this.#db, query, parameters).raw().safeIntegers()
    const origins = this.#statement.columns()
    this.columns = distinct(origins.map(({ name }) => name))
    this.recordColumns = this.columns.filter((_, index) => origins[index].column === 'record')
  }

  /** The collections to which the query keeps, as far as it names them. */
  get collections(): string[] {
    return [...new Set(this.#needs.flatMap(({ collections = [] }) => collections))]
  }

  /** Copies what the query needs of a source, which may then be closed. If that fails, none of it is kept. */
  async add(from: SourceOrRepo): Promise<void> {
    this.#db.exec('BEGIN')
    try {
      await asSource(from, async (source) => {
        for (const need of this.#needs) await this.#copy(source, need)
      })
      explained(() => this.#db.exec('COMMIT'))
    } finally {
      if (this.#db.inTransaction) this.#db.exec('ROLLBACK')
    }
  }

  async #copy(source: Source, { table, columns, collections, limit }: Need): Promise<void> {
    const filler = new TableFiller(this.#db, table, columns)
    const origin = { did: source.head.did, now: source.now ?? Date.now() }
    const prefixes = collections?.map(collectionPrefix).sort(compareKeys) ?? ['']
    let copied = 0
    let nextTrial = limit ?? Infinity
    for (const prefix of prefixes) {
      for await (const page of source.pages({ prefix, only: table })) {
        explained(() => filler.add(page, origin))
        copied += page.length
        if (copied < nextTrial) continue
        if (this.#countRows() === limit) return
        nextTrial = copied * TRIAL_GROWTH
      }
    }
  }

  #countRows(): number {
    let count = 0
    for (const page of this.pages()) count += page.length
    return count
  }

  /** Runs the query. It holds the thread until it has a page of rows. */
  *pages(): Generator<SqlRow[]> {
    const rows = this.#statement.iterate() as Iterator<SqlValue[]>
    try {
      for (;;) {
        const page = explained(() => this.#nextPage(rows))
        if (page.length === 0) return
        yield page
      }
    } finally {
      rows.return?.()
    }
  }

  #nextPage(rows: Iterator<SqlValue[]>): SqlRow[] {
    const page: SqlRow[] = []
    let bytes = 0
    while (page.length < PAGE.entries && bytes < PAGE.bytes) {
      const next = rows.next()
      if (next.done) break
      for (const value of next.value) bytes += sizeOf(value)
      page.push(Object.fromEntries(next.value.map((value, index) => [this.columns[index], narrowed(value)])))
    }
    return page
  }

  close(): void {
    this.#db.close()
  }
}

/** The rows of one SQLite query over the tables `records` and `tombstones`, which hold all the sources. */
export async function* sql<Row = SqlRow>(
  sources: Sources,
  text: string,
  parameters: SqlParameters = {},
): AsyncGenerator<Row> {
  const query = new SqlQuery(text, parameters)
  try {
    for await (const source of eachOf(sources)) await query.add(source)
    for (const page of query.pages()) yield* page as Row[]
  } finally {
    query.close()
  }
}

function distinct(names: string[]): string[] {
  const taken = new Set<string>()
  for (const name of names) {
    let free = name
    for (let copy = 1; taken.has(free); copy++) free = `${name}:${copy}`
    taken.add(free)
  }
  return [...taken]
}

function sizeOf(value: SqlValue): number {
  return typeof value === 'string' || value instanceof Uint8Array ? value.length : 0
}

function narrowed(value: SqlValue): SqlValue {
  return typeof value === 'bigint' && Number.isSafeInteger(Number(value)) ? Number(value) : value
}
