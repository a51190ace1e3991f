// Finds what a query reads, so that nothing else is decoded. It asks SQLite, which knows the query's
// meaning, by reading the programs that it compiles for empty tables.

import type Database from 'better-sqlite3'
import { columnsOf, TABLE_NAMES, type TableName } from '../../formats/sqlite/tables.js'
import { compile, type Instruction, limitOfScan } from './program.js'
import { openTables, prepareQuery } from './statement.js'
import type { SqlParameters } from './values.js'

/** The part of a table that can affect a query's result. */
export interface Need {
  table: TableName
  columns: string[]
  /** Undefined for all of them. */
  collections?: string[]
  /** Once the query gives this many rows, no later row of the table can change them. */
  limit?: number
}

/** Each costs an index, and a query with more is hardly about a few collections. */
const MOST_CANDIDATES = 100

export function needsOf(query: string, parameters: SqlParameters): Need[] {
  const db = openTables()
  try {
    const { source } = prepareQuery(db, query, parameters)
    const program = compile(db, source, parameters)
    const tables = TABLE_NAMES.filter((table) => cursorsOn(db, table, program).length > 0)
    const limit = limitOfScan(program)
    const needs = tables.map((table): Need => ({ table, columns: columnsRead(db, table, program), limit }))

    const candidates = [...textsIn(program, parameters).map((text) => [text]), ...listsIn(source)]
    if (candidates.length > MOST_CANDIDATES) return needs
    for (const table of tables) indexCollections(db, table, candidates)
    const indexed = compile(db, source, parameters)
    return needs.map((need) => ({
      ...need,
      collections: collectionsRead(db, need.table, candidates, indexed),
    }))
  } finally {
    db.close()
  }
}

/** The cursors that a program opens on a table or an index. */
function cursorsOn(db: Database.Database, name: string, program: Instruction[]): number[] {
  const rootPage = db.prepare('SELECT rootpage FROM sqlite_schema WHERE name = ?').pluck().get(name)
  const opens = program.filter(({ opcode }) => opcode === 'OpenRead' || opcode === 'ReopenIdx')
  return opens.filter(({ p2 }) => p2 === rootPage).map(({ p1 }) => p1)
}

function columnsRead(db: Database.Database, table: TableName, program: Instruction[]): string[] {
  const cursors = cursorsOn(db, table, program)
  const reads = program.filter(({ opcode, p1 }) => opcode === 'Column' && cursors.includes(p1))
  const columns = columnsOf(table).filter((_, number) => reads.some(({ p2 }) => p2 === number))
  // Rows that are only counted must still be inserted.
  return columns.length > 0 ? columns : ['collection']
}

function mayBeCollection(text: string | null): text is string {
  return /^[\w.-]+$/.test(text ?? '')
}

/** Every text in a query that could be the name of a collection. */
function textsIn(program: Instruction[], parameters: SqlParameters): string[] {
  const literals = program.filter(({ opcode }) => opcode === 'String8').map(({ p4 }) => p4)
  return [...new Set([...literals, ...Object.values(parameters)])].filter(mayBeCollection)
}

/** The texts of each `IN (...)`. A wrong guess only makes an index that SQLite does not use. */
function listsIn(query: string): string[][] {
  const lists = [...query.matchAll(/\bin\s*\(([^()]*)\)/gi)].map(([, items]) =>
    items.split(',').map((item) => /^\s*'(.*)'\s*$/.exec(item)?.[1] ?? ''),
  )
  return lists.filter((texts) => texts.length > 1 && texts.every(mayBeCollection))
}

/** SQLite uses a partial index only where it has proven that the query wants no row outside it. */
function indexCollections(db: Database.Database, table: TableName, candidates: string[][]): void {
  // With every column in the index, the table itself is not opened.
  const columns = [...new Set(['collection', ...columnsOf(table)])].join()
  candidates.forEach((collections, number) => {
    const list = collections.map((collection) => `'${collection}'`).join()
    const test = collections.length === 1 ? `= ${list}` : `IN (${list})`
    db.exec(`CREATE INDEX ${table}_${number} ON ${table} (${columns}) WHERE collection ${test}`)
  })
}

function collectionsRead(
  db: Database.Database,
  table: TableName,
  candidates: string[][],
  program: Instruction[],
): string[] | undefined {
  if (cursorsOn(db, table, program).length > 0) return undefined
  const used = candidates.filter((_, number) => cursorsOn(db, `${table}_${number}`, program).length > 0)
  return [...new Set(used.flat())]
}
