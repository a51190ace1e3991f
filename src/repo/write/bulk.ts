import { hasCode, RepobaseError } from '../../base/errors.js'
import type { ChangeOptions, ChangeSet, ChangeSummary } from './change-set.js'
import type { Change } from '../change.js'
import type { LiveEntry } from '../entry.js'
import { compileFilters, describeFilters, type Filters } from '../query/filter.js'
import { splitKey } from '../keys.js'
import { checkPatch, editableRecord, mergePatch } from './patch.js'
import { queryRecords } from '../query/query.js'
import { checkRecord, type Checks } from './record-checks.js'
import type { RepoBase } from '../repo-base.js'

/** The records of a collection that pass the filters. With none, `all` must say that this is meant. */
export interface Selection extends Filters {
  collection: string
  all?: boolean
}

export function checkSelection(selection: Selection): void {
  if (typeof selection.collection !== 'string') throw new RepobaseError('usage', 'name the collection')
  if ((compileFilters(selection) === undefined) === (selection.all ?? false)) return
  if (selection.all) throw new RepobaseError('usage', 'choose either all records or filters, not both')
  throw new RepobaseError('usage', `nothing says which records of ${selection.collection} are meant`, {
    reason: 'no_filter',
  })
}

export async function deleteWhere(
  repo: RepoBase,
  selection: Selection,
  options: ChangeOptions = {},
): Promise<ChangeSummary> {
  return editWhere(repo, 'delete', selection, options, (entry, { editor }) =>
    editor.edit(entry.key, entry, null),
  )
}

export interface PatchSummary extends ChangeSummary {
  /** Matching records that were already too odd to edit, and are left as they are. */
  skipped: string[]
}

/** Applies a JSON merge patch. A record that it would not change is not written. */
export async function patchWhere(
  repo: RepoBase,
  selection: Selection,
  patch: unknown,
  options: Checks & ChangeOptions = {},
): Promise<PatchSummary> {
  checkPatch(patch)
  const skipped: string[] = []
  const patched = (entry: LiveEntry, patch: unknown, checks: Checks): Buffer | RepobaseError => {
    try {
      return checkRecord(splitKey(entry.key)!, mergePatch(editableRecord(entry), patch), checks)
    } catch (error) {
      if (hasCode(error, 'invalid_record')) return error
      throw error
    }
  }
  const summary = await editWhere(repo, 'patch', selection, options, (entry, { editor }) => {
    const bytes = patched(entry, patch, options)
    if (!(bytes instanceof Error)) {
      return bytes.equals(entry.bytes) ? undefined : editor.edit(entry.key, entry, bytes, entry.expiresAt)
    }
    if (!(patched(entry, {}, { validate: options.validate }) instanceof Error)) throw bytes
    return void skipped.push(entry.key)
  })
  return { ...summary, skipped }
}

function editWhere(
  repo: RepoBase,
  verb: string,
  selection: Selection,
  options: ChangeOptions,
  plan: (entry: LiveEntry, set: ChangeSet) => Change | undefined,
): Promise<ChangeSummary> {
  checkSelection(selection)
  return repo.change(options, async (set) => {
    set.logAs({
      kind: 'edit',
      command: `${verb} ${selection.collection}${describeFilters(selection) || ' --all'}`,
    })
    for await (const page of queryRecords(set, selection)) {
      await set.write(page.map((entry) => plan(entry, set)).filter((change) => change !== undefined))
    }
  })
}
