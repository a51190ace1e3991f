import type Database from 'better-sqlite3'
import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { hasCode, messageOf, RepobaseError, systemCode } from '../../base/errors.js'
import { Connection, patiently } from '../../kv/drivers/sqlite/connection.js'
import { openDatabase } from '../../kv/drivers/sqlite/database.js'
import { isLive } from '../../repo/entry.js'
import type { ExportPass } from '../export-pass.js'
import { createTables, TABLE_NAMES, TableFiller } from './tables.js'

const INDEXES = `
  CREATE UNIQUE INDEX records_by_key ON records (collection, rkey);
  CREATE INDEX records_by_uri ON records (uri);
  CREATE UNIQUE INDEX tombstones_by_key ON tombstones (collection, rkey)`

export async function writeTo(draft: string, pass: ExportPass, target: string): Promise<void> {
  checkNotInUse(target)
  const db = openDatabase(draft)
  try {
    createTables(db)
    db.exec('BEGIN')
    await fill(db, pass)
    db.exec(`${INDEXES}; COMMIT`)
  } catch (error) {
    if (!systemCode(error).startsWith('SQLITE_')) throw error
    throw new RepobaseError('io', `cannot write ${target}: ${messageOf(error)}`, { cause: error })
  } finally {
    db.close()
  }
}

async function fill(db: Database.Database, pass: ExportPass): Promise<void> {
  const origin = { did: pass.source.head.did, now: pass.source.now ?? Date.now() }
  const records = new TableFiller(db, 'records')
  const tombstones = new TableFiller(db, 'tombstones')
  for await (const page of pass.pages({ tombstones: true })) {
    const deleted = page.filter((entry) => !isLive(entry))
    records.add(page.filter(isLive), origin)
    tombstones.add(deleted, origin)
  }
}

/** A store, or a PDS's own, may well have such a name. */
export async function checkReplaceable(target: string): Promise<void> {
  const tables = await patiently(target, () => tablesOf(target)).catch((error: unknown) => {
    if (hasCode(error, 'not_a_store')) return []
    throw error
  })
  const other = tables.find((table) => !(TABLE_NAMES as string[]).includes(table))
  if (other === undefined) return
  throw new RepobaseError(
    'usage',
    `${target} has the table ${other}, which no export wrote, so it is not replaced`,
  )
}

function tablesOf(path: string): string[] {
  const connection = Connection.forReading(resolve(path))
  try {
    const tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
    return connection.statement<[string]>(tables).all().flat()
  } finally {
    connection.db.close()
  }
}

/** SQLite would apply the old database's log to the new one. */
function checkNotInUse(target: string): void {
  const log = [`${target}-wal`, `${target}-journal`].find(existsSync)
  if (!log) return
  throw new RepobaseError('usage', `${log} exists, so a program has that database open, or crashed with it`)
}
