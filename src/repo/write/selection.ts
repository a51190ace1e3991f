import { isTid } from '../../atproto/tid.js'
import { at, refuse, RepobaseError } from '../../base/errors.js'
import { counted, firstFew, quoted } from '../../base/wording.js'
import { collectionPrefix } from '../keys.js'
import { checkFullName, collectionNames } from '../query/collections.js'
import { compileFilters, describeFilters, type Filters } from '../query/filter.js'
import { checkKeepListAccount, isSpelt, unmatched } from '../query/keep-list.js'
import { describeMissingCollection, describeMissingPath, hasPath } from '../query/misses.js'
import { keyOfNamed, type NamedRecord } from '../query/names.js'
import { pathOfTest } from '../query/where.js'
import type { Source } from '../source.js'
import type { ChangeOptions } from './change-set.js'

/** The records of a collection that pass the filters. `all` must stand in where none picks any out. */
export interface Selection extends Filters {
  collection: string
  all?: boolean
}

export interface SelectionOptions extends ChangeOptions {
  /** Hears what is suspicious but no reason to stop, before anything is changed. */
  onNotice?: (message: string) => void
}

const FIELDS: readonly string[] = [
  'collection',
  'all',
  'where',
  'not',
  'grep',
  'ignoreCase',
  'since',
  'until',
  'except',
  'match',
] satisfies (keyof Selection)[]

/** What can be checked without a store. */
export function checkSelection(selection: Selection): void {
  const { collection, all = false } = selection
  if (typeof collection !== 'string') throw new RepobaseError('usage', 'name the collection')
  // A mistyped filter, or an option in the wrong place, would be passed over and widen the write.
  const stray = Object.keys(selection).find((field) => !FIELDS.includes(field))
  if (stray) {
    throw new RepobaseError('usage', `a selection has no ${quoted(stray)}, only ${FIELDS.join(', ')}`)
  }
  const hasFilters = compileFilters(selection) !== undefined
  const picks = compileFilters({ ...selection, not: undefined, except: undefined }) !== undefined
  if (picks !== all) return
  if (all) throw new RepobaseError('usage', 'choose either all records or filters, not both')
  if (hasFilters) {
    throw new RepobaseError('usage', `exceptions alone do not say that the rest of ${collection} is meant`, {
      reason: 'only_exceptions',
    })
  }
  throw new RepobaseError('usage', `nothing says which records of ${collection} are meant`, {
    reason: 'no_filter',
  })
}

export function describeSelection(selection: Selection): string {
  return `${selection.collection}${selection.all ? ' --all' : ''}${describeFilters(selection)}`
}

/** Refuses the slips that would widen a write: an exception that leaves nothing out of any of the sources. */
export async function guardSelection(
  sources: readonly Source[],
  selection: Selection,
  { onNotice }: SelectionOptions,
): Promise<void> {
  const { collection, not = [], except } = selection
  for (const source of sources) await checkFullName(source, collection)
  for (const path of [not].flat().map(pathOfTest)) await checkPathExists(sources, collection, path)
  if (!except) return

  checkKeepListAccount(sources[0].head, except)
  const unknown = await unmatched(sources, collection, except)
  if (unknown.length === except.length) {
    refuse(`the list of exceptions names no record of ${collection}, so it would protect nothing`)
  }
  await checkCollectionsKnown(sources, unknown)
  const suspects = unknown.filter((record) => isSpelt(collection, record.collection))
  if (suspects.length === 0) return
  for (const source of sources) await checkRkeysWhole(source, collection, suspects)
  const keys = suspects.map(keyOfNamed)
  onNotice?.(`The exceptions name ${counted(keys.length, 'unknown record')}: ${firstFew(keys)}`)
}

/** Where rkeys are TIDs, an unknown one that is none was garbled, and the record meant would go unprotected. */
async function checkRkeysWhole(source: Source, collection: string, unknown: NamedRecord[]): Promise<void> {
  const garbled = unknown.find(({ rkey }) => !isTid(rkey.toLowerCase()))
  if (!garbled) return
  const prefix = collectionPrefix(collection)
  for await (const page of source.pages({ prefix })) {
    if (!page.some(({ key }) => isTid(key.slice(prefix.length)))) continue
    at(garbled.place, () => refuse(`the rkey ${quoted(garbled.rkey)} is cut short, or has something added`))
  }
}

async function checkPathExists(sources: readonly Source[], collection: string, path: string): Promise<void> {
  for (const source of sources) if (await hasPath(source, collection, path)) return
  const cause = await describeMissingPath(sources[0], collection, path)
  throw new RepobaseError('usage', `nothing would be left out: ${cause}`)
}

/** An exception in a collection that does not exist is a garbled line, whose record would go unprotected. */
async function checkCollectionsKnown(sources: readonly Source[], records: NamedRecord[]): Promise<void> {
  if (records.length === 0) return
  const names: string[] = []
  for (const source of sources) names.push(...(await collectionNames(source)))
  const stray = records.find(({ collection }) => !names.some((name) => isSpelt(name, collection)))
  if (!stray) return
  const cause = await describeMissingCollection(sources[0], stray.collection)
  at(stray.place, () => refuse(cause))
}
