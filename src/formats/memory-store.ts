import type { Kv } from '../kv/kv.js'
import { MEMORY, openKv, type OpenOptions } from '../kv/open.js'
import { compact } from '../repo/history/compact.js'
import { importSource } from '../repo/upstream/import.js'
import { RepoBase } from '../repo/repo-base.js'
import { openSnapshot } from './open.js'

/** A snapshot as a store with no history, for what needs one only to look: a dry run, or a scan of keys. */
export async function storeInMemory(path: string, options: OpenOptions): Promise<Kv> {
  const snapshot = await openSnapshot(path)
  const repo = new RepoBase(await openKv(MEMORY, options))
  await importSource(repo, snapshot, { replace: true })
  await compact(repo)
  return repo.kv
}
