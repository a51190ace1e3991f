import { existsSync, statSync } from 'node:fs'
import { type Command, Option } from 'commander'

export interface AllFlag {
  allRepos?: boolean
}

export function allReposOption(command: Command, conflicts: string[] = []): Command {
  return command.addOption(
    new Option('-A, --all-repos', 'cover every repo of the store').conflicts(conflicts),
  )
}

export const SOURCES_OR_DB = "snapshots, stores, a folder of CARs or a PDS's data folder; --db unless given"

/** No handle ends like these, and a profile's address is the only account with a slash. */
export const LIKE_A_FILE = /^-$|^(?!at:|.*bsky\.app\/).*(\/|\.(txt|csv|tsv|json|ndjson|jsonl)$)/i

export function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile()
}

/** Whether `verify` or `info` is asked about more than one repo. */
export async function namesMany(locations: string[], flags: AllFlag & { from?: string }): Promise<boolean> {
  if (flags.allRepos || locations.length > 1) return true
  if (locations.length === 0 || flags.from === 'dir') return false
  if (!existsSync(locations[0]) || !statSync(locations[0]).isDirectory()) return false
  return (await import('../../formats/find-sources.js')).holdsManyRepos(locations[0])
}
