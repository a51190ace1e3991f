import { cidOf } from '../../atproto/cid.js'
import type { RepobaseError } from '../../base/errors.js'
import { byKey } from '../../base/pages.js'
import type { Change } from '../change.js'
import { cidOfEntry, fromKv, isLasting, isLive, NONE, type RepoEntry, withoutScratch } from '../entry.js'
import { splitKey } from '../keys.js'
import type { RepoBase } from '../repo-base.js'
import { upstreamFromJson } from '../state.js'
import { lostAmong } from '../upstream/gaps.js'
import type { ChangeOptions, ChangeSet, ChangeSummary } from '../write/change-set.js'
import { type LogEntry, readReplaced, type Replaced } from './history.js'
import { cannotUndo, findTarget, type Target } from './target.js'

export interface UndoOptions extends ChangeOptions {
  /** An edit anywhere in history, as `log` numbers it; the latest change set that stands unless given. */
  id?: number
}

export interface UndoSummary extends ChangeSummary {
  undid: LogEntry
}

/**
 * Reverses a change set. An edit is reversed by a new edit. An import, pull or merge is taken back
 * without a trace, so that a later push deletes nothing.
 */
export async function undo(repo: RepoBase, options: UndoOptions = {}): Promise<UndoSummary> {
  return (await undoIf(repo, () => true, options))!
}

/** Decides and reverses in one transaction, so that no other change can become the latest in between. */
export async function undoIf(
  repo: RepoBase,
  accepts: (target: LogEntry) => boolean,
  options: UndoOptions = {},
): Promise<UndoSummary | undefined> {
  let undid: LogEntry | undefined
  const summary = await repo.change(options, async (set) => {
    const target = await findTarget(set, options.id)
    if (!accepts(target.entry)) return
    undid = target.entry
    const { id, kind, command, fresh, upstream } = undid
    set.logAs({ kind: 'undo', command: `undo ${command}`, undoes: id }, kind === 'edit')
    for await (const page of readReplaced(set.kv, id)) {
      await reverseRecords(
        set,
        undid,
        page.filter(({ key }) => splitKey(key)),
      )
      await reversePlain(
        set,
        undid,
        page.filter(({ key }) => !splitKey(key)),
      )
    }
    if (fresh) await removeAll(set, target)
    if (upstream) set.state.upstream = upstreamFromJson(upstream)
  })
  return undid && { ...summary, undid }
}

/** With no CIDs to guard by, a write that bypassed history shows by its time, and a removal by the count. */
async function removeAll(set: ChangeSet, { entry: target, later }: Target): Promise<void> {
  const times = new Set<number | null>([target, ...later].map(({ at }) => at))
  let lasting = 0
  for await (const page of set.pages()) {
    const stranger = page.find((entry) => isLive(entry) && !times.has(entry.updatedAt))
    if (stranger) throw changedOutside(stranger.key, target)
    lasting += page.filter(isLasting).length
    await set.writeUpstream(page.map((before) => ({ key: before.key, before, after: undefined })))
  }
  if (lasting !== (target.lasting ?? lasting)) throw changedOutside('a record', target)
}

function hasLapsed({ until }: Replaced, now: number): boolean {
  return until !== null && until <= now
}

async function reverseRecords(set: ChangeSet, target: LogEntry, rows: Replaced[]): Promise<void> {
  const stored = await set.lookUp(rows.map(({ key }) => key))
  const lost = await lostAmong(
    set,
    rows.flatMap(({ key, before }) => (before ? [] : key)),
  )
  const changes: Change[] = []
  for (const row of rows) {
    const { key } = row
    const current = stored.get(key)
    const old = fromKv(row.before)
    const isAsWritten = current !== undefined && cidOfEntry(current) === row.cid
    // Where scratch lapsed, a tombstone may have come to light.
    if (!isAsWritten && (isLive(current) || !hasLapsed(row, set.now))) throw changedOutside(key, target)
    // A tombstone in place of a lost record would close its gap.
    const reopensGap = lost.has(key) && current?.facts.base === NONE
    if (target.kind === 'import' || reopensGap) changes.push({ key, before: current, after: old })
    else if (row.until && !isLive(old)) changes.push({ key, before: current, after: withoutScratch(current) })
    else changes.push({ key, before: current, after: editedBack(set, key, current, old) })
  }
  await (target.kind === 'import' ? set.writeUpstream(changes) : set.write(changes))
}

function editedBack(
  { editor }: ChangeSet,
  key: string,
  current: RepoEntry | undefined,
  old: RepoEntry | undefined,
): RepoEntry | undefined {
  // An undone create leaves a tombstone, for the replicas that have it. An undone delete of nothing leaves nothing.
  if (!old && !isLasting(current) && current?.facts.base === NONE) return undefined
  const after = editor.edit(key, current ?? old, old?.bytes ?? null, old?.expiresAt).after!
  const isUndone = isPendingDelete(after) && after.facts.base === NONE && !isPendingDelete(old)
  return isUndone ? { ...after, facts: { ...after.facts, undone: true } } : after
}

function isPendingDelete(stored: RepoEntry | undefined): boolean {
  const entry = withoutScratch(stored)
  return entry?.bytes === null && entry.facts.base !== null && !entry.facts.undone
}

async function reversePlain(set: ChangeSet, target: LogEntry, rows: Replaced[]): Promise<void> {
  if (rows.length === 0) return
  const stored = byKey(await set.kv.multiGet(rows.map(({ key }) => key)))
  for (const row of rows) {
    const found = stored.get(row.key)
    const isAsWritten = found ? cidOf(found.value) === row.cid : hasLapsed(row, set.now)
    if (!isAsWritten) throw changedOutside(row.key, target)
  }
  await set.writePlain(new Map(rows.map(({ key, before }) => [key, before])))
}

function changedOutside(key: string, target: LogEntry): RepobaseError {
  return cannotUndo(target, `${key} has changed since, outside history`)
}
