import { resolve } from 'node:path'
import { RepobaseError } from '../../../base/errors.js'
import { type Clock, SECOND, sleep } from '../../../base/time.js'
import type { ConsistentReader, Driver, NamespaceReader, NamespaceWriter } from '../../driver.js'
import { Mutex, Slots } from '../../locks.js'
import { enclosing, Lanes } from '../../nesting.js'
import type { OpenOptions } from '../../options.js'
import { asStoreError, Connection, patiently } from './connection.js'
import { realPathOf } from './files.js'
import { connect, upgrade } from './schema.js'
import { Table } from './table.js'
import { readers, useWal } from './wal.js'

/** Each has a connection, with two open files. */
const READS_AT_ONCE = 16

const EXPIRED = 'SELECT rowid FROM entries WHERE expires_at <= ? LIMIT ?'

export async function openSqlite(location: string, options: OpenOptions): Promise<Driver> {
  const path = resolve(location)
  return new SqliteDriver(path, await connect(path, options), options)
}

/** Each transaction has a connection to itself, so no other call sees its writes or shares its fate. */
class SqliteDriver implements Driver {
  readonly sweepInterval = 30 * SECOND
  readonly store: string
  readonly #path: string
  readonly #idle: Connection[]
  readonly #options: OpenOptions
  readonly #clock: Clock
  readonly #writeLock = new Mutex()
  readonly #readSlots = new Lanes(() => new Slots(READS_AT_ONCE))

  constructor(path: string, first: Connection, options: OpenOptions) {
    this.store = realPathOf(path)
    this.#path = path
    this.#idle = [first]
    this.#options = options
    this.#clock = options.clock ?? Date.now
  }

  reader(namespace: string): NamespaceReader {
    const ask = <T>(call: (table: Table) => T): Promise<T> =>
      this.#once((connection) => {
        connection.run('BEGIN')
        try {
          return call(new Table(connection, namespace, this.#clock()))
        } finally {
          connection.rollBack()
        }
      })
    return {
      get: (keys, maxBytes) =>
        keys.length === 1
          ? this.#once((connection) => new Table(connection, namespace, this.#clock()).get(keys, maxBytes))
          : ask((table) => table.get(keys, maxBytes)),
      page: (request) => ask((table) => table.page(request)),
      measure: (span) => ask((table) => table.measure(span)),
    }
  }

  async read<T>(namespace: string, work: (reader: ConsistentReader) => Promise<T>): Promise<T> {
    const slots = this.#readSlots.current
    await slots.take()
    try {
      return await this.#transact('DEFERRED', (connection) => work(this.#writer(connection, namespace)))
    } finally {
      slots.release()
    }
  }

  write<T>(namespace: string, work: (writer: NamespaceWriter) => Promise<T>): Promise<T> {
    return this.#writeLock.run(async () => {
      // Without the log, the commit would wait for the read that it is inside.
      if (this.#options.firstLoad && enclosing().some(({ driver }) => driver.store === this.store)) {
        await this.#once((connection) => useWal(connection, this.store))
      }
      return this.#transact('IMMEDIATE', (connection) => work(this.#writer(connection, namespace)))
    })
  }

  namespaces(): Promise<string[]> {
    return this.#once((connection) =>
      connection.statement<[string]>('SELECT name FROM namespaces ORDER BY name').all().flat(),
    )
  }

  async sweep(limit: number): Promise<string[]> {
    // Looking first spares the write lock when nothing has expired, which is most of the time.
    if (!(await this.#once((connection) => connection.statement(EXPIRED).get(this.#clock(), 1)))) return []
    const sql = `DELETE FROM entries WHERE rowid IN (${EXPIRED})
      RETURNING (SELECT name FROM namespaces WHERE id = namespace)`
    return this.#writeLock.run(() =>
      this.#transact('IMMEDIATE', async (connection) =>
        connection.statement<[string]>(sql).all(this.#clock(), limit).flat(),
      ),
    )
  }

  shrink(): Promise<void> {
    return this.#writeLock.run(async () => {
      await this.#once((connection) =>
        connection.db.exec('PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY'),
      )
      // An open reader keeps the old pages alive, which the checkpoint reports without failing.
      for (let attempt = 0; attempt < 50; attempt++) {
        const [busy] = await this.#once((connection) =>
          connection.statement('PRAGMA wal_checkpoint(TRUNCATE)').get()!,
        )
        if (!busy) return
        await sleep(100)
      }
      throw new RepobaseError(
        'io',
        `another program is reading ${this.#path}, which keeps its old pages; wait until it has finished`,
      )
    })
  }

  close(): Promise<void> {
    return this.#writeLock.run(async () => {
      // Should this fail, the next writer turns the log on.
      if (this.#options.firstLoad) {
        await this.#once((connection) => useWal(connection, this.store)).catch(() => undefined)
      }
      for (const connection of this.#idle.splice(0)) connection.db.close()
    })
  }

  /** An idle connection, or else a new one. Put it back afterwards. */
  #borrow(): Connection {
    while (this.#idle.at(-1)?.isStale) this.#idle.pop()!.db.close()
    return (
      this.#idle.pop() ??
      (this.#options.readOnly ? Connection.forReading(this.#path) : Connection.forWriting(this.#path))
    )
  }

  #once<T>(call: (connection: Connection) => T): Promise<T> {
    return patiently(this.#path, () => {
      const connection = this.#borrow()
      try {
        return connection.consistently(() => call(connection))
      } finally {
        this.#idle.push(connection)
      }
    })
  }

  async #transact<T>(
    mode: 'DEFERRED' | 'IMMEDIATE',
    work: (connection: Connection) => Promise<T>,
  ): Promise<T> {
    const connection = await patiently(this.#path, () => this.#borrow())
    try {
      await patiently(this.#path, () => {
        connection.rollBack()
        connection.run(`BEGIN ${mode}`)
        // A deferred transaction takes its view at its first read.
        if (mode === 'DEFERRED') {
          connection.consistently(() => connection.statement('PRAGMA schema_version').get())
        }
      })
      if (mode === 'DEFERRED') readers.set(connection, this.store)
      const result = await work(connection)
      await patiently(this.#path, () => connection.run('COMMIT'))
      return result
    } catch (error) {
      connection.rollBack()
      throw asStoreError(this.#path, error)
    } finally {
      readers.delete(connection)
      this.#idle.push(connection)
    }
  }

  #writer(connection: Connection, namespace: string): NamespaceWriter {
    const now = this.#clock()
    const table = new Table(connection, namespace, now)
    const guard = async <T>(call: () => T): Promise<T> => {
      // SQLite ends a transaction by itself on a full disk. Carrying on would commit each later write.
      if (!connection.db.inTransaction) {
        throw new RepobaseError('io', `${this.#path}: the transaction was rolled back`)
      }
      try {
        return connection.consistently(call)
      } catch (error) {
        throw asStoreError(this.#path, error)
      }
    }
    let isUpToDate = false
    const change = <T>(call: () => T): Promise<T> =>
      guard(() => {
        if (!isUpToDate) upgrade(connection)
        isUpToDate = true
        return call()
      })
    return {
      now,
      version: () => guard(() => table.version()),
      get: (keys, maxBytes) => guard(() => table.get(keys, maxBytes)),
      page: (request) => guard(() => table.page(request)),
      measure: (span) => guard(() => table.measure(span)),
      put: (writes) => change(() => table.put(writes)),
      remove: (keys) => change(() => table.remove(keys)),
      clear: () => change(() => table.clear()),
      check: () =>
        guard(() =>
          connection
            .statement<[string]>('PRAGMA integrity_check')
            .all()
            .flat()
            .filter((line) => line !== 'ok'),
        ),
    }
  }
}
