import { existsSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { isDid } from '../../atproto/syntax.js'
import { messageOf } from '../../base/errors.js'
import { Connection } from '../../kv/drivers/sqlite/connection.js'

/** The DIDs in a data folder's own list. Only it tells of an account whose whole folder is lost. */
export function listedAccounts(folder: string, onNotice?: (message: string) => void): string[] {
  const path = join(folder, 'account.sqlite')
  if (!existsSync(path)) return []
  let connection: Connection | undefined
  try {
    connection = Connection.forGlancing(resolve(path))
    const rows = connection.statement<[unknown]>('SELECT did FROM actor')
    return connection.consistently(() => rows.all().flat()).filter(isDid)
  } catch (error) {
    onNotice?.(`${path} cannot be read, so an account without a folder goes unnoticed: ${messageOf(error)}`)
    return []
  } finally {
    connection?.db.close()
  }
}
