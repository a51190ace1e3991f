import { RepobaseError } from '../../../base/errors.js'
import { INDEXED_MARK } from '../../driver.js'
import type { Pool, Query } from './pool.js'

const FORMAT = 2

const MARKED_INDEX = `CREATE INDEX IF NOT EXISTS kv_items_marked ON kv_items (namespace, key)
  WHERE position('"${INDEXED_MARK}"' IN metadata) > 0`

const SCHEMA = `
  CREATE TABLE kv_format (format integer NOT NULL);
  INSERT INTO kv_format VALUES (${FORMAT});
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
  CREATE INDEX kv_items_by_expiry ON kv_items (expires_at) WHERE expires_at IS NOT NULL;
  ${MARKED_INDEX}`

// The index needs the table free of other writers, and waiting for one that waits for us would never
// end. It only saves time, so it is left to a later write, as it is by a role that does not own the table.
const TO_FORMAT_2 = `
  DO $$ BEGIN
    LOCK TABLE kv_items IN SHARE MODE NOWAIT;
    ${MARKED_INDEX};
  EXCEPTION WHEN lock_not_available OR insufficient_privilege THEN NULL;
  END $$`

/** "RpBs" */
const CREATION_LOCK = 0x52704273

/** Creates the store if that is needed and allowed, and tells whether it is up to date. */
export async function prepareStore(pool: Pool, create: boolean): Promise<boolean> {
  const found = await examine(pool.name, pool.query)
  if (found.format > 0) return found.format === FORMAT && found.isIndexed
  if (!create) {
    throw new RepobaseError('no_store', `there is no store in ${pool.name}`, { reason: 'missing_store' })
  }
  await pool.transact('ISOLATION LEVEL READ COMMITTED', async (query) => {
    await query('SELECT pg_advisory_xact_lock($1)', CREATION_LOCK)
    const { format } = await examine(pool.name, query)
    if (format === 0) await query(SCHEMA)
  })
  return true
}

/**
 * Brings an older store up to date, as the last step of a transaction that has written to it. That
 * transaction may yet fail, so this returns true only if there was nothing to do.
 */
export async function upgrade(name: string, query: Query): Promise<boolean> {
  const { format, isIndexed } = await examine(name, query)
  if (!isIndexed) await query(TO_FORMAT_2)
  if (format < FORMAT) await query('UPDATE kv_format SET format = $1', FORMAT)
  return isIndexed && format === FORMAT
}

/** A database without a store has format 0. */
async function examine(name: string, query: Query): Promise<{ format: number; isIndexed: boolean }> {
  const [[encoding, ours, items, isIndexed]] = await query<[string, boolean, boolean, boolean]>(
    `SELECT current_setting('server_encoding'), bool_or(tablename = 'kv_format'), bool_or(tablename = 'kv_items'),
       to_regclass('kv_items_marked') IS NOT NULL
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
  if (format > FORMAT) {
    throw new RepobaseError(
      'io',
      `${name} has store format ${format}, newer than this release's; upgrade repobase`,
    )
  }
  return { format, isIndexed }
}
