import pg from 'pg'
import { messageOf, RepobaseError } from '../../../base/errors.js'
import { SECOND } from '../../../base/time.js'
import { Lanes } from '../../nesting.js'
import { sslAttempts } from './ssl.js'

/** Runs one statement. Rows come as arrays, with `bigint` columns as numbers. */
export type Query = <Row = unknown[]>(sql: string, ...values: unknown[]) => Promise<Row[]>

/** Connections to one database. Every failure becomes an `io` error that does not hold the password. */
export class Pool {
  /** Host and database, for messages. */
  readonly name: string
  readonly #pools: Lanes<pg.Pool>

  private constructor(url: string, max = 10) {
    // An "@" past the host means a password with an unescaped "/", "?" or "#", which would be shown as the address.
    const [, host] = /^[^/]*\/\/(?:[^/?#]*@)?([^?#@]*)(\?[^@]*)?$/.exec(url) ?? []
    if (host === undefined) {
      throw new RepobaseError(
        'usage',
        'the postgres:// URL is not valid; percent-encode the password, or set PGPASSWORD',
      )
    }
    this.name = `postgres://${host}`
    const types = new pg.TypeOverrides()
    types.setTypeParser(pg.types.builtins.INT8, Number)
    this.#pools = new Lanes(() =>
      new pg.Pool({
        connectionString: url,
        max,
        types,
        keepAlive: true,
        allowExitOnIdle: true,
        connectionTimeoutMillis: 30 * SECOND,
        application_name: 'repobase',
      })
        // A lost connection fails the next query on it; unheard, the event would end the process.
        .on('error', () => undefined)
        .on('connect', (client) => client.on('error', () => undefined)),
    )
  }

  /** Makes the first connection, with or without TLS as `sslmode` asks. */
  static async connect(location: string, max?: number): Promise<Pool> {
    const { mode, urls } = sslAttempts(location)
    const failures: string[] = []
    for (const url of urls) {
      const pool = new Pool(url, max)
      try {
        const client = await pool.#withIoErrors(() => pool.#pools.current.connect())
        client.release()
        return pool
      } catch (error) {
        await pool.close()
        failures.push(messageOf(error))
        if (!/SSL|pg_hba/.test(messageOf(error))) break
      }
    }
    throw new RepobaseError('io', failures.join('; then ') + (mode ? ` (sslmode=${mode})` : ''))
  }

  readonly query: Query = (sql, ...values) => this.#run(this.#pools.current, sql, values)

  async transact<T>(mode: string, work: (query: Query) => Promise<T>): Promise<T> {
    const client = await this.#withIoErrors(() => this.#pools.current.connect())
    const query: Query = (sql, ...values) => this.#run(client, sql, values)
    let broken = false
    try {
      await query(`BEGIN ${mode}`)
      const result = await work(query)
      const { command } = await this.#withIoErrors(() => client.query('COMMIT'))
      // Postgres answers the COMMIT of a transaction that has failed with a quiet ROLLBACK.
      if (command !== 'COMMIT') throw new RepobaseError('io', `${this.name}: the transaction was rolled back`)
      return result
    } catch (error) {
      await query('ROLLBACK').catch(() => (broken = true))
      throw error
    } finally {
      client.release(broken)
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#pools.all.map((pool) => pool.end()))
  }

  async #run<Row>(client: pg.Pool | pg.PoolClient, text: string, values: unknown[]): Promise<Row[]> {
    return (await this.#withIoErrors(() => client.query({ text, values, rowMode: 'array' }))).rows as Row[]
  }

  async #withIoErrors<T>(call: () => Promise<T>): Promise<T> {
    try {
      return await call()
    } catch (error) {
      throw new RepobaseError('io', `${this.name}: ${messageOf(error)}`)
    }
  }
}
