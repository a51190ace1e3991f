import { RepobaseError } from '../../base/errors.js'
import { compareKeys } from '../../base/key-order.js'
import { byKey, inPages } from '../../base/pages.js'
import { type Difference, differencesIn, join } from '../change.js'
import { cidOfEntry, fromKv, isLive, newEntry, NO_FACTS, NONE, type RepoEntry } from '../entry.js'
import { splitKey } from '../keys.js'
import { type PendingEdit, pendingEdits } from '../query/query.js'
import { SortedEntries } from '../sorted-entries.js'
import type { Source } from '../source.js'
import type { RepoView } from '../view.js'
import { type Logged, notInLog, readLog, readReplaced, type Replaced } from './history.js'
import { findVersions, type MayHaveHistory, replacedVersions } from './replaced.js'

/** A difference read from history, which may have kept only the CID of a side. That side is then undefined. */
export interface RecalledDifference extends Difference {
  forgotten?: { before?: string; after?: string }
}

/** Finding what edits replaced may read all of history, so it is done for many at once. */
const EDITS_AT_ONCE = 50_000

/** What a push would send, against what the upstream has. Scratch is left out. */
export async function* diffPending(
  source: Source,
  { onScratch }: { onScratch?: (key: string) => void } = {},
): AsyncGenerator<RecalledDifference[]> {
  let edits: PendingEdit[] = []
  for await (const page of pendingEdits(source)) {
    for (const edit of page) {
      if (edit.entry.expiresAt === null) edits.push(edit)
      else onScratch?.(edit.entry.key)
    }
    const needsHistory = edits.some(({ base }) => base !== NONE)
    if (needsHistory && edits.length < EDITS_AT_ONCE) continue
    yield* inPages(await differencesOfEdits(source, edits))
    edits = []
  }
  yield* inPages(await differencesOfEdits(source, edits))
}

async function differencesOfEdits(
  { kv }: MayHaveHistory,
  edits: PendingEdit[],
): Promise<RecalledDifference[]> {
  const replaced = kv && (await replacedVersions({ kv }, edits))
  return edits.map((edit) => differenceOfEdit(edit, recalled(edit.entry.key, replaced?.get(edit.entry.key))))
}

/** `before` is the record that the edit replaces, if that is still to be had. */
export function differenceOfEdit(
  { action, entry, base }: PendingEdit,
  before: RepoEntry | undefined,
): RecalledDifference {
  const forgotten = before || base === NONE ? undefined : { before: base }
  return { action, key: entry.key, before, after: entry, forgotten }
}

function recalled(key: string, bytes: Buffer | undefined): RepoEntry | undefined {
  return bytes && newEntry(key, bytes, NO_FACTS)
}

/** The change set with this id, or the latest. */
export async function findChangeSet({ kv }: RepoView, id?: number): Promise<Logged> {
  for await (const entry of readLog(kv)) if (id === undefined || entry.id === id) return entry
  throw notInLog(id === undefined ? 'there is no change set' : `there is no change set ${id}`)
}

/** What one change set did: the one with this id, or the latest. */
export async function* diffChangeSet(view: RepoView, id?: number): AsyncGenerator<RecalledDifference[]> {
  const change = await findChangeSet(view, id)
  if (change.fresh && !change.undone) {
    yield* firstImport(view, change.id)
    return
  }
  let isListed = false
  for await (const page of readReplaced(view.kv, change.id)) {
    isListed = true
    const records = page.filter(({ key }) => splitKey(key))
    const differences = await recallWrites(view, records)
    if (differences.length > 0) yield differences
  }
  if (isListed || change.created + change.updated + change.deleted === 0) return
  const why =
    change.kind === 'push'
      ? 'it is a push, so show the edits that it sent'
      : 'an import into an empty repo keeps no copies, and nor does the undo of an import'
  throw new RepobaseError('not_found', `history has only the counts of change set ${change.id}: ${why}`)
}

/** History has what each write replaced. What it wrote is in the repo, or was replaced in its turn. */
async function recallWrites(view: RepoView, writes: Replaced[]): Promise<RecalledDifference[]> {
  const stored = byKey(await view.get(writes.map(({ key }) => key).sort(compareKeys)))
  const wanted = new Map<string, string>()
  for (const { key, cid } of writes) {
    if (cid !== NONE && cid !== cidOfEntry(stored.get(key))) wanted.set(key, cid)
  }
  const later = await findVersions(view.kv, wanted)
  return writes.flatMap(({ key, cid, before: replaced }): RecalledDifference[] => {
    const before = fromKv(replaced)
    if (cidOfEntry(before) === cid) return []
    if (cid === NONE) return [{ action: 'delete', key, before, after: undefined }]
    const after = wanted.has(key) ? recalled(key, later.get(key)) : stored.get(key)
    const forgotten = after ? undefined : { after: cid }
    return [{ action: isLive(before) ? 'update' : 'create', key, before, after, forgotten }]
  })
}

/** History does not list an import into an empty repo: its records are today's, with later changes taken back. */
async function* firstImport(view: RepoView, id: number): AsyncGenerator<Difference[]> {
  const earliest = new Map<string, RepoEntry | undefined>()
  for await (const later of readLog(view.kv)) {
    if (later.id === id) break
    for await (const page of readReplaced(view.kv, later.id)) {
      for (const { key, before } of page) if (splitKey(key)) earliest.set(key, fromKv(before))
    }
  }
  const changed = [...earliest.values()].filter(isLive).sort((a, b) => compareKeys(a.key, b.key))
  const { pages } = new SortedEntries(
    changed.map(({ key }) => key),
    (index) => changed[index],
  )
  for await (const pairs of join(pages(), view.pages())) {
    const differences = differencesIn(
      pairs.map(({ key, before: then, after: now }) => ({
        key,
        before: undefined,
        after: earliest.has(key) ? then : now,
      })),
    )
    if (differences.length > 0) yield differences
  }
}
