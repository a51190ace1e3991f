import { systemCode } from '../../../base/errors.js'
import type { Connection } from './connection.js'

/** The read transactions of this process, each with the real path of its store. */
export const readers = new Map<Connection, string>()

/** Every write raises the first number, and a sweep lowers the second. */
const STATE = 'SELECT (SELECT total(version) FROM namespaces), (SELECT count(*) FROM entries)'

/**
 * Turns the write-ahead log on, which a copy made by `VACUUM INTO` lacks. That needs the file free of
 * readers, and those of this process may be waiting for this very writer, so they let go for an instant.
 */
export function useWal(writer: Connection, store: string): void {
  const turnOn = (): void => void writer.db.exec('PRAGMA journal_mode = WAL')
  try {
    turnOn()
  } catch (error) {
    if (!systemCode(error).startsWith('SQLITE_BUSY')) throw error
    const ours = [...readers.keys()].filter(
      (reader) => readers.get(reader) === store && reader.db.inTransaction,
    )
    const resumers = ours.map(suspend)
    try {
      turnOn()
    } finally {
      for (const resume of resumers) resume()
    }
  }
}

/** A reader that cannot have the same view back is left without a transaction, which fails its next call. */
function suspend(reader: Connection): () => void {
  const state = (): string => String(reader.statement(STATE).get())
  const before = state()
  reader.rollBack()
  return () => {
    try {
      reader.run('BEGIN')
      if (state() !== before) reader.rollBack()
    } catch {
      reader.rollBack()
    }
  }
}
