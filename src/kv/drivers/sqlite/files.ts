// A database and the files that SQLite keeps beside it. Nothing here opens one: closing that descriptor
// would drop every lock that this process holds on it.

import { accessSync, chmodSync, constants, existsSync, realpathSync, statSync } from 'node:fs'

/** SQLite keeps its log beside the file that a link leads to. */
export function realPathOf(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : path
}

export function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK)
    return true
  } catch {
    return false
  }
}

/** Changes whenever the file is written or replaced. */
export function stampOf(path: string): string {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false })
  return `${stats?.ino} ${stats?.size} ${stats?.mtimeNs}`
}

/** With no log beside it, the main file is the whole database. */
export function isWhole(path: string): boolean {
  return ['-wal', '-journal'].every((suffix) => !statSync(path + suffix, { throwIfNoEntry: false })?.size)
}

/** Files that were made while the database was read-only have that mode, and would fail every write. */
export function unblockLog(path: string): void {
  for (const file of [`${path}-wal`, `${path}-shm`]) {
    const stats = statSync(file, { throwIfNoEntry: false })
    if (stats && stats.uid === process.getuid?.() && !(stats.mode & constants.S_IWUSR)) {
      chmodSync(file, stats.mode | constants.S_IWUSR)
    }
  }
}
