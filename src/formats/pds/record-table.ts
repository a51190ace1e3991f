import type { Fault } from '../../atproto/fault.js'
import { findPath } from '../../atproto/mst/path.js'
import { walkMst } from '../../atproto/mst/walk.js'
import type { Connection } from '../../kv/drivers/sqlite/connection.js'
import type { Audit, SignedTree } from '../../repo/source.js'

type Row = [cid: string, key: string]

/** A PDS answers `getRecord` and `listRecords` from this table, so a record that it lacks is as good as lost. */
export function checkRecordTable(connection: Connection, did: string, { blocks, root }: SignedTree): Audit {
  if (!connection.statement("SELECT 1 FROM sqlite_schema WHERE name = 'record'").get()) {
    return { problems: [], notes: ['it has no record table'] }
  }
  const faults: Fault[] = []
  const add = (place: string, message: string): void => void faults.push({ kind: 'store', place, message })
  const prefix = `at://${did}/`

  const byUri = connection.statement<Row>("SELECT cid, collection || '/' || rkey FROM record WHERE uri = ?")
  let found = 0
  walkMst(blocks, root, {
    onEntry({ key, cid }) {
      const row = byUri.get(prefix + key)
      if (!row) return add(key, 'the tree has it, but the record table has no row for it')
      found++
      if (row[0] !== cid) add(key, `the record table gives it the CID ${row[0]}, but the tree ${cid}`)
      if (row[1] !== key) add(key, `the record table files it under ${row[1]}`)
    },
  })

  const [rows] = connection.statement<[number]>('SELECT count(*) FROM record').get()!
  if (rows === found) return { problems: faults, notes: [] }
  for (const [uri] of connection.statement<[string]>('SELECT CAST(uri AS TEXT) FROM record').iterate()) {
    const key = uri.startsWith(prefix) ? uri.slice(prefix.length) : uri
    // Behind a lost node, nothing can be said of a row.
    const isStray = key === uri || findPath(blocks, root, key).proof === 'absent'
    if (isStray) add(key, 'the record table has a row for it, but the tree does not have it')
  }
  return { problems: faults, notes: [] }
}
