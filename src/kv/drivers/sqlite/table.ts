import { PAGE } from '../../../base/limits.js'
import { checkAnswerSize } from '../../checks.js'
import { type EntrySpan, INDEXED_MARK, type PageRequest } from '../../driver.js'
import type { Entry, Size, Write } from '../../types.js'
import { COLUMNS, encodeMetadata, entriesOf, MetadataDecoder, type Row, ROW_BYTES } from '../row.js'
import type { Connection } from './connection.js'
import { IS_MARKED } from './schema.js'

/** SQLite sorts a blob after all text, so this ends a span that has no end. */
const NO_END = Buffer.alloc(1)
/** Values up to this size travel together; a full page of them stays within its bytes. */
const SMALL = Math.floor(PAGE.bytes / PAGE.entries)

const IN_NAMESPACE = 'namespace = (SELECT id FROM namespaces WHERE name = @name)'
const LIVE = `${IN_NAMESPACE} AND (expires_at IS NULL OR expires_at > @now)`
const SELECTED = `${LIVE} AND key >= @from AND key < @to AND (@type IS NULL OR content_type = @type)
  AND (@containing IS NULL OR instr(value, @containing)) AND (@marked IS NULL OR instr(metadata, @marked))`
const LISTED = 'key IN (SELECT value FROM json_each(@keys))'

// One row for a whole page reads three times faster than a row for each entry. A stamp is what
// entries written together have in common, and is left out where it is the usual one.
const packed = (rows: string): string => `
  SELECT group_concat(key, char(0)), json_group_array(version), json_group_array(size),
    group_concat(stamp, char(0)), CAST(group_concat(small, '') AS BLOB)
  FROM (
    SELECT key, version, length(value) AS size, CASE WHEN length(value) <= ${SMALL} THEN value END AS small,
      iif(
        updated_at = @usualTime AND created_at = @usualTime AND expires_at IS NULL
          AND metadata = @usualMetadata AND content_type = @usualType,
        '',
        concat_ws(char(1), created_at, updated_at, ifnull(expires_at, 0), metadata, content_type)
      ) AS stamp
    FROM entries WHERE ${rows}
  )`
type Packed = [keys: string | null, versions: string, sizes: string, stamps: string, values: Buffer | null]

const pageQueries = (rows: string): Record<'forward' | 'backward', string> => ({
  forward: packed(`${rows} ORDER BY key LIMIT @limit`),
  backward: packed(`${rows} ORDER BY key DESC LIMIT @limit`),
})
const ANY_PAGE = pageQueries(SELECTED)
const MARKED_PAGE = pageQueries(`${SELECTED} AND ${IS_MARKED}`)
const GET_MANY = packed(`${LIVE} AND ${LISTED} ORDER BY key LIMIT @limit`)
const WEIGH_MANY = `SELECT total(${ROW_BYTES}) FROM entries WHERE ${LIVE} AND ${LISTED}`
const GET_ONE = `SELECT ${COLUMNS} FROM entries WHERE ${LIVE} AND key = @key`

const upsert = (rows: number, stamp: string): string => `
  INSERT INTO entries (namespace, version, created_at, updated_at, key, value, expires_at, content_type, metadata)
  VALUES ${Array.from({ length: rows }, (_, row) => `(@id, @version + ${row}, @now, @now, ?, ?, ${stamp})`).join()}
  ON CONFLICT (namespace, key) DO UPDATE SET
    created_at = iif(expires_at <= excluded.updated_at, excluded.created_at, created_at),
    version = excluded.version, updated_at = excluded.updated_at, expires_at = excluded.expires_at,
    content_type = excluded.content_type, metadata = excluded.metadata, value = excluded.value`
/** A long statement saves a call into SQLite for each row. They are made when first needed. */
const ROWS_PER_UPSERT = [250, 25, 1]
const upserts = new Map<string, string>()

function upsertOf(rows: number, alike: boolean): string {
  const name = `${rows} ${alike}`
  if (!upserts.has(name)) upserts.set(name, upsert(rows, alike ? '@expires, @type, @metadata' : '?, ?, ?'))
  return upserts.get(name)!
}

/** The entries of one namespace at one moment, on one connection. */
export class Table {
  readonly #connection: Connection
  readonly #name: string
  readonly #now: number
  /** That of an entry in the middle of the last page. */
  #usual: Stamp | undefined

  constructor(connection: Connection, name: string, now: number) {
    this.#connection = connection
    this.#name = name
    this.#now = now
  }

  get(keys: readonly string[], maxBytes?: number): Entry[] {
    if (keys.length === 1 && maxBytes === undefined) return this.#getOne(keys[0])
    const parameters = { name: this.#name, now: this.#now, keys: JSON.stringify(keys), limit: keys.length }
    if (maxBytes !== undefined) {
      checkAnswerSize(this.#connection.statement<[number]>(WEIGH_MANY).get(parameters)![0], maxBytes)
    }
    return this.#unpack(GET_MANY, parameters, Infinity)
  }

  page(request: PageRequest): Entry[] {
    const parameters = { ...this.#parameters(request), limit: request.limit }
    const { forward, backward } = request.marked === INDEXED_MARK ? MARKED_PAGE : ANY_PAGE
    return this.#unpack(request.reverse ? backward : forward, parameters, PAGE.bytes)
  }

  measure(span: EntrySpan): Size {
    const [count, bytes] = this.#connection
      .statement<number[]>(`SELECT count(*), total(length(value)) FROM entries WHERE ${SELECTED}`)
      .get(this.#parameters(span))!
    return { count, bytes }
  }

  put(writes: readonly Write[]): number {
    const [id, last] = this.#raiseVersion(writes.length)
    const first = last - writes.length + 1
    for (let done = 0; done < writes.length;) {
      const rows = writes.slice(done, done + ROWS_PER_UPSERT.find((count) => count <= writes.length - done)!)
      this.#upsert(rows, id, first + done)
      done += rows.length
    }
    return first
  }

  remove(keys: readonly string[]): void {
    const parameters = { name: this.#name, keys: JSON.stringify(keys) }
    this.#connection.run(`DELETE FROM entries WHERE ${IN_NAMESPACE} AND ${LISTED}`, parameters)
    this.#raiseVersion(1)
  }

  clear(): void {
    this.#connection.run(`DELETE FROM entries WHERE ${IN_NAMESPACE}`, { name: this.#name })
    this.#raiseVersion(1)
  }

  version(): number {
    const sql = 'SELECT version FROM namespaces WHERE name = ?'
    return this.#connection.statement<[number]>(sql).get(this.#name)?.[0] ?? 0
  }

  #raiseVersion(by: number): [id: number, version: number] {
    const sql = `INSERT INTO namespaces (name, version) VALUES (?, ?)
      ON CONFLICT (name) DO UPDATE SET version = version + excluded.version RETURNING id, version`
    return this.#connection.statement<[number, number]>(sql).get(this.#name, by)!
  }

  #parameters({ from, to, contentType, containing, marked }: EntrySpan): object {
    return {
      name: this.#name,
      now: this.#now,
      from,
      to: to ?? NO_END,
      type: contentType,
      containing,
      marked: marked && JSON.stringify(marked),
    }
  }

  #getOne(key: string): Entry[] {
    const row = this.#connection.statement<Row>(GET_ONE).get({ name: this.#name, now: this.#now, key })
    return row ? entriesOf([row]) : []
  }

  #unpack(sql: string, parameters: object, budget: number): Entry[] {
    const usual = this.#usual
    const row = this.#connection.statement<Packed>(sql).get({
      ...parameters,
      usualTime: usual?.updatedAt,
      usualMetadata: usual?.metadataText,
      usualType: usual?.contentType,
    })!
    if (row[0] === null) return []
    const keys = row[0].split('\0')
    const versions = JSON.parse(row[1]) as number[]
    const sizes = JSON.parse(row[2]) as number[]
    const stamps = row[3].split('\0')
    const values = row[4] ?? Buffer.alloc(0)

    const entries: Entry[] = []
    const decoder = new MetadataDecoder()
    const stampAt = (index: number): Stamp =>
      stamps[index] === '' ? usual! : parseStamp(stamps[index], decoder)
    const middle = stampAt(keys.length >> 1)
    if (middle.createdAt === middle.updatedAt && middle.expiresAt === null) this.#usual = middle
    let stamp = stampAt(0)
    for (let i = 0, offset = 0; i < keys.length && budget > 0; i++) {
      if (i > 0 && stamps[i] !== stamps[i - 1]) stamp = stampAt(i)
      budget -= sizes[i]
      entries.push({
        key: keys[i],
        value:
          sizes[i] > SMALL ? this.#getOne(keys[i])[0].value : values.subarray(offset, (offset += sizes[i])),
        contentType: stamp.contentType,
        metadata: stamp.metadata,
        expiresAt: stamp.expiresAt,
        version: versions[i],
        createdAt: stamp.createdAt,
        updatedAt: stamp.updatedAt,
      })
    }
    return entries
  }

  #upsert(rows: readonly Write[], id: number, version: number): void {
    const [{ expiresAt, contentType, metadata }] = rows
    const alike = rows.every(
      (row) => row.metadata === metadata && row.contentType === contentType && row.expiresAt === expiresAt,
    )
    const values: unknown[] = []
    for (const row of rows) {
      values.push(row.key, row.value)
      if (!alike) values.push(row.expiresAt, row.contentType, encodeMetadata(row.metadata))
    }
    const shared = {
      id,
      version,
      now: this.#now,
      expires: expiresAt,
      type: contentType,
      metadata: encodeMetadata(metadata),
    }
    this.#connection.run(upsertOf(rows.length, alike), values, shared)
  }
}

type Stamp = Omit<Entry, 'key' | 'value' | 'version'> & { metadataText: string }

function parseStamp(stamp: string, decoder: MetadataDecoder): Stamp {
  const [createdAt, updatedAt, expiresAt, metadata, contentType = ''] = stamp.split('\x01')
  return {
    createdAt: +createdAt,
    updatedAt: +updatedAt,
    expiresAt: +expiresAt || null,
    metadata: decoder.decode(metadata),
    metadataText: metadata,
    contentType,
  }
}
