// Finds what a query reads, so that nothing else is decoded. It asks SQLite, which knows the query's
// meaning, by reading the programs that it compiles for empty tables.

import type Database from 'better-sqlite3'
import { columnsOf, TABLE_NAMES, type TableName } from '../../formats/sqlite/tables.js'
import { openTables, prepareQuery, type SqlParameters } from './statement.js'

/** The part of a table that can affect a query's result. */
export interface Need {
  table: TableName
  columns: string[]
  /** Undefined for all of them. */
  collections?: string[]
}

/** A row of EXPLAIN. */
interface Instruction {
  opcode: string
  p1: number
  p2: number
  p4: string | null
}

/** Each costs an index, and a query with more is hardly about a few collections. */
const MOST_CANDIDATES = 100

export function needsOf(query: string, parameters: SqlParameters): Need[] {
  const db = openTables()
  try {
    const { source } = prepareQuery(db, query, parameters)
    const compile = (): Instruction[] => db.prepare(`EXPLAIN ${source}`).all(parameters) as Instruction[]
    const program = compile()
    const tables = TABLE_NAMES.filter((table) => cursorsOn(db, table, program).length > 0)
    const needs = tables.map((table): Need => ({ table, columns: columnsRead(db, table, program) }))

    const candidates = textsIn(program, parameters)
    if (candidates.length > MOST_CANDIDATES) return needs
    for (const table of tables) indexCollections(db, table, candidates)
    const indexed = compile()
    return needs.map((need) => ({ ...need, collections: collectionsRead(db, need.table, candidates, indexed) }))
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

/** Every text in a query that could be the name of a collection. */
function textsIn(program: Instruction[], parameters: SqlParameters): string[] {
  const literals = program.filter(({ opcode }) => opcode === 'String8').map(({ p4 }) => p4)
  const texts = new Set([...literals, ...Object.values(parameters)])
  return [...texts].filter((text): text is string => /^[\w.-]+$/.test(text ?? ''))
}

/** SQLite uses a partial index only where it has proven that the query wants no row outside it. */
function indexCollections(db: Database.Database, table: TableName, collections: string[]): void {
  // With every column in the index, the table itself is not opened.
  const columns = new Set(['collection', ...columnsOf(table)])
  collections.forEach((collection, number) => {
    db.exec(`CREATE INDEX ${table}_${number} ON ${table} (${[...columns].join()}) WHERE collection = '${collection}'`)
  })
}

function collectionsRead(
  db: Database.Database,
  table: TableName,
  candidates: string[],
  program: Instruction[],
): string[] | undefined {
  if (cursorsOn(db, table, program).length > 0) return undefined
  return candidates.filter((_, number) => cursorsOn(db, `${table}_${number}`, program).length > 0)
}
