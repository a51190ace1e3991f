import type Database from 'better-sqlite3'
import { messageOf, RepobaseError, systemCode } from '../../base/errors.js'
import { spanAfter, spanOf } from '../../base/key-order.js'
import { PAGE } from '../../base/limits.js'
import { Connection } from '../../kv/drivers/sqlite/connection.js'
import { type Facts, newEntry, NO_FACTS, type RepoEntry } from '../../repo/entry.js'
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
  CREATE TABLE entries (account, key, facts, expires_at, place, time, bytes);
  CREATE TABLE commits (account, rev, json);
  BEGIN`
const INSERT = 'INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)'
const ENTRY = 'key, bytes, facts, expires_at'
const ONLY = { records: 'AND bytes IS NOT NULL', tombstones: 'AND bytes IS NULL' }
const REPEATED = `
  SELECT entries.rowid, account, place, time, ${ENTRY}
  FROM (SELECT account, key FROM entries GROUP BY account, key HAVING count(*) > 1)
  CROSS JOIN entries USING (account, key)`

type EntryRow = [key: string, bytes: Buffer | null, facts: string, expiresAt: number | null]
type VersionRow = [id: number, account: number, place: Place, time: number, ...EntryRow]

/**
 * Takes entries in any order, and after `sort` gives them in order of key, for each account. They lie in a
 * temporary database: in memory while it is small, and then in a file that has no name.
 */
export class Sorter {
  readonly #connection = Connection.temporary()
  /** Entries that follow each other mostly have the same facts. */
  #last = { facts: NO_FACTS, json: JSON.stringify(NO_FACTS) }

  constructor() {
    this.#connection.db.exec(SCHEMA)
  }

  add({ account, entry, place, time }: Version): void {
    const { key, bytes, facts, expiresAt } = entry
    if (facts !== this.#last.facts) this.#last = { facts, json: JSON.stringify(facts) }
    this.#write(INSERT, account, key, this.#last.json, expiresAt, place, time, bytes)
  }

  addCommit(account: number, rev: string, json: string): void {
    this.#write('INSERT INTO commits VALUES (?, ?, ?)', account, rev, json)
  }

  /** Where a key came again, `keepsLater` chooses between the best so far and the next in the file. */
  sort(keepsLater: (earlier: Version, later: Version) => boolean): void {
    this.#write('CREATE INDEX by_key ON entries (account, key)')
    this.#write('CREATE INDEX by_account ON commits (account)')
    const losers: number[] = []
    let best: (Version & { id: number }) | undefined
    for (const [id, account, place, time, ...row] of this.#select<VersionRow>(REPEATED).iterate()) {
      const next = { id, account, place, time, entry: this.#entryOf(row) }
      if (best?.account !== account || best.entry.key !== next.entry.key) best = next
      else if (keepsLater(best, next)) {
        losers.push(best.id)
        best = next
      } else losers.push(id)
    }
    for (const id of Float64Array.from(losers).sort()) this.#write('DELETE FROM entries WHERE rowid = ?', id)
  }

  get(account: number, keys: readonly string[]): RepoEntry[] {
    const select = this.#select<EntryRow>(`SELECT ${ENTRY} FROM entries WHERE account = ? AND key = ?`)
    return keys.flatMap((key) => select.all(account, key).map((row) => this.#entryOf(row)))
  }

  *pages(account: number, range: EntryRange): Generator<RepoEntry[]> {
    const { only, reverse } = range
    for (let span = spanOf(range); ;) {
      const select = this.#select<EntryRow>(
        `SELECT ${ENTRY} FROM entries WHERE account = ? AND key >= ? AND key < ? ${only ? ONLY[only] : ''}
         ORDER BY key ${reverse ? 'DESC' : ''}`,
      )
      const page: RepoEntry[] = []
      let room: number = PAGE.bytes
      // SQLite puts every blob after every text, so one stands for "no end".
      for (const row of select.iterate(account, span.from, span.to ?? Buffer.of(0))) {
        page.push(this.#entryOf(row))
        room -= row[1]?.length ?? 0
        if (page.length === PAGE.entries || room <= 0) break
      }
      const isLast = page.length < PAGE.entries && room > 0
      if (!isLast) span = spanAfter(span, page.at(-1)!.key, reverse)
      if (page.length > 0) yield page
      if (isLast) return
    }
  }

  /** In the order in which they were added. */
  *commits(account: number): Generator<string> {
    const next = this.#select<[number, string]>(
      'SELECT rowid, json FROM commits WHERE account = ? AND rowid > ?',
    )
    for (let row = next.get(account, 0); row; row = next.get(account, row[0])) yield row[1]
  }

  latestCommit(account: number): string | undefined {
    const sql = 'SELECT json, max(rev) FROM commits WHERE account = ?'
    return this.#select<[string | null]>(sql).get(account)?.[0] ?? undefined
  }

  close(): void {
    this.#connection.db.close()
  }

  #entryOf([key, bytes, json, expiresAt]: EntryRow): RepoEntry {
    if (json !== this.#last.json) this.#last = { facts: JSON.parse(json) as Facts, json }
    return newEntry(key, bytes, this.#last.facts, expiresAt)
  }

  #select<Row>(sql: string): Database.Statement<unknown[], Row> {
    return this.#connection.statement<Row>(sql)
  }

  #write(sql: string, ...parameters: unknown[]): void {
    try {
      this.#connection.run(sql, ...parameters)
    } catch (error) {
      if (!/^SQLITE_(FULL|IOERR|CANTOPEN)/.test(systemCode(error))) throw error
      throw new RepobaseError(
        'io',
        `cannot write a temporary file: ${messageOf(error)}; TMPDIR names the folder`,
      )
    }
  }
}
