import { RepobaseError } from '../../base/errors.js'
import { compareKeys } from '../../base/key-order.js'
import { byKey, inPages } from '../../base/pages.js'
import { firstFew } from '../../base/wording.js'
import { copyBlobsOf } from '../blobs/upkeep.js'
import type { Change } from '../change.js'
import { isLive, type LiveEntry, type RepoEntry, sameContent } from '../entry.js'
import { collectionPrefix, writableKey } from '../keys.js'
import { checkFullName, checkFullNames, hasCollection } from '../query/collections.js'
import { withFixedDates } from '../query/filter.js'
import { checkListedAccounts, type NamedRecord } from '../query/names.js'
import { queryRecords } from '../query/query.js'
import type { RepoBase } from '../repo-base.js'
import { SortedEntries } from '../sorted-entries.js'
import { checkSameDid, checkWritten, type Source } from '../source.js'
import type { ApplyResult } from '../substrate/substrate.js'
import type { BulkSummary } from '../write/bulk.js'
import type { ChangeSet } from '../write/change-set.js'
import {
  checkSelection,
  describeSelection,
  guardSelection,
  type Selection,
  type SelectionOptions,
} from '../write/selection.js'
import { lastVersions } from './replaced.js'

export interface RestoreOptions extends SelectionOptions {
  /** A backup to take the records from, in place of history. */
  source?: Source
  /** Also replaces live records: from history, with the version before their last change. */
  overwrite?: boolean
}

/** Brings a deleted record back as it last was. A live one is a `conflict`, unless `overwrite` is set. */
export async function restore(
  repo: RepoBase,
  collection: string,
  rkey: string,
  options: RestoreOptions = {},
): Promise<ApplyResult> {
  const key = writableKey(collection, rkey)
  const changes: Change[] = []
  const summary = await repo.change(options, async (set) => {
    set.logAs({ kind: 'edit', command: `restore ${key}` })
    await checkFullName(set, collection)
    const current = (await set.get([key])).at(0)
    if (isLive(current) && !options.overwrite) {
      throw new RepobaseError('conflict', `${key} is not deleted`, { reason: 'not_deleted' })
    }
    const versions = await versionsFrom(set, options, (other) => other === key)
    const old = (await versions.get([key])).at(0)
    if (!isUsable(old, set.now)) throw noContent([key], options)
    const isBack = sameContent(old, current)
    changes.push(isBack ? { key, before: current, after: current } : bringBack(set, old, current))
    if (!isBack) await writeBack(set, changes, options)
  })
  return { ...summary, changes }
}

/** Brings back all of these records or none. Live ones are skipped, unless `overwrite` is set. */
export async function restoreRecords(
  repo: RepoBase,
  records: readonly NamedRecord[],
  options: RestoreOptions = {},
): Promise<BulkSummary> {
  const wanted = new Set(records.map(({ collection, rkey }) => writableKey(collection, rkey)))
  const keys = [...wanted].sort(compareKeys)
  const skipped: string[] = []
  const summary = await repo.change(options, async (set) => {
    checkListedAccounts(set.head, records)
    await checkFullNames(set, records)
    set.logAs({ kind: 'edit', command: `restore ${firstFew(keys)}` })
    const versions = await versionsFrom(set, options, (key) => wanted.has(key))
    const lacking: string[] = []
    for (const page of inPages(keys)) {
      const found = byKey(await versions.get(page))
      const stored = await set.lookUp(page)
      const changes: Change[] = []
      for (const key of page) {
        const [old, current] = [found.get(key), stored.get(key)]
        if (isLive(current) && !options.overwrite) skipped.push(key)
        else if (!isUsable(old, set.now)) lacking.push(key)
        else if (!sameContent(old, current)) changes.push(bringBack(set, old, current))
      }
      await writeBack(set, changes, options)
    }
    if (lacking.length > 0) throw noContent(lacking, options)
  })
  return { ...summary, skipped }
}

/** The filters test the version that would come back. Skipped are the live records that differ from it. */
export async function restoreWhere(
  repo: RepoBase,
  selection: Selection,
  options: RestoreOptions = {},
): Promise<BulkSummary> {
  checkSelection(selection)
  const prefix = collectionPrefix(selection.collection)
  const skipped: string[] = []
  const summary = await repo.change(options, async (set) => {
    const versions = await versionsFrom(set, options, (key) => key.startsWith(prefix))
    await guardSelection([set, versions], selection, options)
    if (!(await hasCollection(versions, selection.collection))) {
      options.onNotice?.(`There is no record of ${selection.collection} in ${versions.name}.`)
    }
    set.logAs({ kind: 'edit', command: `restore ${describeSelection(selection)}` })
    for await (const page of queryRecords(versions, withFixedDates(selection, set.now))) {
      const stored = await set.lookUp(page.map(({ key }) => key))
      const changes: Change[] = []
      for (const old of page) {
        const current = stored.get(old.key)
        if (!isUsable(old, set.now) || sameContent(old, current)) continue
        if (isLive(current) && !options.overwrite) skipped.push(old.key)
        else changes.push(bringBack(set, old, current))
      }
      await writeBack(set, changes, options)
    }
  })
  return { ...summary, skipped }
}

/** What can come back, as a source: the backup, or the last replaced version of each wanted key. */
async function versionsFrom(
  set: ChangeSet,
  { source }: RestoreOptions,
  wants: (key: string) => boolean,
): Promise<Source> {
  if (source) {
    checkWritten(source)
    checkSameDid(set.head.did, source.head.did, source.name)
    return source
  }
  const versions = await lastVersions(set, wants)
  const keys = [...versions.keys()].sort(compareKeys)
  const { get, pages } = new SortedEntries(keys, (_, key) => versions.get(key)!)
  return { name: 'history', kind: set.kind, head: set.head, now: set.now, get, pages }
}

function isUsable(old: RepoEntry | undefined, now: number): old is LiveEntry {
  return isLive(old) && (old.expiresAt ?? Infinity) > now
}

function bringBack(set: ChangeSet, old: LiveEntry, current: RepoEntry | undefined): Change {
  return set.editor.edit(old.key, current, old.bytes, old.expiresAt)
}

/** A backup that is a store gives the records' blobs too. */
async function writeBack(
  set: ChangeSet,
  changes: Change[],
  { source, onNotice }: RestoreOptions,
): Promise<void> {
  await set.write(changes)
  if (source?.blobs) await copyBlobsOf(set, source, changes, onNotice)
}

function noContent(keys: string[], { source }: RestoreOptions): RepobaseError {
  const message = source
    ? `${source.name} does not have ${firstFew(keys)}`
    : `history holds no content of ${firstFew(keys)}; it lasts 30 days, or until compact`
  return new RepobaseError('not_found', message, { keys, reason: source ? undefined : 'not_in_history' })
}
