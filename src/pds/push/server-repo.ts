// The server's repo, without downloading it: ours, with pending edits taken back and the news laid over it.

import { describeGap } from '../../atproto/fault.js'
import { RepobaseError } from '../../base/errors.js'
import { compareKeys } from '../../base/key-order.js'
import { byKey } from '../../base/pages.js'
import { join } from '../../repo/change.js'
import { isLasting, newEntry, NO_FACTS, NONE, type RepoEntry } from '../../repo/entry.js'
import { replacedVersions } from '../../repo/history/replaced.js'
import { type PendingEdit, pendingEdits } from '../../repo/query/query.js'
import { SortedEntries } from '../../repo/sorted-entries.js'
import type { Source } from '../../repo/source.js'
import { newsIn } from '../../repo/upstream/news.js'
import type { RepoView } from '../../repo/view.js'
import type { Remote } from '../remote.js'

/** Past this many records that history no longer has, one download is quicker than asking for each. */
const MOST_ASKED = 50

/** `download` is undefined if the server has nothing new. Throws `damaged` if it takes everything to know. */
export async function serverRepo(
  view: RepoView,
  download: Source | undefined,
  remote: Remote,
): Promise<Source> {
  if (download?.signed === 'partial') return checkNoRangeIsLost(download)
  const news = download && (await newsIn(view, download))
  if (news?.extent === 'whole') return news.source

  const differing = new Map<string, RepoEntry>()
  for await (const page of news?.source.pages() ?? []) {
    for (const entry of page) differing.set(entry.key, entry)
  }
  const edits: PendingEdit[] = []
  for await (const page of pendingEdits(view)) {
    edits.push(...page.filter(({ entry }) => entry.expiresAt === null && !differing.has(entry.key)))
  }
  const replaced = await replacedRecords(view, edits, remote)
  for (const { entry } of edits) {
    differing.set(entry.key, newEntry(entry.key, replaced.get(entry.key) ?? null, NO_FACTS))
  }
  return overlaid(view, differing)
}

async function checkNoRangeIsLost(download: Source): Promise<Source> {
  const hidden = (await download.gaps?.())?.find((gap) => !('key' in gap))
  if (!hidden) return download
  const message = `${download.name} is damaged, and hides ${describeGap(hidden)}, so no write to it is safe`
  throw new RepobaseError('damaged', message)
}

async function replacedRecords(
  view: RepoView,
  edits: PendingEdit[],
  remote: Remote,
): Promise<Map<string, Buffer>> {
  const records = await replacedVersions(view, edits)
  const unknown = edits.filter(({ entry, base }) => base !== NONE && !records.has(entry.key))
  if (unknown.length > MOST_ASKED) throw new RepobaseError('damaged', 'too many records are not in history')
  for (const { entry, base } of unknown) {
    const record = await remote.record(entry.key, base)
    if (!record) throw new RepobaseError('damaged', `the server did not send ${entry.key}`)
    records.set(entry.key, record)
  }
  return records
}

function overlaid(view: RepoView, differing: Map<string, RepoEntry>): Source {
  const keys = [...differing.keys()].sort(compareKeys)
  const above = new SortedEntries(keys, (_, key) => differing.get(key)!)
  return {
    name: "the server's repo",
    kind: view.kind,
    head: view.head,
    async get(keys) {
      const ours = byKey(await view.get(keys.filter((key) => !differing.has(key))))
      return keys.flatMap((key) => differing.get(key) ?? ours.get(key) ?? []).filter(isLasting)
    },
    async *pages(range) {
      for await (const pairs of join(view.pages(range), above.pages({ ...range, only: undefined }))) {
        yield pairs.map(({ before, after }) => after ?? before!).filter(isLasting)
      }
    },
  }
}
