import { inPages } from '../../base/pages.js'
import type { Change } from '../change.js'
import { cidOfEntry, newEntry, scratchOver, withoutScratch } from '../entry.js'
import type { PendingEdit } from '../query/query.js'
import type { RepoBase } from '../repo-base.js'
import { checkSameDid } from '../source.js'

/** Records that the server has these edits as of `rev`. A key edited again meanwhile stays pending, on the new base. */
export async function settle(
  repo: RepoBase,
  edits: readonly PendingEdit[],
  did: string,
  rev: string,
): Promise<void> {
  await repo.change({}, async (set) => {
    checkSameDid(set.head.did, did, 'the push')
    for (const page of inPages(edits)) {
      const stored = await set.lookUp(page.map(({ entry }) => entry.key))
      const changes: Change[] = []
      for (const { entry, base, cid } of page) {
        const { key } = entry
        const before = stored.get(key)
        const lasting = withoutScratch(before)
        // A pull has come between, and knows better.
        if (!before || lasting?.facts.base !== base) continue
        const facts = { edit: lasting.facts.edit, seen: rev, base: cidOfEntry(lasting) === cid ? null : cid }
        const settled = newEntry(key, lasting.bytes, facts)
        const after = lasting === before ? settled : scratchOver(settled, before.bytes, before.expiresAt)
        changes.push({ key, before, after })
      }
      await set.writeUpstream(changes)
    }
    if (rev > (set.head.rev ?? '')) set.state.upstream = { ...set.head, rev }
    set.state.pushed = set.state.changes
  })
}
