import type Database from 'better-sqlite3'
import { messageOf, RepobaseError, systemCode } from '../../base/errors.js'
import { type Span, spanAfter, spanOf } from '../../base/key-order.js'
import { PAGE } from '../../base/limits.js'
import { Connection } from '../../kv/drivers/sqlite/connection.js'
import { type Facts, newEntry, type RepoEntry, sameFacts } from '../../repo/entry.js'
import type { EntryRange } from '../../repo/source.js'

/** A line's number, or words for any other place in a file. */
export type Place = number | string

/** One of the entries that a file has for one key. */
export interface Version {
  account: number
  entry: RepoEntry
  place: Place
  /** When an event happened, in microseconds, or 0. */
  time: number
}

const SCHEMA = `
  CREATE TABLE entries (account, key, state, place, time, bytes);
  CREATE TABLE commits (account, rev, json);
  BEGIN`
const COLUMNS = 6
/** One statement for many rows halves the cost of each. */
const BATCH_ROWS = 64
const insertOf = (rows: number): string =>
  `INSERT INTO entries VALUES ${Array(rows).fill('(?, ?, ?, ?, ?, ?)').join()}`
const INSERT_BATCH = insertOf(BATCH_ROWS)

const REPEATED = `
  SELECT entries.rowid, account, place, time, key, bytes, state
  FROM (SELECT account, key FROM entries GROUP BY account, key HAVING count(*) > 1)
  CROSS JOIN entries USING (account, key)`
type RepeatedRow = [
  id: number,
  account: number,
  place: Place,
  time: number,
  key: string,
  bytes: Buffer | null,
  state: string,
]

const ONLY = { records: 'AND bytes IS NOT NULL', tombstones: 'AND bytes IS NULL' }
/** A page of records up to this size is within its limit of bytes. Larger ones are fetched singly. */
const SMALL_BYTES = Math.floor(PAGE.bytes / PAGE.entries)

/** A page comes as one row, each column joined, which takes a third of the time. No key holds a NUL. */
function selectPage({ only, reverse }: EntryRange): string {
  return `
    SELECT group_concat(key, char(0)), group_concat(state, char(0)), json_group_array(size),
      CAST(ifnull(group_concat(small, ''), '') AS BLOB)
    FROM (
      SELECT key, state, length(bytes) size, iif(length(bytes) <= ${SMALL_BYTES}, bytes, NULL) small FROM entries
      WHERE account = ? AND key >= ? AND key < ? ${only ? ONLY[only] : ''}
      ORDER BY key ${reverse ? 'DESC' : ''} LIMIT ${PAGE.entries})`
}
type PageRow = [keys: string | null, states: string, sizes: string, small: Buffer]

/** An entry's facts and expiry, and both as JSON. */
interface State {
  facts: Facts
  expiresAt: number | null
  json: string
}

/**
 * Takes entries in any order, and after `sort` gives them in order of key, for each account. They lie in a
 * temporary database: in memory while it is small, and then in a file that has no name.
 */
export class Sorter {
  readonly #connection = Connection.temporary()
  #batch: unknown[] = []
  #batchBytes = 0
  /** Entries that follow each other mostly have the same. */
  #state: State | undefined

  constructor() {
    this.#connection.db.exec(SCHEMA)
  }

  add({ account, entry, place, time }: Version): void {
    const { key, bytes, facts, expiresAt } = entry
    if (this.#state?.expiresAt !== expiresAt || !sameFacts(this.#state.facts, facts)) {
      this.#state = { facts, expiresAt, json: JSON.stringify([facts, expiresAt]) }
    }
    this.#batch.push(account, key, this.#state.json, place, time, bytes)
    this.#batchBytes += bytes?.length ?? 0
    if (this.#batch.length === BATCH_ROWS * COLUMNS || this.#batchBytes > PAGE.bytes) this.#flush()
  }

  addCommit(account: number, rev: string, json: string): void {
    this.#write('INSERT INTO commits VALUES (?, ?, ?)', [account, rev, json])
  }

  /** Where a key came again, `keepsLater` chooses between the best so far and the next in the file. */
  sort(keepsLater: (earlier: Version, later: Version) => boolean): void {
    this.#flush()
    this.#write('CREATE INDEX by_key ON entries (account, key)')
    this.#write('CREATE INDEX by_account ON commits (account)')
    const losers: number[] = []
    let best: (Version & { id: number }) | undefined
    for (const [id, account, place, time, key, bytes, state] of this.#select<RepeatedRow>(
      REPEATED,
    ).iterate()) {
      const next = { id, account, place, time, entry: this.#entryOf(key, bytes, state) }
      if (best?.account !== account || best.entry.key !== key) best = next
      else if (keepsLater(best, next)) {
        losers.push(best.id)
        best = next
      } else losers.push(id)
    }
    for (const id of Float64Array.from(losers).sort()) {
      this.#write('DELETE FROM entries WHERE rowid = ?', [id])
    }
  }

  get(account: number, key: string): RepoEntry | undefined {
    const sql = 'SELECT bytes, state FROM entries WHERE account = ? AND key = ?'
    const row = this.#select<[Buffer | null, string]>(sql).get(account, key)
    return row && this.#entryOf(key, ...row)
  }

  *pages(account: number, range: EntryRange): Generator<RepoEntry[]> {
    const select = this.#select<PageRow>(selectPage(range))
    for (let span: Span | undefined = spanOf(range); span;) {
      // SQLite puts every blob after every text, so one stands for "no end".
      const row: PageRow = select.get(account, span.from, span.to ?? Buffer.of(0))!
      const keys = row[0]?.split('\0') ?? []
      yield* this.#pagesOf(account, keys, row)
      span = keys.length < PAGE.entries ? undefined : spanAfter(span, keys.at(-1)!, range.reverse)
    }
  }

  /** In the order in which they were added. */
  *commits(account: number): Generator<string> {
    const sql = 'SELECT rowid, json FROM commits WHERE account = ? AND rowid > ? ORDER BY rowid'
    const next = this.#select<[number, string]>(sql)
    for (let row = next.get(account, 0); row; row = next.get(account, row[0])) yield row[1]
  }

  latestCommit(account: number): string | undefined {
    const sql = 'SELECT json, max(rev) FROM commits WHERE account = ?'
    return this.#select<[string | null]>(sql).get(account)?.[0] ?? undefined
  }

  close(): void {
    this.#connection.db.close()
  }

  *#pagesOf(
    account: number,
    keys: string[],
    [, joinedStates, joinedSizes, small]: PageRow,
  ): Generator<RepoEntry[]> {
    if (keys.length === 0) return
    const states = joinedStates.split('\0')
    const sizes = JSON.parse(joinedSizes) as (number | null)[]
    let page: RepoEntry[] = []
    let pageBytes = 0
    for (let index = 0, offset = 0; index < keys.length; index++) {
      const size = sizes[index]
      if (size === null) page.push(this.#entryOf(keys[index], null, states[index]))
      else if (size > SMALL_BYTES) page.push(this.get(account, keys[index])!)
      else {
        page.push(this.#entryOf(keys[index], small.subarray(offset, offset + size), states[index]))
        offset += size
      }
      pageBytes += size ?? 0
      if (pageBytes < PAGE.bytes && index < keys.length - 1) continue
      yield page
      page = []
      pageBytes = 0
    }
  }

  #entryOf(key: string, bytes: Buffer | null, json: string): RepoEntry {
    if (json !== this.#state?.json) {
      const [facts, expiresAt] = JSON.parse(json) as [Facts, number | null]
      this.#state = { facts, expiresAt, json }
    }
    return newEntry(key, bytes, this.#state.facts, this.#state.expiresAt)
  }

  #flush(): void {
    const rows = this.#batch.length / COLUMNS
    if (rows > 0) this.#write(rows === BATCH_ROWS ? INSERT_BATCH : insertOf(rows), this.#batch)
    this.#batch = []
    this.#batchBytes = 0
  }

  #select<Row>(sql: string): Database.Statement<unknown[], Row> {
    return this.#connection.statement<Row>(sql)
  }

  #write(sql: string, parameters: unknown[] = []): void {
    try {
      this.#connection.statement(sql).run(...parameters)
    } catch (error) {
      if (!/^SQLITE_(FULL|IOERR|CANTOPEN)/.test(systemCode(error))) throw error
      throw new RepobaseError(
        'io',
        `cannot write a temporary file: ${messageOf(error)}; TMPDIR names the folder`,
      )
    }
  }
}
