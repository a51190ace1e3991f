import { resolve } from 'node:path'
import { ByteWriter } from '../../atproto/value/byte-writer.js'
import { writeBlock, writeHeader } from '../../atproto/car/writer.js'
import { digestAt, isBlockCid, parseCid } from '../../atproto/cid.js'
import { RepobaseError } from '../../base/errors.js'
import { Connection, patiently } from '../../kv/drivers/sqlite/connection.js'

/**
 * The repo in a PDS's own `store.sqlite`, as a CAR, so that it is checked like any other. The file is
 * only read, in one transaction, and the PDS may be running.
 */
export function readPdsStore(path: string): Promise<Buffer> {
  return patiently(path, () => {
    const connection = Connection.forReading(resolve(path))
    try {
      return connection.consistently(() => carOf(connection, path))
    } finally {
      connection.db.close()
    }
  })
}

function carOf(connection: Connection, path: string): Buffer {
  connection.run('BEGIN')
  const tables = connection
    .statement("SELECT 1 FROM sqlite_schema WHERE name IN ('repo_root', 'repo_block')")
    .all()
  const roots = tables.length === 2 ? connection.statement<[string]>('SELECT cid FROM repo_root').all() : []
  if (roots.length !== 1) {
    throw new RepobaseError(
      'not_a_store',
      `${path} is a SQLite file, but not a repobase store or one account's store.sqlite`,
    )
  }
  const out = new ByteWriter()
  writeHeader(out, roots[0][0])
  for (const [text, content] of connection
    .statement<[string, Buffer]>('SELECT cid, content FROM repo_block')
    .iterate()) {
    const cid = parseCid(text)
    if (cid && isBlockCid(cid, 0)) writeBlock(out, digestAt(cid, 0), content)
  }
  return out.view()
}
