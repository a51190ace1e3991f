import { RepobaseError } from '../../base/errors.js'
import type { Change } from '../change.js'
import { fromKv, isLive } from '../entry.js'
import { writableKey } from '../keys.js'
import type { ApplyResult, RepoBase } from '../repo-base.js'
import type { ChangeOptions } from '../write/change-set.js'
import { readKeyHistory } from './history.js'

/** Brings a deleted record back as it last was. */
export async function restore(
  repo: RepoBase,
  collection: string,
  rkey: string,
  options: ChangeOptions = {},
): Promise<ApplyResult> {
  const key = writableKey(collection, rkey)
  const changes: Change[] = []
  const summary = await repo.change(options, async (set) => {
    set.logAs({ kind: 'edit', command: `restore ${key}` })
    const current = (await set.get([key])).at(0)
    if (isLive(current)) {
      throw new RepobaseError('conflict', `${key} is not deleted`, { reason: 'not_deleted' })
    }
    for await (const { before } of readKeyHistory(set.kv, key)) {
      const old = fromKv(before)
      if (!isLive(old) || (old.expiresAt ?? Infinity) <= set.kv.now) continue
      changes.push(set.editor.edit(key, current, old.bytes, old.expiresAt))
      return set.write(changes)
    }
    throw new RepobaseError(
      'not_found',
      `history holds no content of ${key}; it lasts 30 days, or until compact`,
    )
  })
  return { ...summary, changes }
}
