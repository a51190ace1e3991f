import { copyFileSync, readFileSync } from 'node:fs'
import Database from 'better-sqlite3'
import { START } from './sandbox.js'

/** A copy of the `store.db` beside a test, as if it had been written just now. */
export function copyOfStore(box, testUrl) {
  const path = box.path('copy.db')
  copyFileSync(new URL('store.db', testUrl), path)
  box.clock.advance(Date.now() - START)
  const db = new Database(path)
  db.prepare('UPDATE entries SET expires_at = expires_at + ?').run(box.clock() - START)
  return db
}

/** Each makes that copy the sandbox's store. */
export const thaw = {
  async sqlite(box, testUrl) {
    const { name } = copyOfStore(box, testUrl).close()
    box.env.REPOBASE_DB = name
    return {
      content: async () => readFileSync(name),
      format: async () => readFileSync(name).readUInt32BE(60),
    }
  },

  /** The same rows, in the tables of the `postgres.sql` beside it. */
  async postgres(box, testUrl, postgres) {
    const url = (box.env.REPOBASE_DB = await postgres.createDatabase())
    await postgres.query(url, readFileSync(new URL('postgres.sql', testUrl), 'utf8'))
    const db = copyOfStore(box, testUrl)
    const insert = async (table, sql) => {
      for (const values of db.prepare(sql).raw().all()) {
        await postgres.query(url, {
          text: `INSERT INTO ${table} VALUES (${values.map((_, at) => `$${at + 1}`)})`,
          values,
        })
      }
    }
    await insert('kv_namespaces', 'SELECT name, version FROM namespaces')
    await insert(
      'kv_items',
      `SELECT name, key, entries.version, created_at, updated_at, expires_at, content_type, metadata, value
       FROM entries JOIN namespaces ON id = namespace`,
    )
    db.close()
    return {
      content: () => postgres.query(url, 'SELECT xmin::text, * FROM kv_items ORDER BY namespace, key'),
      format: async () => (await postgres.query(url, 'TABLE kv_format'))[0].format,
    }
  },
}
