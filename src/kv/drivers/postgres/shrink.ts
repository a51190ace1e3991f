import { RepobaseError } from '../../../base/errors.js'
import { sleep } from '../../../base/time.js'
import type { Pool } from './pool.js'

const FILE = "SELECT pg_relation_filenode('kv_items')"
const OLDER_TRANSACTION = `
  SELECT pid FROM pg_stat_activity
  WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
    AND greatest(age(backend_xmin), age(backend_xid)) >= age($1::xid)`

/** `VACUUM FULL` reports success when it skips a table, and when it copies dead rows that someone may need. */
export async function shrink(pool: Pool): Promise<void> {
  await outwaitOlderTransactions(pool)
  const [[before]] = await pool.query(FILE)
  await pool.query('VACUUM FULL kv_items')
  const [[after]] = await pool.query(FILE)
  if (after === before) {
    throw new RepobaseError('io', `${pool.name}: only the role that owns kv_items can rewrite it`)
  }
}

async function outwaitOlderTransactions(pool: Pool): Promise<void> {
  const [[now]] = await pool.query('SELECT (txid_current() % 4294967296)::text')
  for (let attempt = 0; attempt < 50; attempt++) {
    if ((await pool.query(OLDER_TRANSACTION, now)).length === 0) return
    await sleep(100)
  }
  throw new RepobaseError(
    'io',
    `another program has a transaction open in ${pool.name}, which keeps old rows; wait until it has finished`,
  )
}
