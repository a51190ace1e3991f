import type Database from 'better-sqlite3'
import { existsSync } from 'node:fs'
import { messageOf, RepobaseError, systemCode } from '../../../base/errors.js'
import { MINUTE, sleep } from '../../../base/time.js'
import { openDatabase } from './database.js'
import { isWhole, isWritable, realPathOf, stampOf, unblockLog } from './files.js'

const PATIENCE = 5 * MINUTE

/** One connection to a SQLite file. It never blocks on a lock; see `patiently`. */
export class Connection {
  readonly db: Database.Database
  readonly #statements = new Map<string, Database.Statement>()
  /** The file as it was, when it is read without locks. */
  #unlocked: { path: string; stamp: string } | undefined

  private constructor(file: string, options: Database.Options) {
    this.db = openDatabase(file, { ...options, timeout: 0 })
  }

  static forWriting(path: string): Connection {
    if (existsSync(path)) {
      // SQLite would open it for reading instead, and leave a log behind.
      if (!isWritable(path)) throw new RepobaseError('io', `${path} cannot be written; ${ADVICE.READONLY}`)
      unblockLog(realPathOf(path))
    }
    // By default a WAL commit survives a crash but not a power cut, and each statement of a large
    // write journals its pages to a temporary file.
    return new Connection(path, {}).#setUp(
      'PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY',
    )
  }

  /** A private database for one task. It stays in memory until it outgrows its cache, then in a nameless file. */
  static temporary(): Connection {
    const connection = new Connection('', {})
    connection.db.exec('PRAGMA page_size = 8192; PRAGMA cache_size = -32000; PRAGMA temp_store = FILE')
    return connection
  }

  /** Changes nothing in the file and leaves nothing beside it. Read through `consistently`. */
  static forReading(location: string): Connection {
    const path = realPathOf(location)
    // Taken before looking for a log, so that no write can fall between the two.
    const stamp = stampOf(path)
    // A read-only connection cannot remove the WAL file that it makes, and any other would fold
    // an existing one into the database.
    const hasWal = existsSync(`${path}-wal`)
    if (!hasWal && !isWritable(path) && isWhole(path)) return Connection.#withoutLocks(path, stamp)
    try {
      return new Connection(path, { readonly: hasWal, fileMustExist: true }).#setUp('PRAGMA query_only = ON')
    } catch (error) {
      // A read-only folder or a full disk, where the files that hold the locks cannot be made.
      if (!isWhole(path) || !/^SQLITE_(CANTOPEN|READONLY|IOERR_SHM)/.test(systemCode(error))) throw error
      return Connection.#withoutLocks(path, stamp)
    }
  }

  /** As `forReading`, for one quick query of another program's open database. Not even its `-shm` file is written. */
  static forGlancing(location: string): Connection {
    const path = realPathOf(location)
    if (!existsSync(`${path}-wal`) || !existsSync(`${path}-shm`)) return Connection.forReading(path)
    const { pathToFileURL } = process.getBuiltinModule('node:url')
    return new Connection(`${pathToFileURL(path).href}?readonly_shm=1`, { readonly: true })
  }

  static #withoutLocks(path: string, stamp: string): Connection {
    const { pathToFileURL } = process.getBuiltinModule('node:url')
    const connection = new Connection(`${pathToFileURL(path).href}?immutable=1`, { readonly: true })
    connection.#unlocked = { path, stamp }
    return connection
  }

  /** Without locks, a connection never sees what was written after it was opened. */
  get isStale(): boolean {
    const file = this.#unlocked
    return file !== undefined && (stampOf(file.path) !== file.stamp || !isWhole(file.path))
  }

  /** Runs `read`. If a writer has got past the missing locks, neither its result nor its error is believed. */
  consistently<T>(read: () => T): T {
    try {
      return read()
    } finally {
      this.#checkUnchanged()
    }
  }

  #checkUnchanged(): void {
    const file = this.#unlocked
    if (file && stampOf(file.path) !== file.stamp) {
      throw new RepobaseError('io', `${file.path} changed while it was being read; try again`)
    }
  }

  #setUp(pragmas: string): this {
    try {
      this.db.exec(`${pragmas}; PRAGMA cache_size = -4000; PRAGMA schema_version`)
      return this
    } catch (error) {
      this.db.close()
      throw error
    }
  }

  /** Prepared once. Rows come as arrays. */
  statement<Row = unknown[]>(sql: string): Database.Statement<unknown[], Row> {
    let statement = this.#statements.get(sql)
    if (!statement) {
      statement = this.db.prepare(sql)
      this.#statements.set(sql, statement.reader ? statement.raw() : statement)
    }
    return statement as Database.Statement<unknown[], Row>
  }

  run(sql: string, ...parameters: unknown[]): void {
    this.statement(sql).run(...parameters)
  }

  rollBack(): void {
    if (this.db.inTransaction) this.run('ROLLBACK')
  }
}

/**
 * Repeats `attempt` while another connection holds the lock. SQLite's own waiting would block the
 * event loop, and with it a holder in this process.
 */
export async function patiently<T>(path: string, attempt: () => T): Promise<T> {
  for (let waited = 0; ;) {
    try {
      return attempt()
    } catch (error) {
      if (!systemCode(error).startsWith('SQLITE_BUSY') || waited > PATIENCE) throw asStoreError(path, error)
      const pause = 1 + Math.random() * Math.min(2 + waited, 20)
      waited += pause
      await sleep(pause)
    }
  }
}

const ADVICE: Record<string, string> = {
  BUSY: 'another process has held it for five minutes',
  FULL: 'free some space and try again',
  IOERR: 'check the disk and its free space',
  READONLY: 'check the permissions of the file and its folder',
  CANTOPEN: 'check that it is a file, and the permissions of its folder',
  CORRUPT: 'restore it from a backup',
}

export function asStoreError(path: string, error: unknown): unknown {
  const [origin, kind] = systemCode(error).split('_')
  if (origin !== 'SQLITE') return error
  if (kind === 'NOTADB') return notAStore(path)
  const advice = kind in ADVICE ? `; ${ADVICE[kind]}` : ''
  return new RepobaseError('io', `${path}: ${messageOf(error)}${advice}`, { cause: error })
}

export function notAStore(path: string): RepobaseError {
  return new RepobaseError(
    'not_a_store',
    `${path} is not a repobase store; to edit a snapshot file, import it into a store first`,
  )
}
