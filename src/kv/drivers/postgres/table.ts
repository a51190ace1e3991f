import { compareKeys } from '../../../base/key-order.js'
import { PAGE } from '../../../base/limits.js'
import { checkAnswerSize } from '../../checks.js'
import type { PageRequest, EntrySpan, NamespaceReader } from '../../driver.js'
import type { Entry, Size, Write } from '../../types.js'
import { COLUMNS, encodeMetadata, entriesOf, type Row, ROW_BYTES } from '../row.js'
import type { Query } from './pool.js'

/** The database's clock, unless a time is given as `$2`. */
export const NOW = 'coalesce($2::bigint, (extract(epoch FROM statement_timestamp()) * 1000)::bigint)'

const LIVE = `namespace = $1 AND (expires_at IS NULL OR expires_at > ${NOW})`
const SELECTED = `${LIVE} AND key >= $3 AND ($4::text IS NULL OR key < $4) AND ($5::text IS NULL OR content_type = $5)`
const HINTED =
  '($7::bytea IS NULL OR position($7 IN value) > 0) AND ($8::text IS NULL OR position($8 IN metadata) > 0)'

// The values travel as one binary parameter: an array of them would be sent as hex. Where no key lies
// among the new ones, as in a first import, a plain insert saves the upsert's search for each.
const UPSERT = `
  WITH page AS NOT MATERIALIZED (
    SELECT $1, key, substring($3::bytea FROM start FOR size), coalesce(content_type, ($8::text[])[1]),
      coalesce(metadata, ($9::text[])[1]), expires_at, $4 + n - 1, $2::bigint, $2::bigint
    FROM unnest($5::text[], $6::integer[], $7::integer[], $8::text[], $9::text[], $10::bigint[])
      WITH ORDINALITY AS page (key, start, size, content_type, metadata, expires_at, n)
  ), neighbour AS (
    SELECT FROM kv_items WHERE namespace = $1 AND key BETWEEN $11 AND $12 ORDER BY key LIMIT 1
  ), plain AS (
    INSERT INTO kv_items (namespace, ${COLUMNS}) SELECT * FROM page WHERE NOT EXISTS (TABLE neighbour)
  )
  INSERT INTO kv_items AS old (namespace, ${COLUMNS}) SELECT * FROM page WHERE EXISTS (TABLE neighbour)
  ON CONFLICT (namespace, key) DO UPDATE SET
    created_at = CASE WHEN old.expires_at <= excluded.updated_at THEN excluded.created_at ELSE old.created_at END,
    version = excluded.version, updated_at = excluded.updated_at, expires_at = excluded.expires_at,
    content_type = excluded.content_type, metadata = excluded.metadata, value = excluded.value`

/** The entries of one namespace, at the time `now` or, without one, by the database's clock. */
export class Table implements NamespaceReader {
  readonly #query: Query
  readonly #name: string
  readonly #now: number | undefined

  constructor(query: Query, name: string, now: number | undefined) {
    this.#query = query
    this.#name = name
    this.#now = now
  }

  readonly get = async (keys: readonly string[], maxBytes?: number): Promise<Entry[]> => {
    const listed = `FROM kv_items WHERE ${LIVE} AND key = ANY($3)`
    if (maxBytes === undefined) return this.#entries(`SELECT ${COLUMNS} ${listed} ORDER BY key`, keys)
    // Past the limit, the join leaves one row, which holds only the total.
    const sql = `
      SELECT bytes, found.* FROM (SELECT sum(${ROW_BYTES}) AS bytes ${listed}) AS total
      LEFT JOIN (SELECT ${COLUMNS} ${listed}) AS found ON bytes <= $4::bigint WHERE bytes > 0 ORDER BY key`
    const rows = await this.#query<[number, ...Row]>(sql, this.#name, this.#now, keys, maxBytes)
    checkAnswerSize(rows.at(0)?.[0] ?? 0, maxBytes)
    return entriesOf(rows.map(([, ...row]) => row))
  }

  readonly page = (request: PageRequest): Promise<Entry[]> => {
    const { from, to, contentType, containing, marked, reverse, limit } = request
    const order = `ORDER BY key ${reverse ? 'DESC' : 'ASC'}`
    const sql = `
      SELECT ${COLUMNS} FROM (
        SELECT *, sum(length(value)) OVER (${order} ROWS UNBOUNDED PRECEDING) - length(value) AS bytes_before
        FROM (SELECT * FROM kv_items WHERE ${SELECTED} AND ${HINTED} ${order} LIMIT $6) AS candidates
      ) AS page WHERE bytes_before < ${PAGE.bytes} ${order}`
    return this.#entries(sql, from, to, contentType, limit, containing, marked && JSON.stringify(marked))
  }

  readonly measure = async ({ from, to, contentType }: EntrySpan): Promise<Size> => {
    const sql = `SELECT count(*), coalesce(sum(length(value)), 0) FROM kv_items WHERE ${SELECTED}`
    const [[count, bytes]] = await this.#query<number[]>(sql, this.#name, this.#now, from, to, contentType)
    return { count, bytes }
  }

  async put(writes: readonly Write[], firstVersion: number): Promise<void> {
    const keys = writes.map((write) => write.key)
    const sorted = keys.toSorted(compareKeys)
    const sizes = writes.map((write) => write.value.length)
    await this.#query(
      UPSERT,
      this.#name,
      this.#now,
      Buffer.concat(writes.map((write) => write.value)),
      firstVersion,
      keys,
      numbers(startsOf(sizes)),
      numbers(sizes),
      onceIfAlike(writes.map((write) => write.contentType)),
      onceIfAlike(writes.map((write) => write.metadata)).map(encodeMetadata),
      numbers(writes.map((write) => write.expiresAt)),
      sorted[0],
      sorted.at(-1),
    )
  }

  readonly remove = async (keys: readonly string[]): Promise<void> => {
    await this.#query('DELETE FROM kv_items WHERE namespace = $1 AND key = ANY($2)', this.#name, keys)
  }

  readonly clear = async (): Promise<void> => {
    await this.#query('DELETE FROM kv_items WHERE namespace = $1', this.#name)
  }

  async #entries(sql: string, ...values: unknown[]): Promise<Entry[]> {
    return entriesOf(await this.#query<Row>(sql, this.#name, this.#now, ...values))
  }
}

/** Where each value starts once they are joined. SQL counts from 1. */
function startsOf(sizes: number[]): number[] {
  const starts = [1]
  for (const size of sizes.slice(0, -1)) starts.push(starts[starts.length - 1] + size)
  return starts
}

function onceIfAlike<T>(values: T[]): T[] {
  return values.every((value) => value === values[0]) ? values.slice(0, 1) : values
}

/** An array literal. The driver's own quotes each element, and only once the database is waiting. */
function numbers(values: (number | null)[]): string {
  return `{${JSON.stringify(values).slice(1, -1)}}`
}
