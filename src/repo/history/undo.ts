import { cidOf } from '../../atproto/cid.js'
import { RepobaseError } from '../../base/errors.js'
import { byKey } from '../../base/pages.js'
import type { Write } from '../../kv/types.js'
import type { Change } from '../change.js'
import { cidOfEntry, fromKv, isLasting, isLive, type RepoEntry } from '../entry.js'
import { splitKey } from '../keys.js'
import type { RepoBase } from '../repo-base.js'
import { upstreamFromJson } from '../state.js'
import type { RepoView } from '../view.js'
import type { ChangeOptions, ChangeSet, ChangeSummary } from '../write/change-set.js'
import { type LogEntry, readLog, readReplaced, type Replaced } from './history.js'

/** The change set that `undo` would reverse, and the times of it and of all after it. */
async function findTarget({ kv, state }: RepoView): Promise<{ target: LogEntry; times: Set<number | null> }> {
  const times = new Set<number | null>()
  for await (const entry of readLog(kv)) {
    times.add(entry.at)
    if (entry.undone || entry.kind === 'undo') continue
    if (entry.kind === 'import' && entry.id <= state.pushed) {
      throw new RepobaseError('conflict', `"${entry.command}" cannot be undone: a push has built on it`)
    }
    return { target: entry, times }
  }
  throw new RepobaseError('not_found', 'there is nothing to undo; history lasts 30 days, or until compact')
}

export async function nextUndo(view: RepoView): Promise<LogEntry> {
  return (await findTarget(view)).target
}

export interface UndoSummary extends ChangeSummary {
  undid: LogEntry
}

/**
 * Reverses the latest change set that still stands. An edit is reversed by a new edit. An import,
 * pull or merge is taken back without a trace, so that a later push deletes nothing.
 */
export async function undo(repo: RepoBase, options: ChangeOptions = {}): Promise<UndoSummary> {
  return (await undoIf(repo, () => true, options))!
}

/** Decides and reverses in one transaction, so that no other change can become the latest in between. */
export async function undoIf(
  repo: RepoBase,
  accepts: (target: LogEntry) => boolean,
  options: ChangeOptions = {},
): Promise<UndoSummary | undefined> {
  let undid: LogEntry | undefined
  const summary = await repo.change(options, async (set) => {
    const { target, times } = await findTarget(set)
    if (!accepts(target)) return
    undid = target
    set.logAs({ kind: 'undo', command: `undo ${target.command}`, undoes: target.id }, target.kind === 'edit')
    for await (const page of readReplaced(set.kv, target.id)) await reverse(set, target, page)
    if (target.fresh) await removeAll(set, target, times)
    if (target.upstream) set.state.upstream = upstreamFromJson(target.upstream)
  })
  return undid && { ...summary, undid }
}

/** With no CIDs to guard by, a write that bypassed history shows by its time, and a removal by the count. */
async function removeAll(set: ChangeSet, target: LogEntry, times: Set<number | null>): Promise<void> {
  let lasting = 0
  for await (const page of set.pages()) {
    const stranger = page.find((entry) => isLive(entry) && !times.has(entry.updatedAt))
    if (stranger) throw changedSince(stranger.key, target)
    lasting += page.filter(isLasting).length
    await set.write(page.map((before) => ({ key: before.key, before, after: undefined })))
  }
  if (lasting !== (target.lasting ?? lasting)) throw changedSince('a record', target)
}

async function reverse(set: ChangeSet, target: LogEntry, page: Replaced[]): Promise<void> {
  const stored = byKey(await set.kv.multiGet(page.map((row) => row.key)))
  const changes: Change[] = []
  const plain = new Map<string, Write | undefined>()
  for (const { key, before, cid, until } of page) {
    const found = stored.get(key)
    const isRecord = splitKey(key) !== null
    const current = fromKv(found)
    const held = found && (isRecord ? cidOfEntry(current) : cidOf(found.value))
    const lapsed = until !== null && until <= set.kv.now
    // Where scratch lapsed, an undone create may have left its tombstone.
    const isGone = !found || (current !== undefined && !isLive(current))
    if (held !== cid && !(lapsed && isGone)) throw changedSince(key, target)
    // Replicas still need that tombstone.
    if (found && held !== cid && !before) continue
    if (!isRecord) plain.set(key, before)
    else if (target.kind === 'import') changes.push({ key, before: current, after: fromKv(before) })
    else changes.push(editBack(set, key, current, fromKv(before)))
  }
  await set.write(changes)
  await set.writePlain(plain)
}

function editBack(
  { editor }: ChangeSet,
  key: string,
  current: RepoEntry | undefined,
  old: RepoEntry | undefined,
): Change {
  // An undone create leaves a tombstone, for the replicas that have it. Scratch never left this one.
  const created = isLasting(current)
  if (!old && !created && current?.facts.base !== null) return { key, before: current, after: undefined }
  return editor.edit(key, current, old?.bytes ?? null, old?.expiresAt)
}

function changedSince(key: string, { command }: LogEntry): RepobaseError {
  return new RepobaseError(
    'conflict',
    `"${command}" cannot be undone: ${key} has changed since, outside history`,
  )
}
