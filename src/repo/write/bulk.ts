import type { JsonObject } from '../../atproto/value/decode.js'
import { hasCode, type RepobaseError } from '../../base/errors.js'
import type { Change } from '../change.js'
import type { LiveEntry } from '../entry.js'
import { type RecordId, splitKey } from '../keys.js'
import { queryRecords } from '../query/query.js'
import type { RepoBase } from '../repo-base.js'
import type { ChangeSet, ChangeSummary } from './change-set.js'
import { checkPatch, editableRecord, mergePatch } from './patch.js'
import { checkRecord, type Checks } from './record-checks.js'
import {
  checkSelection,
  describeSelection,
  guardSelection,
  type Selection,
  type SelectionOptions,
} from './selection.js'

export async function deleteWhere(
  repo: RepoBase,
  selection: Selection,
  options: SelectionOptions = {},
): Promise<ChangeSummary> {
  return editWhere(repo, 'delete', selection, options, (entry, { editor }) =>
    editor.edit(entry.key, entry, null),
  )
}

export interface BulkSummary extends ChangeSummary {
  /** The keys of chosen records that were left as they are. */
  skipped: string[]
}

/** Gives the merge patch for one record, or undefined to leave it alone. */
export type PatchFunction<T = JsonObject> = (record: T, id: RecordId) => object | undefined

/**
 * Applies a JSON merge patch. A record that it would not change is not written, and one that was
 * already too odd to edit is skipped.
 */
export async function patchWhere<T = JsonObject>(
  repo: RepoBase,
  selection: Selection,
  patch: PatchFunction<T> | object,
  options: Checks & SelectionOptions = {},
): Promise<BulkSummary> {
  if (typeof patch !== 'function') checkPatch(patch)
  // A function gets a copy of its own, so only what it returns counts.
  const patchOf: PatchOf = (entry, id) =>
    typeof patch === 'function' ? (patch as PatchFunction<unknown>)(editableRecord(entry), id) : patch
  const skipped: string[] = []
  const summary = await editWhere(repo, 'patch', selection, options, (entry, { editor }) => {
    const bytes = patched(entry, patchOf, options)
    if (!(bytes instanceof Error)) {
      return bytes.equals(entry.bytes) ? undefined : editor.edit(entry.key, entry, bytes, entry.expiresAt)
    }
    const wasOdd = patched(entry, () => ({}), { validate: options.validate }) instanceof Error
    if (!wasOdd) throw bytes
    skipped.push(entry.key)
    return undefined
  })
  return { ...summary, skipped }
}

type PatchOf = (entry: LiveEntry, id: RecordId) => object | undefined

/** The record's new bytes, or the reason that it cannot have them. */
function patched(entry: LiveEntry, patchOf: PatchOf, checks: Checks): Buffer | RepobaseError {
  const id = splitKey(entry.key)!
  try {
    const patch = patchOf(entry, id)
    if (patch === undefined) return entry.bytes
    return checkRecord(id, mergePatch(editableRecord(entry), checkPatch(patch)), checks)
  } catch (error) {
    if (hasCode(error, 'invalid_record')) return error
    throw error
  }
}

function editWhere(
  repo: RepoBase,
  verb: string,
  selection: Selection,
  options: SelectionOptions,
  plan: (entry: LiveEntry, set: ChangeSet) => Change | undefined,
): Promise<ChangeSummary> {
  checkSelection(selection)
  return repo.change(options, async (set) => {
    await guardSelection([set], selection, options)
    set.logAs({ kind: 'edit', command: `${verb} ${describeSelection(selection)}` })
    for await (const page of queryRecords(set, selection)) {
      await set.write(page.map((entry) => plan(entry, set)).filter((change) => change !== undefined))
    }
  })
}
