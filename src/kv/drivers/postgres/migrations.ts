import { RepobaseError } from '../../../base/errors.js'
import type { Pool, Query } from './pool.js'

/** The store's format is the number of these that have run. Append; never edit. */
const MIGRATIONS = [
  `CREATE TABLE kv_format (format integer NOT NULL);
   INSERT INTO kv_format VALUES (0);
   CREATE TABLE kv_namespaces (name text COLLATE "C" PRIMARY KEY, version bigint NOT NULL);
   CREATE TABLE kv_items (
     namespace text COLLATE "C" NOT NULL,
     key text COLLATE "C" NOT NULL,
     version bigint NOT NULL,
     created_at bigint NOT NULL,
     updated_at bigint NOT NULL,
     expires_at bigint,
     content_type text NOT NULL,
     metadata text NOT NULL,
     value bytea NOT NULL,
     PRIMARY KEY (namespace, key)
   );
   CREATE INDEX kv_items_by_expiry ON kv_items (expires_at) WHERE expires_at IS NOT NULL`,
]

/** "RpBs" */
const MIGRATION_LOCK = 0x52704273

export async function migrate(pool: Pool, create: boolean): Promise<void> {
  const found = await formatOf(pool.name, pool.query)
  if (found === MIGRATIONS.length) return
  if (found === 0 && !create) {
    throw new RepobaseError('no_store', `there is no store in ${pool.name}`, { reason: 'missing_store' })
  }
  await pool.transact('ISOLATION LEVEL READ COMMITTED', async (query) => {
    await query('SELECT pg_advisory_xact_lock($1)', MIGRATION_LOCK)
    for (const migration of MIGRATIONS.slice(await formatOf(pool.name, query))) await query(migration)
    await query('UPDATE kv_format SET format = $1', MIGRATIONS.length)
  })
}

async function formatOf(name: string, query: Query): Promise<number> {
  const [[encoding, ours, items]] = await query<[string, boolean, boolean]>(
    `SELECT current_setting('server_encoding'), bool_or(tablename = 'kv_format'), bool_or(tablename = 'kv_items')
     FROM pg_tables WHERE schemaname = current_schema()`,
  )
  if (encoding !== 'UTF8') {
    throw new RepobaseError(
      'not_a_store',
      `${name} has the encoding ${encoding}; create the database as UTF8`,
    )
  }
  if (!ours && items) {
    throw new RepobaseError('not_a_store', `${name} has a kv_items table of another program`)
  }
  const [[format]] = ours ? await query<[number]>('SELECT format FROM kv_format') : [[0]]
  if (format > MIGRATIONS.length) {
    throw new RepobaseError(
      'io',
      `${name} has store format ${format}, newer than this release's; upgrade repobase`,
    )
  }
  return format
}
