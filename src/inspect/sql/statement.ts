import type Database from 'better-sqlite3'
import { messageOf, RepobaseError, systemCode } from '../../base/errors.js'
import { columnsOf, createTables, TABLE_NAMES } from '../../formats/sqlite/tables.js'
import { openDatabase } from '../../kv/drivers/sqlite/database.js'
import type { SqlParameters } from './values.js'

/**
 * The empty tables in a database of their own, so that no query can reach a store. It stays in memory
 * while it is small, and then in a temporary file that has no name.
 */
export function openTables(): Database.Database {
  const db = openDatabase('')
  createTables(db)
  db.function('uri_did', { deterministic: true }, didOfUri)
  return db
}

function didOfUri(uri: unknown): string | null {
  return typeof uri === 'string' ? (/^at:\/\/(did:[^/?#]+)/.exec(uri)?.[1] ?? null) : null
}

/** What SQLite passes over before a statement's first word. */
const LEADING = /^(?:[\s;]|--[^\n]*|\/\*[^]*?(?:\*\/|$))*/

/** Refuses all but one statement that only reads. */
export function prepareQuery(
  db: Database.Database,
  query: string,
  parameters: SqlParameters,
): Database.Statement {
  const text = query.replace(LEADING, '')
  // A pragma takes effect when it is prepared, also after EXPLAIN, and some act on the whole process.
  if (/^(pragma|explain)\b/i.test(text)) throw notAQuery()
  const statement = explained(() => db.prepare(text))
  if (!statement.reader || !statement.readonly) throw notAQuery()
  return explained(() => statement.bind(parameters))
}

function notAQuery(): RepobaseError {
  return mistake('a query can only read: it is one SELECT or VALUES, which may start with WITH')
}

function mistake(message: string): RepobaseError {
  const tables = TABLE_NAMES.map((table) => `${table}(${columnsOf(table).join(', ')})`)
  return new RepobaseError('usage', [message, 'The tables are:', ...tables].join('\n'))
}

/** Runs `work`, and tells a mistake in the query from a failure of the temporary file. */
export function explained<T>(work: () => T): T {
  try {
    return work()
  } catch (error) {
    if (!/^SQLITE_(FULL|IOERR|CANTOPEN|NOMEM)/.test(systemCode(error))) throw mistake(messageOf(error))
    const message = `the query ran out of room: ${messageOf(error)}; SQLITE_TMPDIR names the folder that it uses`
    throw new RepobaseError('io', message, { cause: error })
  }
}
