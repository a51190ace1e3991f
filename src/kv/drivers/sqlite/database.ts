import Database from 'better-sqlite3'
import { createRequire } from 'node:module'

const ADDON = 'better-sqlite3/build/Release/better_sqlite3.node'

/** The one way to open SQLite. Left to itself, better-sqlite3 would search for its addon, and from a bundle fail. */
export function openDatabase(file: string | Buffer, options: Database.Options = {}): Database.Database {
  // Read once, when the addon loads. `immutable=1` needs it.
  process.env.SQLITE_USE_URI ??= '1'
  // The option also takes the loaded addon, which its type does not say.
  const nativeBinding = createRequire(import.meta.url)(ADDON) as string
  return new Database(file, { ...options, nativeBinding })
}
