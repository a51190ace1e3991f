import { at, refuse, RepobaseError } from '../../base/errors.js'
import { inPages } from '../../base/pages.js'
import { firstFew } from '../../base/wording.js'
import { cidOfEntry, isLive, type LiveEntry } from '../entry.js'
import { writableKey } from '../keys.js'
import { hasCollection } from '../query/collections.js'
import { describeMissingCollection } from '../query/misses.js'
import { checkListedAccounts, type NamedRecord } from '../query/names.js'
import type { RepoBase } from '../repo-base.js'
import type { Source } from '../source.js'
import type { BulkSummary } from './bulk.js'
import type { ChangeOptions } from './change-set.js'

/**
 * Deletes the records of a list. One that is gone already, or never was, is skipped and gets no tombstone.
 * One that no longer has its `cid` is a `conflict`, and then nothing is deleted.
 */
export async function deleteRecords(
  repo: RepoBase,
  records: readonly NamedRecord[],
  options: ChangeOptions = {},
): Promise<BulkSummary> {
  const byRecord = groupByKey(records)
  const keys = [...byRecord.keys()]
  const skipped: string[] = []
  const summary = await repo.change(options, async (set) => {
    checkListedAccounts(set.head, records)
    await checkListedCollections(set, records)
    set.logAs({ kind: 'edit', command: `delete ${firstFew(keys)}` })
    for (const page of inPages(keys)) {
      const stored = await set.lookUp(page)
      const live = page.map((key) => stored.get(key)).filter(isLive)
      skipped.push(...page.filter((key) => !isLive(stored.get(key))))
      for (const entry of live) for (const record of byRecord.get(entry.key)!) checkUnchanged(record, entry)
      await set.write(live.map((entry) => set.editor.edit(entry.key, entry, null)))
    }
  })
  return { ...summary, skipped }
}

function groupByKey(records: readonly NamedRecord[]): Map<string, NamedRecord[]> {
  const groups = new Map<string, NamedRecord[]>()
  for (const record of records) {
    const key = writableKey(record.collection, record.rkey)
    const group = groups.get(key)
    if (group) group.push(record)
    else groups.set(key, [record])
  }
  return groups
}

/** Any two columns look like a TSV row, so an unknown collection means that the list is of something else. */
async function checkListedCollections(source: Source, records: readonly NamedRecord[]): Promise<void> {
  const known = new Set<string>()
  for (const { collection, place } of records) {
    if (known.has(collection)) continue
    if (!(await hasCollection(source, collection))) {
      const cause = await describeMissingCollection(source, collection)
      at(place, () => refuse(cause))
    }
    known.add(collection)
  }
}

function checkUnchanged({ cid, place = 'the list' }: NamedRecord, entry: LiveEntry): void {
  if (cid === undefined || cid === cidOfEntry(entry)) return
  throw new RepobaseError(
    'conflict',
    `${place}: ${entry.key} no longer has the CID ${cid}, so nothing was deleted; list the records again`,
    { keys: [entry.key] },
  )
}
