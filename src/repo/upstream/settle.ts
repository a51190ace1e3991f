import { inPages } from '../../base/pages.js'
import type { Change } from '../change.js'
import { cidOfEntry, newEntry } from '../entry.js'
import type { PendingEdit } from '../query/query.js'
import type { RepoBase } from '../repo-base.js'
import { checkSameDid } from '../source.js'

export interface Acknowledgement {
  did: string
  /** The server's rev with the edits in it. */
  rev: string
  /** Its rev before them, if they are all that happened since. */
  previous?: string
}

/** Records that the server has these edits. A key edited again meanwhile stays pending, on the new base. */
export async function settle(
  repo: RepoBase,
  edits: readonly PendingEdit[],
  { did, rev, previous }: Acknowledgement,
): Promise<void> {
  await repo.change({}, async (set) => {
    checkSameDid(set.head.did, did, 'the push')
    let whole = set.head.synced && set.head.rev === previous
    for (const page of inPages(edits)) {
      const current = await set.lookUp(page.map(({ entry }) => entry.key))
      const changes: Change[] = []
      for (const {
        entry: { key },
        base,
        cid,
      } of page) {
        const before = current.get(key)
        if (before?.facts.base !== base) whole = false
        else {
          const facts = { edit: before.facts.edit, seen: rev, base: cidOfEntry(before) === cid ? null : cid }
          changes.push({ key, before, after: newEntry(key, before.bytes, facts) })
        }
      }
      await set.write(changes)
    }
    if (rev > (set.head.rev ?? '')) set.state.upstream = { ...set.head, rev, synced: whole }
    set.state.pushed = set.state.changes
  })
}
