import { existsSync, statSync } from 'node:fs'
import { dirname } from 'node:path'
import { RepobaseError } from '../../../base/errors.js'
import { INDEXED_MARK } from '../../driver.js'
import type { OpenOptions } from '../../options.js'
import { Connection, notAStore, patiently } from './connection.js'
import { realPathOf } from './files.js'
import { useWal } from './wal.js'

/** "RpBs" */
export const APPLICATION_ID = 0x52704273
const FORMAT = 2

/** SQLite uses a partial index only for a query that repeats its condition. */
export const IS_MARKED = `instr(metadata, '"${INDEXED_MARK}"')`

const TO_FORMAT_2 = `
  CREATE INDEX entries_marked ON entries (namespace, key) WHERE ${IS_MARKED};
  PRAGMA user_version = 2;`

// A rowid table: WITHOUT ROWID makes lookups next to large values many times slower.
const SCHEMA = `
  CREATE TABLE namespaces (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    version INTEGER NOT NULL
  );
  CREATE TABLE entries (
    namespace INTEGER NOT NULL,
    key TEXT NOT NULL,
    version INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    expires_at INTEGER,
    content_type TEXT NOT NULL,
    metadata TEXT NOT NULL,
    value BLOB NOT NULL
  );
  CREATE UNIQUE INDEX entries_by_key ON entries (namespace, key);
  CREATE INDEX entries_by_expiry ON entries (expires_at) WHERE expires_at IS NOT NULL;
  PRAGMA application_id = ${APPLICATION_ID};
  ${TO_FORMAT_2}`

/**
 * The first connection to a store, which is created if that is allowed. The file is examined through
 * SQLite alone: closing any other descriptor of it would drop every lock that this process holds.
 */
export async function connect(
  path: string,
  { readOnly, create, firstLoad }: OpenOptions,
): Promise<Connection> {
  const stats = existsSync(path) ? statSync(path) : undefined
  // SQLite takes a file of one byte for an empty database.
  if (stats && (!stats.isFile() || stats.size === 1)) throw notAStore(path)
  if (!stats && !(create && existsSync(dirname(path)))) throw noStore(path, create ?? false)

  // Closing a connection that can write would fold the WAL of a foreign file into it.
  if (!readOnly && stats && existsSync(`${realPathOf(path)}-wal`)) {
    const probe = await patiently(path, () => Connection.forReading(path))
    await patiently(path, () => isBlank(path, probe)).finally(() => probe.db.close())
  }

  return patiently(path, () => {
    const connection = readOnly ? Connection.forReading(path) : Connection.forWriting(path)
    try {
      const blank = connection.consistently(() => isBlank(path, connection))
      if (blank) {
        if (readOnly || !create) throw noStore(path, false)
        connection.db.exec('PRAGMA page_size = 16384; BEGIN IMMEDIATE')
        if (isBlank(path, connection)) connection.db.exec(SCHEMA)
        connection.run('COMMIT')
      }
      if (!readOnly && !(blank && firstLoad)) useWal(connection, realPathOf(path))
      return connection
    } catch (error) {
      connection.db.close()
      throw error
    }
  })
}

/** Brings a store of an older format up to date, as part of the transaction that has written to it. */
export function upgrade(connection: Connection): void {
  const [format] = connection.statement<[number]>('PRAGMA user_version').get()!
  if (format < 2) connection.db.exec(TO_FORMAT_2)
}

/** Tells an empty database from a store, and refuses anything else. */
function isBlank(path: string, connection: Connection): boolean {
  const [application, format, tables] = connection
    .statement<number[]>(
      'SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version',
    )
    .get()!
  if (application === 0 && format === 0 && tables === 0) return true
  if (application !== APPLICATION_ID) throw notAStore(path)
  if (format > FORMAT) {
    throw new RepobaseError(
      'io',
      `${path} has store format ${format}, newer than this release's ${FORMAT}; upgrade repobase`,
    )
  }
  return false
}

function noStore(path: string, wanted: boolean): RepobaseError {
  if (wanted) return new RepobaseError('no_store', `cannot create ${path}: its folder does not exist`)
  return new RepobaseError('no_store', `there is no store at ${path}`, { reason: 'missing_store' })
}
