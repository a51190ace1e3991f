import { type Clock, MINUTE } from '../../../base/time.js'
import type { ConsistentReader, Driver, NamespaceReader, NamespaceWriter } from '../../driver.js'
import { Mutex } from '../../locks.js'
import { Lanes } from '../../nesting.js'
import type { OpenOptions } from '../../options.js'
import { Pool, type Query } from './pool.js'
import { prepareStore, upgrade } from './schema.js'
import { shrink } from './shrink.js'
import { NOW, Table } from './table.js'
import { PipelinedWriter } from './writer.js'

export async function openPostgres(url: string, options: OpenOptions): Promise<Driver> {
  const pool = await Pool.connect(url, options.maxConnections)
  try {
    const isUpToDate = await prepareStore(pool, options.create ?? false)
    return new PostgresDriver(url, pool, options.clock, isUpToDate)
  } catch (error) {
    await pool.close()
    throw error
  }
}

class PostgresDriver implements Driver {
  readonly sweepInterval = 5 * MINUTE
  readonly store: string
  readonly locksByNamespace = true
  readonly #pool: Pool
  readonly #clock: Clock | undefined
  /** Writers of a namespace wait here, where they hold no connection. */
  readonly #writeLocks = new Lanes(() => new Map<string, Mutex>())
  #isUpToDate: boolean

  constructor(url: string, pool: Pool, clock: Clock | undefined, isUpToDate: boolean) {
    this.store = url
    this.#pool = pool
    this.#clock = clock
    this.#isUpToDate = isUpToDate
  }

  reader(namespace: string): NamespaceReader {
    const { get, measure } = new Table(this.#pool.query, namespace, this.#clock?.())
    return { get, measure, page: (request) => this.read(namespace, (reader) => reader.page(request)) }
  }

  read<T>(namespace: string, work: (reader: ConsistentReader) => Promise<T>): Promise<T> {
    return this.#pool.transact('ISOLATION LEVEL REPEATABLE READ READ ONLY', async (query) => {
      const { now, version } = await this.#begin(query, namespace)
      const { get, page, measure } = new Table(query, namespace, now)
      return work({ now, get, page, measure, version: async () => version })
    })
  }

  write<T>(namespace: string, work: (writer: NamespaceWriter) => Promise<T>): Promise<T> {
    const lock = this.#writeLocks.current.get(namespace) ?? new Mutex()
    this.#writeLocks.current.set(namespace, lock)
    return lock.run(() =>
      this.#pool.transact('ISOLATION LEVEL READ COMMITTED', async (query) => {
        // The counter's row is the namespace's lock, so versions rise in the order of commits.
        await query(
          'INSERT INTO kv_namespaces VALUES ($1, 0) ON CONFLICT (name) DO UPDATE SET version = 0 WHERE false',
          namespace,
        )
        const { now, version } = await this.#begin(query, namespace)
        const writer = new PipelinedWriter(query, namespace, now, version)
        const result = await work(writer).finally(() => writer.stored)
        const last = await writer.version()
        if (last > version) {
          await query('UPDATE kv_namespaces SET version = $2 WHERE name = $1', namespace, last)
          if (!this.#isUpToDate) this.#isUpToDate = await upgrade(this.#pool.name, query)
        }
        return result
      }),
    )
  }

  async namespaces(): Promise<string[]> {
    return (await this.#pool.query<[string]>('SELECT name FROM kv_namespaces ORDER BY name')).flat()
  }

  async sweep(limit: number): Promise<string[]> {
    const sql = `DELETE FROM kv_items WHERE ctid = ANY(ARRAY(
      SELECT ctid FROM kv_items WHERE expires_at <= ${NOW} LIMIT $1 FOR UPDATE SKIP LOCKED)) RETURNING namespace`
    return (await this.#pool.query<[string]>(sql, limit, this.#clock?.())).flat()
  }

  shrink(): Promise<void> {
    return shrink(this.#pool)
  }

  close(): Promise<void> {
    return this.#pool.close()
  }

  async #begin(query: Query, namespace: string): Promise<{ now: number; version: number }> {
    // Statistics lag behind a large import, and the planner would then sort the table for each page.
    const sql = `SELECT ${NOW}, coalesce((SELECT version FROM kv_namespaces WHERE name = $1), 0),
      set_config('enable_sort', 'off', true), set_config('jit', 'off', true)`
    const [[now, version]] = await query<number[]>(sql, namespace, this.#clock?.())
    return { now, version }
  }
}
