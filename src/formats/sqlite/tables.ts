// A repo as two SQL tables: what `sql` queries, and what an export to SQLite holds.

import type Database from 'better-sqlite3'
import { toJson } from '../../atproto/value/decode.js'
import { cidOfEntry, type LiveEntry, type RepoEntry, tombstoneTime } from '../../repo/entry.js'
import { recordTime } from '../../repo/query/dates.js'

/** What all the rows of one source share. */
export interface Origin {
  did: string | null
  now: number
}

type Column = (entry: RepoEntry, origin: Origin) => string | null

const KEY_COLUMNS: Record<string, Column> = {
  did: (_, { did }) => did,
  collection: ({ key }) => key.slice(0, key.indexOf('/')),
  rkey: ({ key }) => key.slice(key.indexOf('/') + 1),
}

const TABLES: Record<'records' | 'tombstones', Record<string, Column>> = {
  records: {
    ...KEY_COLUMNS,
    uri: ({ key }, { did }) => (did === null ? null : `at://${did}/${key}`),
    cid: cidOfEntry,
    created_at: (entry, { now }) => dateOf(recordTime(entry as LiveEntry, now)),
    record({ bytes }) {
      const json = toJson(bytes!)
      return typeof json === 'string' ? json : null
    },
  },
  tombstones: {
    ...KEY_COLUMNS,
    deleted_at: (entry) => dateOf(tombstoneTime(entry)),
  },
}

function dateOf(time: number | undefined): string | null {
  return time === undefined ? null : new Date(time).toISOString()
}

export type TableName = keyof typeof TABLES
export const TABLE_NAMES = Object.keys(TABLES) as TableName[]

export function columnsOf(table: TableName): string[] {
  return Object.keys(TABLES[table])
}

export function createTables(db: Database.Database): void {
  for (const table of TABLE_NAMES) {
    const columns = columnsOf(table).map((column) => `${column} TEXT`)
    db.exec(`CREATE TABLE ${table} (${columns.join(', ')})`)
  }
}

/** A long statement saves a call into SQLite for each row. */
const ROWS_PER_INSERT = 50

/** Adds entries to a table. Only the given columns are worked out; the others stay null. */
export class TableFiller {
  readonly #columns: Column[]
  readonly #insertOne: Database.Statement
  readonly #insertMany: Database.Statement

  constructor(db: Database.Database, table: TableName, columns = columnsOf(table)) {
    this.#columns = columns.map((column) => TABLES[table][column])
    const row = `(${columns.map(() => '?').join()})`
    const insert = `INSERT INTO ${table} (${columns.join()}) VALUES`
    this.#insertOne = db.prepare(`${insert} ${row}`)
    this.#insertMany = db.prepare(`${insert} ${Array(ROWS_PER_INSERT).fill(row).join()}`)
  }

  add(entries: readonly RepoEntry[], origin: Origin): void {
    for (let done = 0; done < entries.length;) {
      const count = entries.length - done >= ROWS_PER_INSERT ? ROWS_PER_INSERT : 1
      const values: unknown[] = []
      for (const entry of entries.slice(done, done + count)) {
        for (const column of this.#columns) values.push(column(entry, origin))
      }
      const statement = count === 1 ? this.#insertOne : this.#insertMany
      statement.run(...values)
      done += count
    }
  }
}
