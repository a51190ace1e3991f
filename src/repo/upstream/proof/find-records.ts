import { type Digest, digestOf } from '../../../atproto/cid.js'
import { inPages } from '../../../base/pages.js'
import { readAllReplaced } from '../../history/history.js'
import type { StoredRepo } from '../../state.js'

/** Finds records by their hash, under any key or in history. The `likely` keys are tried first. */
export async function findRecords(
  repo: StoredRepo,
  digests: readonly Digest[],
  likely: readonly string[],
): Promise<Map<Digest, Buffer>> {
  const wanted = new Set(digests)
  const found = new Map<Digest, Buffer>()
  if (wanted.size === 0) return found
  for await (const page of everyRecord(repo, likely)) {
    for (const bytes of page) {
      const digest = bytes ? digestOf(bytes) : ''
      if (wanted.delete(digest)) found.set(digest, Buffer.from(bytes!))
    }
    if (wanted.size === 0) break
  }
  return found
}

async function* everyRecord(repo: StoredRepo, likely: readonly string[]): AsyncGenerator<(Buffer | null)[]> {
  for (const keys of inPages(likely)) yield (await repo.get(keys)).map(({ bytes }) => bytes)
  for await (const page of repo.pages({ only: 'records' })) yield page.map(({ bytes }) => bytes)
  for await (const page of readAllReplaced(repo.kv)) yield page.map(({ before }) => before?.value ?? null)
}
